"""Scoring a method on the suite."""

import csv
import importlib
import runpy
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from skillgeo.benchmark import reference
from skillgeo.benchmark.counting import EnvMaker, open_ledger
from skillgeo.benchmark.scores import Score
from skillgeo.benchmark.standings import Standing, interquartile_mean
from skillgeo.commands.main import main
from skillgeo.envs.suite import TASKS
from skillgeo.errors import UserError
from skillgeo.workflows.bench import bench

ROOT = Path(__file__).parents[2]
RIGHT, STAY = 1, 4


def walk(make_env, steps):
    env = make_env()
    env.reset(seed=0)
    for _ in range(steps):
        env.step(STAY)


def stay_or_go(make_env, steps, seed):
    walk(make_env, 10 + seed)
    return (lambda observation, skill: [STAY, RIGHT][skill]), 2


def test_steps_are_counted_in_vector_environments_and_other_processes():
    with open_ledger(10_000) as ledger:
        make_env = EnvMaker(TASKS["pixels"], ledger)
        assert not hasattr(make_env().unwrapped, "table")
        walk(make_env, 5)
        for copies in (make_env(8), gymnasium.vector.SyncVectorEnv([make_env] * 3)):
            copies.reset(seed=0)
            copies.step(np.zeros(copies.num_envs, int))
        with closing(gymnasium.vector.AsyncVectorEnv([make_env] * 2, context="spawn")) as workers:
            workers.reset(seed=0)
            workers.step(np.zeros(2, int))
        assert ledger.total() == 5 + 8 + 3 + 2
        with pytest.raises(UserError, match="Its budget is 10,000"):
            walk(make_env, 10**9)
        with pytest.raises(UserError, match="cannot be changed"):
            make_env(4, slip=0.0)


def test_a_method_from_anywhere_scores_as_a_hand_calculation_says(tmp_path):
    name = "=<b>mine"
    result = bench(stay_or_go, name=name, tasks=["rooms"], seeds=2, out=tmp_path)
    # Both skills start in the corner. One stays, and one walks four cells east to the wall.
    gamma = 0.95
    going = np.array([*((1 - gamma) * gamma ** np.arange(4)), gamma**4])
    mean = (going + np.eye(5)[0]) / 2
    information = (going @ np.log(going / mean) - np.log(mean[0])) / 2
    first, second = result.scores
    assert (first.kind, first.steps, second.steps, first.states_reached) == ("exact", 10, 11, 5)
    assert first.share == pytest.approx(information / 2.942485655)
    assert first.regret == pytest.approx(1 - (2 + 3 * (1 - gamma)) / 104)
    assert first.adaptation_cost == np.inf
    assert result.share.value == pytest.approx(first.share)

    rows = list(csv.DictReader((tmp_path / "bench.csv").read_text().splitlines()))
    own = [row for row in rows if row["reference"] == "False"]
    assert [row["level"] for row in own] == ["overall", "difficulty", "task", "run", "run"]
    assert own[0]["method"] == f"'{name}"
    assert "random policies" in {row["method"] for row in rows}
    assert "<b>mine" not in (tmp_path / "bench.html").read_text()
    assert (tmp_path / "figures" / "profile.pdf").read_bytes().startswith(b"%PDF")

    with pytest.raises(UserError, match="holds another method"):
        bench(stay_or_go, name=name, suite="full", out=tmp_path)
    (tmp_path / "rooms-0" / "score.json").write_text('{"share": 2}')
    with pytest.raises(UserError, match=r"score\.json"):
        bench(stay_or_go, name=name, tasks=["rooms"], out=tmp_path)


def test_an_interrupted_benchmark_goes_on_from_where_it_stopped(tmp_path):
    asked = []

    def learn(make_env, steps, seed):
        asked.append(seed)
        if asked == [0, 1]:
            raise KeyboardInterrupt
        return stay_or_go(make_env, steps, seed)

    with pytest.raises(KeyboardInterrupt):
        bench(learn, tasks=["traps"], seeds=2, out=tmp_path)
    assert len(bench(learn, tasks=["traps"], seeds=2, out=tmp_path).scores) == 2
    assert asked == [0, 1, 1]


def test_the_command_trains_an_agent_and_counts_a_refused_task_as_nothing(tmp_path, capsys):
    main(["bench", "agent=tabular", "tasks=[rooms,coordinates]", "seeds=1", f"out={tmp_path}"])
    assert "Interquartile mean" in capsys.readouterr().out
    rows = list(csv.DictReader((tmp_path / "bench.csv").read_text().splitlines()))
    rooms, coordinates = [r for r in rows if r["level"] == "run" and r["reference"] == "False"]
    assert float(rooms["share"]) > 0.8 > 0.5 > float(rooms["random_share"])
    assert (coordinates["kind"], coordinates["share"]) == ("refused", "0.0")
    assert float(coordinates["random_share"]) > 0.2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"suite": "all"}, "quick or full"),
        ({"tasks": ["room"]}, "must list some of"),
        ({"agent": "sac"}, "does not fit"),
        ({"learn": "nowhere:learn"}, "cannot be loaded"),
        ({"learn": stay_or_go, "agent": "ppo"}, "give no agent"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        bench(**settings, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "bench.csv").write_text("mine")
    with pytest.raises(UserError, match="holds something else"):
        bench(stay_or_go, out=tmp_path)


def test_the_interval_covers_the_true_interquartile_mean():
    rng, means = np.random.default_rng(0), np.linspace(0.1, 0.9, 12)[:, None]
    found = [interquartile_mean(means + rng.normal(0, 0.05, (12, 10))) for _ in range(60)]
    assert 0.85 <= np.mean([each.low <= 0.5 <= each.high for each in found]) < 1
    # Differences between tasks are no noise: a bootstrap over all runs would be far wider.
    assert max(each.high - each.low for each in found) < 0.05
    one_seed = interquartile_mean(means)
    assert one_seed.low < 0.4 < 0.6 < one_seed.high


def test_only_seeds_that_every_task_has_are_pooled():
    runs = [("rooms", 0, 0.2), ("rooms", 1, 1.0), ("slip", 0, 0.4)]
    standing = Standing("m", [Score("m", "quick", t, seed, share=x) for t, seed, x in runs])
    assert standing.pooled(["rooms", "slip"]).value == pytest.approx(0.3)
    assert standing.pooled(["rooms", "size"]) is None


def test_refreshing_replaces_a_methods_runs_and_keeps_the_rest(tmp_path):
    path, old = tmp_path / "reference.csv", Score("a", "quick", "rooms", 0, steps=5, share=0.25)
    idle = replace(old, method="b", steps=0)
    reference.refresh([old, idle], path)
    reference.refresh([replace(old, share=0.5)], path)
    assert reference.read_reference(path) == [replace(old, share=0.5), idle]
    assert reference.comparable([old, idle, replace(idle, version=-1)], "full") == [idle]


def test_the_findings_are_those_of_the_studys_rows(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    results = importlib.import_module("study.results")
    page = results.PAGE.read_text(encoding="utf-8")
    assert page.count("<!-- table: ") == 6
    assert results.drawn(page) == page


def test_the_manuals_tables_are_those_of_the_reference_results(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    drawn = runpy.run_path(str(ROOT / "scripts" / "bench_objectives.py"))["drawn"]
    page = (ROOT / "docs" / "suite.md").read_text(encoding="utf-8")
    assert page.count("<!-- table: ") == 3
    assert drawn(page) == page
