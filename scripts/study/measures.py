"""What the study measures of a set of skills, beyond the suite's own score."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from worlds import World, world

import skillgeo
from skillgeo.agents.codes import Codebook
from skillgeo.agents.loader import build_agent
from skillgeo.agents.tabular.config import TabularConfig
from skillgeo.agents.tabular.fine_tuning import FineTuning
from skillgeo.analysis.config import AnalysisConfig
from skillgeo.arrays import FloatArray
from skillgeo.benchmark.scores import measure_goals
from skillgeo.envs.horizon import default_horizon
from skillgeo.envs.rollouts.coverage import cover
from skillgeo.envs.simulators.choice import table_simulator
from skillgeo.envs.suite import TASKS
from skillgeo.evaluation.tasks import goal_tasks
from skillgeo.geometry.channel import channel_capacity
from skillgeo.geometry.planning import best_returns
from study.results import VERDICTS

GOALS, EPISODES, CHECKS = 16, 60, 6  # of fine-tuning, for each goal
_FITTING_STEPS = 1000


@cache
def place(task: str) -> World:
    return world(TASKS[task].id, TASKS[task].gamma)


def figures(
    task: str, policies: FloatArray, weights: FloatArray, analysis: dict[str, Any]
) -> dict[str, Any]:
    """`analysis` is as in analysis.json."""
    mdp, claims, capacity = place(task).mdp, analysis["claims"], TASKS[task].capacity[1]
    marginals = skillgeo.state_marginals(mdp, policies)
    costs = {name: float(cost["lower"]) for name, cost in claims["optimal_prior"]["costs"].items()}
    goals = measure_goals(mdp, TASKS[task], marginals)
    return {
        "share": analysis["information"] / capacity,
        "cost": costs["skills"] / capacity,
        "uniform_cost": costs["uniform_policy"] / capacity,
        "regret": goals["regret"],
        "reached": goals["reached"],
        "coverage": coverage(task, policies, weights),
        "distinct_skills": analysis["distinct_skills"],
        "vertex_distance": claims["vertex"]["value"],
        **{name: claims[name]["verdict"] for name in VERDICTS},
    }


def _by_state(task: str) -> Any:
    """The task's model, with the state's number as its observation."""
    model = place(task).model
    states = model.num_states
    return replace(model, observation_space=Discrete(states), observations=np.arange(states))


def coverage(task: str, policies: FloatArray, weights: FloatArray) -> int:
    """The papers' measure: the cells that 48 episodes enter, with the likeliest actions."""
    skills = SimpleNamespace(
        skills=np.arange(len(weights)),
        weights=weights,
        predict=lambda states, skills, deterministic: (policies[skills, states].argmax(1), None),
    )
    return cover(skills, table_simulator(_by_state(task)), default_horizon(TASKS[task].gamma)).cells


def fine_tuning_gain(task: str, policies: FloatArray, seed: int) -> float:
    """The share of the best return that Q-learning gains by starting from a goal's best skill.

    It is a mean along the learning curve. Every method gets the same learner, goals and steps, so
    only its skills differ.
    """
    marginals = skillgeo.state_marginals(place(task).mdp, policies)
    goals = np.linspace(0, place(task).mdp.num_states - 1, GOALS + 2)[1:-1].astype(int).tolist()
    tuned = [_learned(task, goal, seed, policies[marginals[:, goal].argmax()]) for goal in goals]
    return float(np.mean(tuned) - np.mean([_from_scratch(task, goal, seed) for goal in goals]))


@cache
def _goal(task: str, goal: int) -> tuple[Any, float]:
    """A simulator that pays for being at the goal, and the best return there."""
    model, mdp = _by_state(task), place(task).mdp
    every = goal_tasks(model, np.random.default_rng(0))
    posed = replace(every[0], reward=np.eye(mdp.num_states)[goal])
    return posed.simulator(model, mdp.gamma), best_returns(mdp, posed.reward[None])[0]


@cache
def _from_scratch(task: str, goal: int, seed: int) -> float:
    return _learned(task, goal, seed, None)


def _learned(task: str, goal: int, seed: int, start: FloatArray | None) -> float:
    (simulator, best), model, mdp = _goal(task, goal), place(task).model, place(task).mdp
    learner = FineTuning(simulator, TabularConfig(num_skills=1), mdp.gamma, seed)
    states = np.arange(mdp.num_states)
    if start is not None:
        book = Codebook(simulator.observation_space)
        book.encode(states, model.terminal)
        learner.start_from(SimpleNamespace(book=book, policies=start[:, None].astype("f4")), 0)
    budget, returns = EPISODES * learner.horizon, []
    for check in range(1, CHECKS + 1):
        while learner.sampler.steps < check * budget // CHECKS:
            learner.round(learner.sampler.steps / budget, budget)
        codes = learner.book.lookup(states, model.terminal)
        policy = np.where(codes[:, None] < 0, 1.0, learner.policies[codes, 0].astype(float))
        policy /= policy.sum(axis=1, keepdims=True)
        returns.append(skillgeo.state_marginals(mdp, policy)[goal] / best)
    return float(np.mean(returns))


def fit(task: str, width: int, seed: int) -> tuple[FloatArray, FloatArray, dict[str, Any]]:
    """PPO's network, shown the optimal skills' actions: its policies, best weights and analysis.

    This is a control, and no agent. What it reaches, the network can represent.
    """
    world, optimum = place(task), place(task).optimum
    agent = build_agent("ppo", world.build()[0], world.gamma, seed, width=width)
    codes = agent.features.codec(world.model.observations, training=True)
    agent.features.observe(codes)
    order = np.resize(np.argsort(-optimum.weights), len(agent.skills))
    wanted = torch.tensor(optimum.policies[order], dtype=torch.float32)
    # A wrong action loses the mass of all that comes after it, however briefly a skill passes.
    stakes = np.sqrt(optimum.weights[order, None]) * (optimum.marginals[order] > 0)
    stakes = torch.tensor(stakes / stakes.sum(), dtype=torch.float32)
    actor, skills = agent.learner.policy.actor, torch.tensor(agent.skills[:, None])
    optimizer = torch.optim.Adam(actor.parameters(), min(0.05, 0.64 / width))
    for _ in range(_FITTING_STEPS // (4 if agent.features.images else 1)):
        logs = actor.grid(torch.tensor(codes), skills).log_softmax(2)
        optimizer.zero_grad()
        (-(stakes * (wanted * logs).sum(2)).sum()).backward()
        optimizer.step()
    policies = np.eye(world.mdp.num_actions)[world.policies(agent).argmax(2)]
    weights = channel_capacity(skillgeo.state_marginals(world.mdp, policies)).weights
    config = AnalysisConfig(seconds=0.5)
    analysis = skillgeo.analyze(world.mdp, policies, weights, config=config, optimum=optimum)
    return policies, weights, analysis.to_json()
