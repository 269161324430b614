"""Which aids a run uses, and that they serve any objective with discrete skills."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from deep_worlds import Line, simulator
from tabular_worlds import lake

from skillgeo.agents.aids.novelty import Novelty
from skillgeo.agents.aids.online import OnlineAids
from skillgeo.agents.config import objective_settings
from skillgeo.agents.loader import build_agent
from skillgeo.agents.sb3.routes import Routes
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
    aids = OnlineAids(3, 5, True, False, Novelty(0, 5), pays_prior=True, gamma=0.9)
    aids.count(skills, states, marginals.ravel(), 1.0)
    weights, _ = aids.update(np.array([0.7, 0.2, 0.1]), None, 1.0, 1.0, rng)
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


def wandering():
    """An untrained agent on the lake, and the number that it gives each cell."""
    agent = build_agent("ppo", lake().simulator(), 0.9, 0, num_envs=256, learning_rate=0.0)
    agent.learn(30_000)
    return agent, agent.features.numbers(agent.features.codec(np.arange(16)))


def test_a_route_leads_from_the_start_to_its_target_by_the_fewest_steps():
    agent, numbers = wandering()
    assert agent._routes.depths()[numbers[[0, 1, 4, 5, 6, 9]]].tolist() == [0, 1, 1, 2, 3, 3]
    owners, codes, actions = agent._routes.to(numbers[[6, 0, 9]])
    cell = dict(zip(numbers, range(16), strict=True))
    down, right = 1, 2
    assert set(zip(owners, map(cell.get, codes[:, 0]), actions, strict=True)) == {
        *((0, 0, right), (0, 1, right), (0, 2, down)),
        *((2, 0, down), (2, 4, down), (2, 8, right)),
    }


def test_a_route_outlives_the_episodes_that_took_it_and_a_checkpoint():
    agent, numbers = wandering()
    routes, steps = Routes(agent.features, 4), agent.env.experience.latest(10**6)
    assert (routes.depths() == -1).all() and not len(routes.to(numbers)[0])
    routes.load_state_dict(agent._routes.state_dict())
    routes.add(steps.take(np.flatnonzero(steps.times == 0)))
    np.testing.assert_equal(routes.to(numbers), agent._routes.to(numbers))
    assert routes.depths()[numbers[9]] == 3


def test_a_saved_route_that_runs_in_a_circle_still_ends():
    agent, _ = wandering()
    routes = Routes(agent.features, 4)
    routes.load_state_dict({"tree": np.array([[5] * 16, [1, 0] * 8, [0] * 16])})
    assert len(routes.to(np.arange(16))[0]) == 16


def test_a_skill_imitates_a_route_and_the_others_stay_as_they_were():
    agent, numbers = wandering()
    _, codes, actions = agent._routes.to(numbers[[6]])
    before = agent.action_probabilities(np.arange(16), agent.skills)
    agent._actor.imitate(agent._rows(codes, np.array([[7]])), torch.tensor(actions))
    after = agent.action_probabilities(np.arange(16), agent.skills)
    assert (after[7, [0, 1, 2], [2, 2, 1]] > 0.85).all()
    np.testing.assert_allclose(np.delete(after, 7, 0), np.delete(before, 7, 0))


def test_a_start_is_reached_from_another_start():
    agent, numbers = wandering()
    routes, steps = Routes(agent.features, 4), agent.env.experience.latest(10**6)
    routes.add(replace(steps, times=0 * steps.times))
    _, codes, _ = routes.to(numbers[[0]])
    assert routes.depths()[numbers[0]] == 0 and codes.item() in numbers[[1, 4]]
