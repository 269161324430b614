"""Which aids a run uses, and that they serve any objective with discrete skills."""

import numpy as np
import pytest
from deep_worlds import Line, simulator
from tabular_worlds import lake

from skillgeo.agents.aids.novelty import Novelty
from skillgeo.agents.aids.online import OnlineAids
from skillgeo.agents.config import objective_settings
from skillgeo.agents.loader import build_agent
from skillgeo.agents.upgrade import upgraded
from skillgeo.errors import UserError

ALL = {"learn_prior": True, "recycle": True, "novelty": 1.0, "far_states": True}
WORLDS = {"finite": lambda: lake().simulator(), "infinite": lambda: simulator(lambda _: Line())}


@pytest.mark.parametrize(
    ("name", "world", "settings", "aids"),
    [
        ("ppo", "finite", {}, "learned prior, restarts, novelty, care for far states"),
        ("ppo", "finite", {"novelty": 0, "far_states": False}, "learned prior, restarts"),
        ("ppo", "infinite", {}, "learned prior"),
        ("dqn", "finite", {"objective": "disdain"}, "none"),
        ("dqn", "finite", {"objective": "vic", "recycle": True}, "restarts"),
        ("sb3", "finite", {}, "learned prior, restarts, novelty"),
        ("tabular", "finite", {}, "learned prior, restarts, care for far states"),
        ("tabular", "finite", {"objective": "vertex_search"}, "none"),
    ],
)
def test_the_settings_name_the_aids_that_are_really_used(name, world, settings, aids):
    agent = build_agent(name, WORLDS[world](), 0.9, **settings)
    assert agent.describe()["Aids"] == aids
    assert None not in (agent.config.learn_prior, agent.config.recycle, agent.config.far_states)


@pytest.mark.parametrize(
    ("name", "world", "settings", "reason"),
    [
        ("ppo", "finite", {"objective": "metra", "learn_prior": True}, "discrete skills"),
        ("ppo", "infinite", {"novelty": 0.5}, "finite world"),
        ("ppo", "infinite", {"objective": "disdain", "learn_prior": True}, "finite world"),
        ("sb3", "finite", {"far_states": True}, "own way"),
        ("tabular", "finite", {"objective": "vertex_search", "recycle": True}, "own way"),
    ],
)
def test_a_switch_that_cannot_apply_is_refused(name, world, settings, reason):
    objective = settings.get("objective", "diayn")
    vectors = {"skills": "sphere"} if objective == "metra" else {}
    settings = settings | {"objective": objective_settings(objective) | vectors}
    with pytest.raises(UserError, match=f"cannot apply here.*{reason}"):
        build_agent(name, WORLDS[world](), 0.9, **settings)


def test_the_aids_lift_another_objective():
    plain, aided = (
        build_agent("ppo", lake().simulator(), 0.9, 0, "disdain", num_envs=128, **aids).learn(1e5)
        for aids in ({}, ALL)
    )
    assert np.ptp(plain.weights) == 0 and aided.metrics["recycled_skills"] > 0
    assert lake().information(aided) > lake().information(plain) + 0.1


def test_paying_for_the_prior_turns_an_even_log_ratio_into_the_weighted_one():
    rng = np.random.default_rng(0)
    marginals, (skills, states) = rng.dirichlet(np.ones(5), 3), np.indices((3, 5)).reshape(2, -1)
    aids = OnlineAids(3, 5, True, False, Novelty(0, 5), pays_prior=True)
    aids.count(skills, states, marginals.ravel(), 1.0)
    weights, _ = aids.update(np.array([0.7, 0.2, 0.1]), 1.0, 1.0, rng)
    paid = aids.shape(np.log(marginals / marginals.mean(axis=0)).ravel(), states, skills)
    np.testing.assert_allclose(paid, np.log(marginals / (weights @ marginals)).ravel(), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "objective", "space", "used"),
    [
        ("ppo", "diayn", {"type": "Discrete", "n": 16}, [True, True, 1.0, True]),
        ("ppo", "diayn", {"type": "Discrete", "n": 9000}, [True, False, 0.0, False]),
        ("sac", "diayn", {"type": "Box"}, [True, False, 0.0, False]),
        ("dqn", "metra", {"type": "Discrete", "n": 16}, [False, False, 0.0, False]),
        ("tabular", "vertex_search", {"type": "Discrete", "n": 16}, [False, False, 1.0, False]),
    ],
)
def test_a_run_of_the_first_release_keeps_the_aids_that_it_used(name, objective, space, used):
    agent = {"name": name, "num_skills": 128, "learn_prior": True, "recycle": True, "novelty": 1.0}
    config = {"agent": agent, "objective": objective_settings(objective)}
    record = {"observation_space": space, "simulator": {"size": None}}
    once = upgraded(config, record)
    assert [once["agent"][switch] for switch in ALL] == used
    assert upgraded(once, record) == once


def test_a_run_from_before_the_norm_after_a_cnn_keeps_its_networks():
    saved = {"agent": {"name": "ppo", "_target_": "ours"}, "objective": {}}
    assert upgraded(saved, {})["agent"]["image_norm"] is False
    saved["agent"]["image_norm"] = True
    assert upgraded(saved, {}) == saved
