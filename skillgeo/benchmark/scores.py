"""What one run on one task scores."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from skillgeo.arrays import FloatArray
from skillgeo.benchmark.random_policies import SKILLS, RandomPolicies
from skillgeo.envs.models.model import Model
from skillgeo.envs.suite import TASKS, VERSION, SuiteTask
from skillgeo.geometry.information import mutual_information
from skillgeo.geometry.mdp import FiniteMDP
from skillgeo.geometry.occupancy import action_marginals
from skillgeo.geometry.planning import best_returns
from skillgeo.store.folder import RunFolder
from skillgeo.store.summary import summarize

_A_VISIT = 0.1  # a state is reached if one episode in ten passes it as early as possible
_best_masses: dict[str, FloatArray] = {}  # for each task


@dataclass(frozen=True)
class Score:
    """The defaults are those of a method that refuses the task."""

    method: str
    suite: str
    task: str
    seed: int
    version: int = VERSION
    kind: str = "refused"  # "exact", or "estimate" where the policy had to be sampled
    steps: int = 0
    skills: int = 0
    share: float = 0.0  # of the capacity's upper bound
    share_upper: float = 0.0  # of its lower bound
    states_reached: int = 0
    reached: float = 0.0  # as a share of the states
    adaptation_cost: float = math.inf  # in nats, at least
    regret: float = 1.0
    random_share: float = 0.0  # of as many random policies
    random_regret: float = 1.0
    note: str = ""

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """From JSON or CSV. It raises ValueError if that is damaged."""
        try:
            score = cls(**{field.name: field.type(row[field.name]) for field in fields(cls)})  # type: ignore[operator]
        except (KeyError, TypeError, OverflowError) as error:
            raise ValueError(f"a field is missing or wrong: {error}") from error
        shares = (score.share, score.share_upper, score.reached, score.regret)
        if score.task not in TASKS or not all(0 <= value <= 1 for value in shares):
            raise ValueError("it holds no score of this suite")
        return score


def measure(folder: RunFolder, task: SuiteTask, seed: int) -> dict[str, Any]:
    """The fields of a `Score` that follow from a finished run."""
    model, summary = folder.model(), summarize(folder)
    assert model is not None
    mdp, marginals = model.mdp(task.gamma), folder.read_arrays("skills.npz")["marginals"]
    information, (lower, upper) = max(0.0, summary["information"]), task.capacity
    return {
        "kind": "estimate" if folder.record().get("sampling") else "exact",
        "skills": len(marginals),
        "share": min(1.0, information / upper),
        "share_upper": min(1.0, information / lower),
        "adaptation_cost": float(summary["prior_cost"]),
        **measure_goals(mdp, task, marginals),
        **measure_random(model, task, seed, len(marginals)),
    }


def measure_random(model: Model, task: SuiteTask, seed: int, count: int = SKILLS) -> dict[str, Any]:
    """The fields of a `Score` that speak of `count` random policies."""
    mdp, policies = model.mdp(task.gamma), RandomPolicies(count, model.num_actions, seed)
    drawn = action_marginals(mdp, np.array([*map(policies.choices, model.observations)]).T)
    return {
        "random_share": mutual_information(drawn, np.full(count, 1 / count)) / task.capacity[1],
        "random_regret": measure_goals(mdp, task, drawn)["regret"],
    }


def measure_goals(mdp: FiniteMDP, task: SuiteTask, marginals: FloatArray) -> dict[str, Any]:
    """The fields of a `Score` that make each state the goal, and pick the best skill for it."""
    if task.name not in _best_masses:
        _best_masses[task.name] = best_returns(mdp, np.eye(mdp.num_states))
    attained = np.minimum(marginals.max(axis=0) / _best_masses[task.name], 1.0)
    reached = attained >= _A_VISIT * (1 - task.gamma)
    return {
        "states_reached": int(reached.sum()),
        "reached": float(reached.mean()),
        "regret": float(1 - attained.mean()),
    }
