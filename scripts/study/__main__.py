"""Run the study, keep a row for each run in docs/study.csv, and draw docs/findings.md's tables.

    PYTHONPATH=scripts python -m study aids inputs widths methods
    PYTHONPATH=scripts python -m study      # draw the tables

Rows that the file already has are kept, so the command can be stopped and started again. To run
afresh, delete the file and give a new --out. `methods` shares its runs with bench_objectives.py.
"""

import argparse
from itertools import product
from pathlib import Path
from typing import Any

import torch

from skillgeo.conf.bench import BenchConfig
from skillgeo.conf.settings import parse
from skillgeo.store.folder import RunFolder
from skillgeo.store.summary import summarize
from skillgeo.workflows.bench import claim, score_run
from study import measures, results
from study.arms import QUESTIONS, Arm


def run(arm: Arm, task: str, seed: int, out: Path) -> dict[str, Any]:
    estimate = None
    if "fit" in arm.method:
        policies, weights, analysis = measures.fit(task, arm.method["fit"], seed)
    else:
        chosen = {"suite": arm.suite, "out": str(out / arm.folder)}
        if score_run(claim(parse(BenchConfig, arm.method | chosen)), task, seed).kind == "refused":
            return {"refused": True}
        folder = RunFolder(out / arm.folder / f"{task}-{seed}")
        skills, analysis = folder.read_arrays("skills.npz"), folder.read_json("analysis.json")
        policies, weights = skills["policies"], skills["weights"]
        estimate = summarize(folder).get("estimate_error")
    gain = measures.fine_tuning_gain(task, policies, seed) if arm in QUESTIONS["methods"] else None
    found = measures.figures(task, policies, weights, analysis)
    return found | {"gain": gain, "estimate_error": estimate}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("questions", nargs="*", help=f"some of: {' '.join(QUESTIONS)}")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--out", type=Path, default=Path("runs/reference"))
    options = parser.parse_args()
    if unknown := set(options.questions) - set(QUESTIONS):
        parser.error(f"there is no question {min(unknown)}")
    torch.set_num_threads(1)
    arms = [arm for question in options.questions for arm in QUESTIONS[question]]
    done = {tuple(row[name] for name in results.KEY) for row in results.read()}
    for seed, arm in product(options.seeds, arms):
        for task in arm.tasks:
            if (key := (arm.suite, arm.name, task, seed)) not in done:
                names = dict(zip(results.KEY, key, strict=True))
                results.add(names | run(arm, task, seed, options.out))
                done.add(key)
                print(*key, flush=True)
    if not options.questions:
        results.PAGE.write_text(results.drawn(results.PAGE.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
