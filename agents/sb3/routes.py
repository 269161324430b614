"""The quickest way that the agent has found to each state."""

import numpy as np

from skillgeo.agents.networks.features import Features
from skillgeo.agents.saved import shaped, whole
from skillgeo.agents.sb3.experience import LONGEST, Steps
from skillgeo.arrays import Array, IntArray, StateDict


class Routes:
    """Keeps the step of the earliest arrival at each observation, for the whole run.

    The states that most need a skill are those that no skill visits any more. States are the
    numbers that `features` gives to observations.
    """

    def __init__(self, features: Features, num_actions: int) -> None:
        size = features.count or 0
        self._features, self._num_actions = features, num_actions
        self._depths = np.full(size, LONGEST)
        self._origins, self._actions = np.arange(size), np.zeros(size, np.int64)

    def add(self, steps: Steps) -> None:
        origins, ends = self._places(steps.states), self._places(steps.next_states)
        self._depths[origins[steps.times == 0]] = 0
        np.minimum.at(self._depths, ends, steps.times + 1)
        # The latest of equal arrivals is kept, as a trained skill owes less to luck.
        # A start is reached in one step from another.
        rows = np.flatnonzero((steps.times < self._depths[ends].clip(1)) & (origins != ends))
        ends = ends[rows]
        self._origins[ends] = origins[rows]
        if self._num_actions:
            self._actions[ends] = steps.actions[rows]

    def depths(self) -> IntArray:
        """(S,): the earliest arrival at each state, or -1 if there was none."""
        ends = self._ends()
        return np.where(ends < 0, -1, self._depths[ends])

    def to(self, targets: IntArray) -> tuple[IntArray, Array, IntArray]:
        """For each step on the way to these: which target it serves, its code, and its action."""
        places = self._ends()[targets]
        owners = np.flatnonzero((places >= 0) & (self._origins[places] != places))
        places, steps = places[owners], np.zeros((2, 0), np.int64)
        while len(places):
            steps, origins = np.hstack([steps, [owners, places]]), self._origins[places]
            onward = (self._depths[origins] > 0) & (self._depths[origins] < self._depths[places])
            owners, places = owners[onward], origins[onward]
        owners, places = steps
        return owners, self._origins[places, None].astype(np.float32), self._actions[places]

    def _ends(self) -> IntArray:
        """(S,): the nearest observation that shows each state, or -1."""
        known = np.argsort(self._depths, kind="stable")[: np.sum(self._depths < LONGEST)]
        states, first = np.unique(self._features.numbers(known[:, None]), return_index=True)
        ends = np.full(len(self._depths), -1)
        ends[states] = known[first]
        return ends

    def _places(self, codes: Array) -> IntArray:
        return np.minimum(codes[:, 0].astype(np.int64), len(self._depths) - 1)

    def state_dict(self) -> StateDict:
        return {"tree": np.array([self._depths, self._origins, self._actions])}

    def load_state_dict(self, state: StateDict) -> None:
        depths, origins, actions = shaped("routes", state["tree"], 3, len(self._depths))
        self._depths = whole("depths", depths, 0, LONGEST)
        self._origins = whole("origins", origins, 0, len(depths) - 1)
        self._actions = whole("actions", actions, 0, max(0, self._num_actions - 1))
