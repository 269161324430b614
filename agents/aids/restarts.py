"""Which skills to restart, and toward what.

Skill learning settles early in a local optimum: two skills share a vertex while another vertex has
none. Restarting the skills that add least, aimed at states that others neglect, gets it out.
"""

import math
from typing import NamedTuple

import numpy as np

from skillgeo.agents.aids.aims import choose_targets, promising_targets
from skillgeo.agents.aids.prior import SMALLEST_WEIGHT, skill_divergences
from skillgeo.agents.saved import shaped, whole
from skillgeo.arrays import Array, BoolArray, FloatArray, IntArray, StateDict

REVIVAL = 0.01  # the share of the prior that is spread evenly, so that a skill can come back
_RESTARTING = (0.1, 0.75)  # times are shares of the run
_CYCLE = 0.04
_AIMED = 0.75  # of a cycle, in which a restarted skill is paid only for reaching its target
_MOST_FREED = 0.25  # of the skills, in one cycle
_MERGE_LOSS = 7e-4  # of the information, for one merge
_NO_TARGET = -1


class Restarts(NamedTuple):
    """The skills to restart, each with its target and the skill that is most often there."""

    skills: IntArray
    targets: IntArray
    donors: IntArray


def merge_skills(
    marginals: FloatArray, weights: FloatArray, eligible: BoolArray, most: int, loss: float = 1e-4
) -> tuple[IntArray, FloatArray]:
    """Free up to `most` eligible skills, cheapest first; return them and the new prior.

    A freed skill hands its weight to the kept skill most like it. That must cost under `loss` nats,
    which is so for a near copy and for a skill whose weight has died.

    >>> marginals = np.array([[1.0, 0.0], [0.0, 1.0], [0.0, 1.0]])
    >>> freed, weights = merge_skills(marginals, np.array([0.5, 0.4, 0.1]), np.ones(3, bool), 3)
    >>> freed.tolist(), weights.round(2).tolist()
    ([2], [0.5, 0.5, 0.0])
    """
    roots = np.sqrt(marginals).astype(np.float32)
    # Merging two close skills loses 4 (1 - overlap) nats for each unit of their reduced weight.
    distances = np.maximum(4 * (1 - roots @ roots.T), 1e-5)
    rank = np.argsort(np.argsort(weights, kind="stable"))
    distances[rank[:, None] >= rank] = np.inf  # the lighter of two skills is the one to go
    weights = weights.copy()
    freed: list[int] = []
    for skill in np.argsort(weights * distances.min(axis=1), kind="stable"):
        heir = distances[skill].argmin()
        if len(freed) < most and eligible[skill] and weights[skill] * distances[skill, heir] < loss:
            freed.append(skill)
            weights[heir] += weights[skill]
            weights[skill] = SMALLEST_WEIGHT
            distances[:, skill] = np.inf
    return np.array(freed, dtype=np.int64), weights


def weakest_skills(
    marginals: FloatArray, weights: FloatArray, eligible: BoolArray, most: int
) -> IntArray:
    """Up to `most` eligible skills that are harder than average to tell apart, hardest first.

    These are the ones to restart under a fixed prior, where a copy is the only way to add weight.
    """
    divergences = skill_divergences(marginals, weights)
    order = np.argsort(divergences, kind="stable")
    return order[(eligible & (divergences <= weights @ divergences + 1e-9))[order]][:most]


class RestartCycles:
    """Restarts for a learner that trains on a stream: in cycles, with a target for each skill."""

    def __init__(self, num_skills: int, learned_prior: bool, gamma: float) -> None:
        self.targets = np.full(num_skills, _NO_TARGET)
        self.recycled = 0
        self._learned_prior, self._gamma = learned_prior, gamma
        self._began = 0.0  # the present cycle, as a share of the run
        self._windows = 0.0  # of fresh episodes since then

    def shape(self, rewards: Array, states: IntArray, skills: IntArray) -> Array:
        """A skill with a target is paid for being there, and for nothing else."""
        targets = self.targets[skills]
        pay = np.float32(math.log(len(self.targets)))
        return np.where(targets == _NO_TARGET, rewards, pay * (states == targets))

    def is_due(self, turnover: float, progress: float) -> bool:
        """Let a round pass, and say whether a new cycle should begin."""
        self._windows += turnover
        self._began = min(self._began, progress)  # a longer budget turns progress back
        # However short the run, a cycle lasts until the counts have caught up with the last one.
        phase = min((progress - self._began) / _CYCLE, self._windows / 2)
        if phase >= _AIMED:
            self.targets[:] = _NO_TARGET
        return phase >= 1 and _RESTARTING[0] < progress < _RESTARTING[1]

    def begin(
        self,
        marginals: FloatArray,
        weights: FloatArray,
        depths: IntArray | None,
        information: float,
        progress: float,
        rng: np.random.Generator,
    ) -> tuple[FloatArray, Restarts]:
        """Aim the skills that add least at new targets.

        Targets are rare states, unless the steps to each are known, and so what it would add.
        """
        self._began, self._windows = progress, 0.0
        everyone = np.ones(len(weights), bool)
        most = math.ceil(_MOST_FREED * len(weights))
        if self._learned_prior:
            loss = _MERGE_LOSS * information
            freed, weights = merge_skills(marginals, weights, everyone, most, loss)
            weights[freed] = REVIVAL / len(weights)
            weights /= weights.sum()
        else:  # here every restart costs information while it lasts
            freed = weakest_skills(marginals, weights, everyone, math.ceil(most / 4))
        seen = np.flatnonzero(marginals.any(axis=0) if depths is None else depths >= 0)
        mean, share = (weights @ marginals)[seen], 1 / len(weights)
        if depths is None:
            chosen = choose_targets(mean, len(freed), rng)
        else:
            chosen = promising_targets(len(freed), mean, depths[seen], share, self._gamma, rng)
        self.targets[freed] = targets = seen[chosen]
        self.recycled += len(freed)
        return weights, Restarts(freed, targets, marginals[:, targets].argmax(axis=0))

    def state_dict(self) -> StateDict:
        return {
            "targets": self.targets.copy(),
            "recycled": self.recycled,
            "cycle_began": self._began,
            "windows": self._windows,
        }

    def load_state_dict(self, state: StateDict, num_states: int) -> None:
        targets = shaped("targets", state["targets"], len(self.targets))
        self.targets = whole("targets", targets, _NO_TARGET, num_states - 1)
        self.recycled = state["recycled"]
        self._began, self._windows = state["cycle_began"], state["windows"]
