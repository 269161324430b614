"""The study's rows, and the tables that are drawn from them."""

import csv
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import kendalltau
from tables import table, with_tables

from skillgeo.envs.suite import TASKS
from study import arms

DOCS = Path(__file__).parents[2] / "docs"
DATA, PAGE = DOCS / "study.csv", DOCS / "findings.md"
VERDICTS = ("vertex", "skill_bound", "optimal_prior")
KEY = ("suite", "arm", "task", "seed")
COLUMNS = (
    *KEY,
    *("refused", "share", "cost", "uniform_cost", "regret"),
    *("reached", "gain", "coverage", "estimate_error", "distinct_skills", "vertex_distance"),
    *VERDICTS,
)
PREDICTORS = {"share": "Share of capacity", "cost": "The prior's cost", "coverage": "Coverage"}
OUTCOMES = {"regret": "Goal regret", "gain": "Gain in fine-tuning", "share": "Share of capacity"}
SIGNS = {"cost": -1, "regret": -1}
ESTIMATED = {
    "PPO, full budget": lambda row: row["suite"] == "full" and _is_ppo(row),
    "PPO, quick budget": lambda row: row["suite"] == "quick" and _is_ppo(row),
    "Tabular, by counts": lambda row: row["arm"].startswith("tabular"),
    "Classic DIAYN": lambda row: row["arm"] == "classic",
}
Row = dict[str, Any]


def read() -> list[Row]:
    def value(text: str) -> Any:
        with suppress(ValueError):
            return float(text)
        return text or None

    lines = DATA.read_text("utf-8").splitlines() if DATA.exists() else []
    return [{name: value(text) for name, text in row.items()} for row in csv.DictReader(lines)]


def add(row: Row) -> None:
    new = not DATA.exists()
    with DATA.open("a", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        if new:
            writer.writeheader()
        writer.writerow({k: f"{v:.5g}" if isinstance(v, float) else v for k, v in row.items()})


def runs(rows: list[Row], arm: arms.Arm, task: str) -> list[Row]:
    key = {"suite": arm.suite, "arm": arm.name, "task": task, "refused": None}
    return [row for row in rows if key.items() <= row.items()]


def share(some: list[Row]) -> str:
    """The median in percent, and in brackets the range."""
    values = [100 * row["share"] for row in some]
    return f"{np.median(values):.1f} ({min(values):.0f}-{max(values):.0f})"


def cost(some: list[Row]) -> str:
    median = np.median([row["cost"] for row in some])
    return "infinite" if np.isinf(median) else f"{median:.2f}"


def aid_rows(rows: list[Row], agent: str) -> Iterator[list[Any]]:
    for label, chosen in arms.aid_sets(agent).items():
        each = [runs(rows, arms.with_aids(agent, chosen, ()), task) for task in arms.AID_TASKS]
        yield [label, *(x for some in each for x in (share(some), cost(some)))]


def verdict_rows(rows: list[Row]) -> Iterator[list[Any]]:
    for arm in arms.QUESTIONS["inputs"]:
        for task in arm.tasks:
            some = runs(rows, arm, task)
            tallies = [Counter(row[name].replace("_", " ") for row in some) for name in VERDICTS]
            words = [", ".join(f"{n} {word}" for word, n in t.most_common()) for t in tallies]
            name = {"diayn:on": "PPO", "classic": "classic DIAYN"}.get(arm.name, arm.name)
            distance = np.median([row["vertex_distance"] for row in some])
            yield [f"{name}, `{task}`", share(some), f"{distance:.3f}", *words, cost(some)]


def width_rows(rows: list[Row]) -> Iterator[list[Any]]:
    for task, widths in arms.WIDTHS.items():
        for width in widths:
            pair = [runs(rows, kind(width, task), task) for kind in (arms.narrowed, arms.fitted)]
            yield [f"`{task}`", width, *map(share, pair), *map(cost, pair)]


def method_medians(rows: list[Row], task: str) -> list[Row]:
    """A row for each method that takes the task: its medians over seeds."""
    groups = (runs(rows, arm, task) for arm in arms.QUESTIONS["methods"])
    names = PREDICTORS | OUTCOMES
    return [{n: np.median([row[n] for row in some]) for n in names} for some in groups if some]


def agreement(methods: list[Row], first: str, second: str) -> float:
    """Kendall's tau-b between two rankings, each with its best method first."""
    signed = [[SIGNS.get(name, 1) * row[name] for row in methods] for name in (first, second)]
    return float(kendalltau(*signed).statistic)


def agreement_rows(rows: list[Row]) -> Iterator[list[Any]]:
    medians = [method_medians(rows, task) for task in TASKS]
    for name, label in PREDICTORS.items():
        cells = []
        for outcome in OUTCOMES:
            taus = np.array([agreement(methods, name, outcome) for methods in medians])
            taus = taus[~np.isnan(taus)]  # where all methods tie
            resampled = np.random.default_rng(0).choice(taus, (2000, len(taus))).mean(axis=1)
            low, high = np.quantile(resampled, [0.025, 0.975])
            cells.append("" if name == outcome else f"{taus.mean():.2f} ({low:.2f} to {high:.2f})")
        yield [label, *cells]


def estimate_rows(rows: list[Row]) -> Iterator[list[Any]]:
    """The error of each agent's own estimate, and the pairs of runs that it ranks wrongly."""
    for label, belongs in ESTIMATED.items():
        some = [row for row in rows if row["estimate_error"] is not None and belongs(row)]
        errors = [row["estimate_error"] for row in some]
        wrong = [
            (a["share"] - b["share"]) * (_estimate(a) - _estimate(b)) < 0
            for a, b in combinations(some, 2)
            if a["task"] == b["task"] and abs(a["share"] - b["share"]) > 0.01
        ]
        span = f"{np.median(errors):+.2f} ({min(errors):+.2f} to {max(errors):+.2f})"
        yield [label, len(some), span, f"{sum(wrong):,} of {len(wrong):,}"]


def _is_ppo(row: Row) -> bool:
    return not row["arm"].startswith(("tabular", "classic"))


def _estimate(row: Row) -> float:
    return row["share"] * TASKS[row["task"]].capacity[1] + row["estimate_error"]


def drawn(page: str) -> str:
    """The page, with the table after each marker drawn afresh."""
    rows = read()
    aids = ["Aids", *(f"{x}, `{task}`" for task in arms.AID_TASKS for x in ("Share", "Cost"))]
    widths = [f"{x}, {how}" for x in ("Share", "Cost") for how in ("trained", "fitted")]
    verdicts = ["Agent, task", "Share", "Distance", *(f"`{name}`" for name in VERDICTS), "Cost"]
    estimates = ["Runs", "Number", "Error, nats", "Pairs ranked wrongly"]
    tables = {
        "tabular": table(aids, aid_rows(rows, "tabular")),
        "ppo": table(aids, aid_rows(rows, "ppo")),
        "verdicts": table(verdicts, verdict_rows(rows)),
        "widths": table(["Task", "Width", *widths], width_rows(rows)),
        "agreement": table(["Ranking by", *OUTCOMES.values()], agreement_rows(rows)),
        "estimates": table(estimates, estimate_rows(rows)),
    }
    return with_tables(page, tables)
