"""Novelty: a bonus for rarely visited states, and a floor under the reward. Both fade."""

import math

import numpy as np

from skillgeo.agents.saved import shaped
from skillgeo.arrays import Array, FloatArray, IntArray, StateDict

# A skill's reward is minus infinity where it has never been, which would hold it to its first
# route. Mixing this share of the mean marginal into its own bounds the loss.
_SMOOTHING = 0.5
_ENDS = 0.8  # as a share of the run


class Novelty:
    def __init__(self, scale: float, num_states: int) -> None:
        self._scale = scale
        self._smoothing = 0.0
        self._bonus = np.zeros(num_states, np.float32)

    def update(self, mean_marginal: FloatArray, information: float, progress: float) -> None:
        strength = self._scale * max(0.0, 1 - progress / _ENDS)
        self._smoothing = min(0.9, _SMOOTHING * strength)
        crowding = np.sqrt(1 + 10 * len(mean_marginal) * mean_marginal)
        self._bonus[:] = strength * information / crowding

    def shape(self, rewards: Array, states: IntArray) -> Array:
        if share := self._smoothing:  # log((1 - share) exp(reward) + share), without overflow
            own, floor = rewards + math.log(1 - share), math.log(share)
            rewards = np.maximum(own, floor) + np.log1p(np.exp(-np.abs(own - floor)))
        return np.asarray(rewards + self._bonus[states])

    def state_dict(self) -> StateDict:
        return {"smoothing": self._smoothing, "bonus": self._bonus.copy()}

    def load_state_dict(self, state: StateDict) -> None:
        self._smoothing = state["smoothing"]
        self._bonus = shaped("bonus", state["bonus"], *self._bonus.shape)
