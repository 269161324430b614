"""Coverage, zero-shot goals and hierarchical control on Ant, HalfCheetah and the large maze.

    python scripts/bench_locomotion.py fill --threads 2     # train and record every missing row
    python scripts/bench_locomotion.py fill --experiments ant --objectives metra --seeds 1 2
    python scripts/bench_locomotion.py fill --short         # every objective, at equal steps
    python scripts/bench_locomotion.py record runs/mine     # add a run
    python scripts/bench_locomotion.py show                 # refresh the manual's table and curves
    python scripts/bench_locomotion.py time                 # ours beside the published learner

Rows are kept in docs/locomotion.json. `fill` can be stopped and started again: it resumes its runs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from tables import header, row, table, with_tables

import skillgeo
from skillgeo.conf.evaluation import EvaluationConfig
from skillgeo.report.figures import style
from skillgeo.store.folder import RunFolder

DOCS = Path(__file__).parents[1] / "docs"
DATA, PAGE = DOCS / "locomotion.json", DOCS / "locomotion.md"
EXPERIMENTS = {
    "Ant-v5": "ant",
    "HalfCheetah-v5": "half_cheetah",
    "skillgeo/PointMaze-v0": "point_maze_large",
}
OBJECTIVES = ["metra", "contrastive", "lsd", "dads", "diayn"]
SHORT = {"ant": 800_000, "half_cheetah": 400_000}  # steps, in the table of all objectives
SHORT_LEARNING = 200_000  # for each way of solving its hierarchical task
# Cells on Ant by millions of steps, one seed each, from public logs of the official code:
# tanushreebanerjee/re_METRA_cos435, and bz5989/Junior-IW on a fork of CSF's.
REFERENCE = {
    "METRA": {0: 4, 1.6: 107, 3.2: 596, 4.8: 1232, 8: 1751},
    "CSF": {0: 4, 1.6: 7, 3.2: 511, 4.8: 1275, 8: 1738},
}
SCORES = {
    "coverage": "Cells",
    "zero_shot_distance": "Zero-shot distance",
    "hierarchical_return": "Controller",
    "hierarchical_best_skill_return": "Best skill",
    "hierarchical_scratch_return": "PPO from scratch",
}
Row = dict[str, Any]


def saved_rows() -> list[Row]:
    rows: list[Row] = json.loads(DATA.read_text()) if DATA.exists() else []
    return rows


def case(entry: Row) -> tuple[str, int, str, str]:
    return entry["experiment"], -entry["steps"], entry["objective"], entry["skills"]


def train(out: Path, *settings: str) -> None:
    quiet = ["wandb.mode=disabled", "animate=false", f"out={out}"]
    command = [sys.executable, "-m", "skillgeo", "train", *settings, *quiet]
    subprocess.run(command, check=True, stdout=sys.stderr)  # only tables go to stdout


def record(run: Path, hierarchical: bool = True) -> None:
    """Keep a finished run's row."""
    folder = RunFolder(run)
    config, discrete = folder.config(), folder.record()["skills"] == "discrete"
    count = config["agent"]["num_skills"] if discrete else config["objective"]["dimension"]
    curve = [(line["step"], line["coverage"]) for line in folder.metrics() if "coverage" in line]
    new = {
        "experiment": EXPERIMENTS[config["env"]["id"]],
        "objective": config["objective"]["name"],
        "skills": f"{count} discrete" if discrete else f"{count}-D",
        "seed": config["seed"],
        "steps": int(config["steps"]),
        "coverage": curve[-1][1],
    }
    new |= scores(folder, new, hierarchical) | {"curve": curve}
    rows = {(*case(entry), entry["seed"]): entry for entry in [*saved_rows(), new]}
    DATA.write_text("[\n" + ",\n".join(json.dumps(rows[key]) for key in sorted(rows)) + "\n]\n")
    if (new["experiment"], new["objective"], new["seed"]) == ("ant", "metra", 0) and not is_short(
        new
    ):
        paths = folder.read_bytes("figures/trajectories.png")
        (DOCS / "figures/ant-paths.png").write_bytes(paths)


def scores(folder: RunFolder, entry: Row, hierarchical: bool) -> Row:
    """Evaluate a finished run, unless that is done."""
    methods = ["zero_shot"] * (entry["objective"] != "dads")  # which has no skill for a goal
    methods += ["hierarchical"] * (hierarchical and entry["experiment"] != "point_maze_large")
    done = folder.read_json("evaluation.json") if folder.has("evaluation.json") else {}
    if not all(done.get(method) for method in methods):
        steps = SHORT_LEARNING if is_short(entry) else None
        chosen = EvaluationConfig(methods=methods, use_model=False, learning_steps=steps)
        done = skillgeo.evaluate(folder.path, chosen)
    ends = folder.read_arrays("behaviour.npz")["paths"][:, -1].astype(float).round(1)
    kept = {key: round(value, 2) for key, value in done.get("summary", {}).items() if key in SCORES}
    return {"lowest": ends.min(axis=0).tolist(), "highest": ends.max(axis=0).tolist(), **kept}


