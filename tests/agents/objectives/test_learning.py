"""Every objective learns, with every agent, and a user's own plugs in through the command."""

import shutil
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from runs import QUIET, command
from tabular_worlds import lake

import skillgeo
from skillgeo.agents.config import objective_settings
from skillgeo.agents.loader import build_agent
from skillgeo.envs.simulators.choice import make_simulator
from skillgeo.envs.spec import EnvSpec
from skillgeo.geometry.information import mutual_information
from skillgeo.store.folder import RunFolder

GAMMA = 0.8
LOSSES = {
    "disdain": "loss/discriminator",
    "dads": "loss/dynamics",
    "lsd": "loss/representation",
    "metra": "loss/representation",
    "contrastive": "loss/representation",
}
CORRIDOR = EnvSpec(id="skillgeo/Grid-v0", kwargs={"map": ["G.S.G"]})


@cache
def corridor():
    return make_simulator(CORRIDOR), skillgeo.extract_mdp(CORRIDOR.make(), GAMMA)


def two_skills(name):
    return objective_settings(name) | ({} if name == "disdain" else {"skills": "discrete"})


@pytest.mark.parametrize("name", LOSSES)
def test_two_skills_part_ways_in_a_corridor(name):
    simulator, mdp = corridor()
    agent = build_agent("ppo", simulator, GAMMA, 0, two_skills(name), num_skills=2, num_envs=32)
    agent.learn(12_000)
    policies = agent.action_probabilities(np.arange(5), agent.skills)
    # Skills that run to opposite ends differ from the first step on: gamma log 2 nats.
    information = mutual_information(skillgeo.state_marginals(mdp, policies), agent.weights)
    assert information > 0.7 * GAMMA * np.log(2)
    assert np.isfinite(agent.metrics[LOSSES[name]])


def test_identical_skills_carry_nothing_and_are_reported_as_collapsed():
    simulator, mdp = corridor()
    agent = build_agent("ppo", simulator, GAMMA, 0, two_skills("dads"), num_skills=2)
    policies = agent.action_probabilities(np.arange(5), np.array([1, 1]))
    analysis = skillgeo.analyze(mdp, policies, agent.weights)
    assert analysis.information == pytest.approx(0, abs=1e-12)
    assert "collapsed" in analysis.warnings[0]


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("learner", ["dqn", "sac"])
def test_off_policy_agents_resume_exactly_with_each_objective(learner, name):
    maze = EnvSpec(id="skillgeo/PointMaze-v0")
    simulator = corridor()[0] if learner == "dqn" else make_simulator(maze)
    settings = {"num_skills": 3, "num_envs": 4, "width": 8, "batch_size": 16, "replay_ratio": 1}
    objective = objective_settings(name) | {"updates": 1, "batch_size": 16}
    first, second = (
        build_agent(learner, simulator, GAMMA, s, objective, **settings) for s in (0, 0)
    )
    second.load_state_dict(first.learn(300).state_dict())
    assert first.learn(600).metrics == second.learn(600).metrics
    assert LOSSES[name] in first.metrics


def test_diayn_as_a_users_own_objective_comes_as_close_as_the_built_in_one(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "docs/examples/own_objective")
    built_in, own = (
        lake().information(
            build_agent("ppo", lake().simulator(), 0.9, 0, objective, num_envs=256).learn(2e5)
        )
        for objective in ("diayn", {"name": "recognise", "_target_": "recognise.Recognise"})
    )
    assert own > built_in - 0.05 > 1.4


def test_the_worked_example_trains_through_the_command(tmp_path, monkeypatch, capsys):
    example = Path(__file__).parents[3] / "docs/examples/own_objective"
    shutil.copytree(example, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(sys, "path", list(sys.path))
    words = ["env=point_maze", "agent=ppo", "objective=territory", "model.kind=none", "gamma=0.9"]
    sizes = ["agent.num_skills=4", "agent.num_envs=64", "steps=3e4", "logs=1"]
    assert command("train", "--config-dir", "conf", *words, *sizes, "out=run", QUIET) == 0
    folder = RunFolder("run")
    assert folder.read_json("analysis.json")["behaviour"]["information"] > 0.5 * np.log(4)
    assert "loss/centres" in folder.metrics()[-1]
    assert command("evaluate", "run=run", "methods=[best_skill]") == 2
    assert "trust=true" in capsys.readouterr().err
