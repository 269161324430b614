"""Refresh the benchmark's reference results, and draw the tables of docs/suite.md from them.

    python scripts/bench_objectives.py                     # only draw the tables
    python scripts/bench_objectives.py all                 # run every method on the quick suite
    python scripts/bench_objectives.py metra:on --suite full --tasks rooms

Every objective gets the same learner, input and budget, and its own default settings. Nothing is
timed. Finished runs in --out are kept, so after changing an agent give a new folder.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
from tables import table, with_tables

from skillgeo.benchmark.reference import comparable, read_reference
from skillgeo.benchmark.standings import Pooled, Standing, by_method
from skillgeo.conf.bench import SUITES
from skillgeo.envs.registration import register
from skillgeo.envs.suite import TASKS
from skillgeo.report.page import bracket

PAGE = Path(__file__).parents[1] / "docs" / "suite.md"
OBJECTIVES = ("diayn", "disdain", "vic", "dads", "lsd", "metra", "contrastive")
FAIR_SUITE = "quick"
METHODS: dict[str, dict[str, Any]] = {
    "random": {"learn": "skillgeo.benchmark.random_policies:learn", "name": "random policies"},
    "tabular": {"agent": "tabular"},
    "vertex_search": {"agent": "tabular", "objective": "vertex_search"},
    "dqn": {"agent": "dqn"},
    **{
        f"{name}:{word}": {"objective": name, "aids": aids, "name": f"ppo {name}, aids {word}"}
        for name in OBJECTIVES
        for word, aids in (("off", False), ("on", True))
    },
}


def cell(pooled: Pooled | None, interval: bool = False) -> str:
    if pooled is None:
        return "not run"
    ends = interval and pooled.low is not None and pooled.high is not None
    span = f" ({100 * pooled.low:.1f} to {100 * pooled.high:.1f})" if ends else ""  # type: ignore[operator]
    return f"{100 * pooled.value:.1f}{span}"


def standings(suite: str) -> dict[str, Standing]:
    return {each.method: each for each in by_method(comparable(read_reference(), suite))}


def task_rows() -> Iterator[list[Any]]:
    for task in TASKS.values():
        states = gymnasium.make(task.id).unwrapped.table.num_states  # type: ignore[attr-defined]
        capacity = bracket(dict(zip(("lower", "upper"), task.capacity, strict=True)))
        sizes = (f"{states:,}", task.gamma, f"{task.steps / 1e6:g}M", capacity)
        yield [f"`{task.name}`: {task.description}", task.difficulty, *sizes]


def fair_rows() -> Iterator[list[Any]]:
    """Medians over seeds on four rooms."""
    found = standings(FAIR_SUITE)
    for name in OBJECTIVES:
        pair = [found.get(f"ppo {name}, aids {word}", Standing("", [])) for word in ("off", "on")]
        medians = [each.medians("rooms") for each in pair]
        figures = [
            f"{100 * median[metric]:.1f}" if median else "not run"
            for metric in ("share", "reached", "regret")
            for median in medians
        ]
        yield [f"`{name}`", min(len(each.on("rooms")) for each in pair), *figures]
    if chance := found.get("random policies"):
        median = chance.medians("rooms") or {}
        figures = [f"{100 * median[metric]:.1f}" for metric in ("share", "reached", "regret")]
        yield [
            "128 random policies",
            len(chance.on("rooms")),
            *(x for f in figures for x in (f, "")),
        ]


def whole_rows() -> Iterator[list[Any]]:
    """Interquartile means, for each method that was run on every task."""
    tasks = list(TASKS)
    for suite in SUITES:
        whole = [each for each in standings(suite).values() if each.seeds(tasks)]
        whole = [each for each in whole if any(score.suite == suite for score in each.scores)]
        for each in sorted(whole, key=lambda each: -each.pooled(tasks).value):  # type: ignore[union-attr]
            metrics = ("reached", "regret", "random_share", "random_regret")
            refused = dict.fromkeys(s.task for s in each.scores if s.kind == "refused")
            yield [
                each.method + (f" (refuses {', '.join(refused)})" if refused else ""),
                suite,
                len(each.seeds(tasks)),
                cell(each.pooled(tasks), interval=True),
                *(cell(each.pooled(tasks, metric)) for metric in metrics),
            ]


def drawn(page: str) -> str:
    """The page, with the table after each marker drawn afresh."""
    pairs = [
        f"{figure}, aids {word}"
        for figure in ("Share", "Reached", "Regret")
        for word in ("off", "on")
    ]
    whole = ["Suite", "Seeds", "Share", "Reached", "Regret", "Random share", "Random regret"]
    about = ["Task", "Difficulty", "States", "gamma", "Steps", "Capacity, nats"]
    register()
    tables = {
        "tasks": table(about, task_rows()),
        "objectives": table(["Objective", "Seeds", *pairs], fair_rows()),
        "methods": table(["Method", *whole], whole_rows()),
    }
    return with_tables(page, tables)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("methods", nargs="*", help=f"all, or some of: {' '.join(METHODS)}")
    parser.add_argument("--suite", choices=SUITES, default="quick")
    parser.add_argument("--tasks", nargs="+", choices=TASKS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path("runs/reference"))
    options = parser.parse_args()
    if unknown := set(options.methods) - {"all", *METHODS}:
        parser.error(f"there is no method {min(unknown)}")
    for key in METHODS if "all" in options.methods else options.methods:
        from skillgeo.workflows.bench import bench

        out = options.out / options.suite / key.replace(":", "-")
        chosen = {"suite": options.suite, "tasks": options.tasks, "seeds": options.seeds}
        result = bench(**METHODS[key], **chosen, out=out, refresh=True)
        print(f"{result.standing.method}: {cell(result.share, interval=True)}%", flush=True)
    PAGE.write_text(drawn(PAGE.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main()
