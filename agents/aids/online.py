"""The aids together, for a learner that trains on a stream of steps in a finite world."""

from collections.abc import Callable

import numpy as np

from skillgeo.agents.aids.counts import VisitCounts
from skillgeo.agents.aids.novelty import Novelty
from skillgeo.agents.aids.prior import bounded_prior, skill_divergences, step_prior
from skillgeo.agents.aids.restarts import REVIVAL, RestartCycles, Restarts
from skillgeo.agents.saved import shaped
from skillgeo.arrays import Array, FloatArray, IntArray, StateDict

MOST_PAIRS = 1 << 26  # of a skill and a state: their counts take half a gigabyte

# Rates are for each window of fresh episodes.
_FORGETTING = 0.5
_PRIOR_STEP = 1.0


class OnlineAids:
    """Counts visits, and from them learns the prior, restarts skills and rewards novelty.

    An objective that does not read the prior itself is paid log rho_even(s) - log rho(s) on top,
    where `pays_prior`. That turns a log-ratio to the even mixture into one to the weighted mixture.
    """

    def __init__(
        self,
        num_skills: int,
        num_states: int,
        learn_prior: bool,
        recycle: bool,
        novelty: Novelty,
        pays_prior: bool,
        gamma: float,
    ) -> None:
        self.counts = VisitCounts(num_skills, num_states)
        self.restarts = RestartCycles(num_skills, learn_prior, gamma)
        self._novelty, self._learn_prior, self._recycle = novelty, learn_prior, recycle
        self._pays_prior = pays_prior and learn_prior
        self._prior_pay = np.zeros(num_states, np.float32)

    def shape(self, rewards: Array, states: IntArray, skills: IntArray) -> Array:
        """The rewards to train on, given the objective's for reaching `states`."""
        if self._pays_prior:
            rewards = rewards + self._prior_pay[states]
        return self.restarts.shape(self._novelty.shape(rewards, states), states, skills)

    def count(
        self, skills: IntArray, states: IntArray, masses: FloatArray, turnover: float
    ) -> None:
        """Count a window of visits, of which the share `turnover` is new."""
        self.counts.fade(1 - _FORGETTING * turnover)
        self.counts.add(skills, states, masses * turnover)

    def update(
        self,
        weights: FloatArray,
        depths: Callable[[], IntArray] | None,
        turnover: float,
        progress: float,
        rng: np.random.Generator,
    ) -> tuple[FloatArray, Restarts | None]:
        """The next prior, and the skills to restart. `depths` gives the steps to each state."""
        marginals = self.counts.marginals()
        divergences = skill_divergences(marginals, weights)
        information = max(0.1, float(weights @ divergences))
        if self._learn_prior:
            revival = REVIVAL * turnover * (1 - progress)
            weights = step_prior(weights, divergences, _PRIOR_STEP * turnover)
            weights = (1 - revival) * weights + revival / len(weights)
        restarts = None
        if self._recycle and self.restarts.is_due(turnover, progress):
            weights, restarts = self.restarts.begin(
                marginals, weights, depths() if depths else None, information, progress, rng
            )
        self._novelty.update(weights @ marginals, information, progress)
        if self._pays_prior:
            even, weighted = marginals.mean(axis=0), bounded_prior(weights) @ marginals
            self._prior_pay[:] = np.log((even + 1e-30) / (weighted + 1e-30))
        return weights, restarts

    def state_dict(self) -> StateDict:
        shaping = {"novelty": self._novelty.state_dict(), "prior_pay": self._prior_pay.copy()}
        return {"counts": self.counts.state_dict(), **self.restarts.state_dict(), **shaping}

    def load_state_dict(self, state: StateDict) -> None:
        self.counts.table = shaped("counts", state["counts"]["table"], *self.counts.table.shape)
        self.restarts.load_state_dict(state, len(self._prior_pay))
        if "novelty" in state:  # otherwise the next update sets both
            self._novelty.load_state_dict(state["novelty"])
            self._prior_pay = shaped("prior_pay", state["prior_pay"], *self._prior_pay.shape)
