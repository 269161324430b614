"""Objectives that see more than states: what they are shown, and VIC and SMERL."""

import numpy as np
import pytest
import torch
from deep_worlds import Counter, Line, NextState, final_position, objective, simulator

from skillgeo.agents.config import objective_settings
from skillgeo.agents.loader import build_agent
from skillgeo.agents.objectives.base import Batch
from skillgeo.errors import UserError

FROZEN = {"learning_rate": 0.0, "num_envs": 2, "num_skills": 3, "horizon": 3}


def counters():
    """One copy terminates after 2 steps, and the horizon cuts the other. Action 1 pays 5."""
    return simulator(lambda index: Counter([2, None][index], pay=5.0))


class Watcher(NextState):
    def transition_reward(self, batch):
        self.batches.append(batch)
        return batch.rewards


@pytest.mark.parametrize("name", ["ppo", "dqn"])
def test_an_objective_sees_the_whole_transition(name):
    agent = build_agent(name, counters(), 0.5, objective=objective(Watcher), **FROZEN).learn(32)
    assert len(agent.objective.batches) >= 2
    for batch in agent.objective.batches:
        before, after, moved = batch.states[:, 0], batch.next_states[:, 0], ~batch.absorbed
        assert torch.equal(batch.times, before.long()) and torch.equal(after, before + moved)
        assert torch.equal(batch.rewards, 5.0 * batch.actions * moved)
        assert torch.equal(batch.truncated, after == 3)
        assert (after[batch.terminated] == 2).all() and batch.terminated[batch.absorbed].all()
        assert batch.absorbed.any() and batch.rewards.any()


def test_vic_pays_once_an_episode_and_learns_from_final_states():
    agent = build_agent("ppo", counters(), 0.5, objective="vic", **FROZEN)
    update, shown = agent.objective.update, []
    agent.objective.update = lambda batch: shown.append(batch.states) or update(batch)
    steps = agent.learn(32).env.experience.latest(32)
    assert set(torch.cat(shown).ravel().tolist()) == {2, 3}

    ratios = agent.objective.log_ratios(agent.objective.discriminator(torch.arange(4.0)[:, None]))
    own = ratios.detach().numpy()[
        steps.next_states[:, 0].astype(int), steps.skills[:, 0].astype(int)
    ]
    expected = np.where(steps.terminated | steps.truncated, own / (1 - 0.5), 0)
    np.testing.assert_allclose(agent.rewards(steps), expected, atol=1e-6)


def endings(settings, steps=8000):
    world = simulator(lambda _: Line())
    agent = build_agent("ppo", world, 0.8, 0, settings, num_skills=3, horizon=8, num_envs=16)
    agent.learn(steps)
    return [final_position(agent, Line(), skill) for skill in agent.skills]


def test_vic_skills_end_in_different_places():
    assert len(set(endings("vic"))) == 3


def test_smerl_is_diverse_only_as_far_as_the_task_allows():
    smerl = objective_settings("smerl")
    assert endings(smerl | {"optimal_return": 100.0}) == [1, 1, 1]  # no skill earns the bonus
    assert len(set(endings(smerl | {"optimal_return": -100.0}))) > 1  # every skill does


def test_smerl_measures_skills_against_one_that_is_paid_for_the_task_alone():
    smerl = build_agent("ppo", counters(), 0.5, objective="smerl", **FROZEN).objective
    states, rewards = torch.zeros(3, 1), torch.tensor([1.0, 0.95, 0.85])
    metrics = smerl.update(Batch(states, states, torch.arange(3), torch.ones(3), rewards=rewards))
    assert smerl.good.tolist() == [False, True, False]
    assert metrics["task_return"] == pytest.approx(2 * 2.8 / 3)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("diayn", {"width": 10**6}),
        ("diayn", {"updates": 10**9}),
        ("diayn", {"width": 8192, "depth": 32}),
        ("diayn", {"batch_size": 60_000, "updates": 5000}),
        ("disdain", {"ensemble": 4096, "width": 8192, "depth": 3}),
    ],
)
def test_an_objective_too_large_to_train_is_refused(name, settings):
    with pytest.raises(UserError, match=r"up to|too large|smaller|memory"):
        build_agent("ppo", counters(), 0.5, objective=objective_settings(name) | settings)