def is_short(entry: Row) -> bool:
    return entry["steps"] == SHORT.get(entry["experiment"])


def fill(options: argparse.Namespace) -> None:
    rows = [entry for entry in saved_rows() if is_short(entry) == options.short]
    known = {(entry["experiment"], entry["objective"], entry["seed"]) for entry in rows}
    for seed, objective, experiment in product(
        options.seeds, options.objectives, options.experiments
    ):
        if (experiment, objective, seed) in known or (options.short and experiment not in SHORT):
            continue
        out = options.out / f"{experiment}-{objective}-{seed}{'-short' * options.short}"
        if not (out.exists() and RunFolder(out).record()["status"] == "finished"):
            chosen = [f"experiment={experiment}", f"objective={objective}", f"seed={seed}"]
            chosen += [f"steps={SHORT[experiment]}", "report=false"] if options.short else []
            train(out, *chosen, f"threads={options.threads}")
        record(out, options.hierarchical)


def tabulated(rows: list[Row]) -> str:
    lines = []
    for (experiment, steps, objective, skills), group in groupby(sorted(rows, key=case), case):
        runs = list(group)
        columns = ([run[key] for run in runs if key in run] for key in SCORES)
        rounded = ([round(value, 1 + (value < 1)) for value in some] for some in columns)
        cells = [" / ".join(f"{value:,g}" for value in some) or "-" for some in rounded]
        lines.append([experiment, objective, skills, f"{-steps / 1e6:.3g}M", *cells])
    return table(["Experiment", "Objective", "Skills", "Steps", *SCORES.values()], lines)


def show() -> None:
    """Draw the manual's tables and curves."""
    tables = {
        name: tabulated([entry for entry in saved_rows() if is_short(entry) == short])
        for name, short in (("defaults", False), ("objectives", True))
    }
    print(*tables.values(), sep="\n\n")
    PAGE.write_text(with_tables(PAGE.read_text("utf-8"), tables), "utf-8")
    (DOCS / "figures/locomotion-curves.png").write_bytes(curves(saved_rows()).png)


@style.drawing
def curves(rows: list[Row]) -> Figure:
    figure = style.canvas(style.WIDE, 3.6)
    for column, experiment in enumerate(("ant", "half_cheetah")):
        axes, named = style.panel(figure, column, 2), set()
        own = (entry for entry in rows if entry["experiment"] == experiment)
        for entry in (e for e in own if not (is_short(e) and e["objective"] == "metra")):
            name = entry["objective"]
            colour = style.PALETTE[OBJECTIVES.index(entry["objective"])]
            axes.plot(*np.transpose(entry["curve"]), color=colour, label=name * (name not in named))
            named.add(name)
        if experiment == "ant":
            for (name, cells), dashes in zip(REFERENCE.items(), ("--", ":"), strict=True):
                steps, label = 1e6 * np.array([*cells]), f"{name}'s own code"
                axes.plot(
                    steps, [*cells.values()], f"o{dashes}", color=style.GREY, ms=3, label=label
                )
        axes.set(title=experiment, xlabel="environment steps", ylabel="cells covered")
        style.step_ticks(axes.xaxis)
        axes.grid(True)
        axes.legend(loc="lower right", ncols=2)
    return figure


def time_recipes(options: argparse.Namespace) -> None:
    """Train for a while, and extrapolate from the second half, when every cost is steady."""
    cases = [("ant", "sac", None), ("ant", "published", 8e6), ("half_cheetah", "sac", None)]
    header("Experiment", "Recipe", "Steps a second", "Steps", "Minutes, extrapolated")
    for experiment, recipe, total in cases:
        with tempfile.TemporaryDirectory() as scratch:
            chosen = (f"experiment={experiment}", f"recipe={recipe}", f"threads={options.threads}")
            train(Path(scratch) / "run", *chosen, f"seconds={options.seconds}", "report=false")
            folder = RunFolder(Path(scratch) / "run")
            steps, lines = total or folder.config()["steps"], folder.metrics()
        first, last = lines[len(lines) // 2], lines[-1]
        rate = (last["step"] - first["step"]) / (last["train_seconds"] - first["train_seconds"])
        row(experiment, recipe, f"{rate:,.0f}", f"{steps / 1e6:g}M", f"{steps / rate / 60:,.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=["fill", "record", "show", "time"])
    parser.add_argument("runs", nargs="*", type=Path, help="to record")
    parser.add_argument("--experiments", nargs="+", default=[*EXPERIMENTS.values()])
    parser.add_argument("--objectives", nargs="+", default=OBJECTIVES, choices=OBJECTIVES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("runs/locomotion"))
    parser.add_argument("--short", action="store_true", help="the budgets that all objectives get")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=45, help="of training, for each timing")
    parser.add_argument("--hierarchical", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    if options.command == "time":
        time_recipes(options)
        return
    if options.command == "fill":
        fill(options)
    for run in options.runs:
        record(run, options.hierarchical)
    show()


if __name__ == "__main__":
    main()
