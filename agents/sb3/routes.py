"""The quickest way that a recent episode took to each state."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from skillgeo.agents.networks.features import Features
from skillgeo.agents.sb3.experience import LONGEST, Experience, Steps
from skillgeo.arrays import IntArray


class Routes:
    """Among the last `window` transitions. States are the numbers that `features` gives them."""

    def __init__(self, experience: Experience, window: int, features: Features) -> None:
        self._experience, self._window, self._features = experience, window, features

    @cached_property
    def _steps(self) -> Steps:
        return self._experience.latest(self._window)

    @cached_property
    def _ends(self) -> IntArray:
        """(S,): the row of the earliest arrival at each state, or -1."""
        steps = self._steps
        whole = np.flatnonzero(np.arange(len(steps)) >= steps.times * self._experience.copies)
        order = whole[np.argsort(steps.times[whole], kind="stable")]
        reached = self._features.numbers(steps.next_states[order])
        states, first = np.unique(reached, return_index=True)
        ends = np.full(self._features.count or 0, -1)
        ends[states] = order[first]
        return ends

    def depths(self) -> IntArray:
        """(S,): the length of each route. Where there is none, it is longer than any episode."""
        return np.where(self._ends < 0, LONGEST, self._steps.times[self._ends] + 1)

    def to(self, targets: IntArray, skills: IntArray) -> Steps:
        """The steps to each target that has a route, as if its skill had taken them.

        Of the steps from one observation, only the last that left it is kept.
        """
        steps, ends = self._steps, self._ends[targets]
        lengths = np.where(ends < 0, 0, steps.times[ends] + 1)
        owners = np.repeat(np.arange(len(targets)), lengths)
        back = np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners]
        taken = steps.take(ends[owners] - back * self._experience.copies)
        taken = replace(taken, skills=skills[owners, None].astype(np.float32))
        moved = np.flatnonzero((taken.states != taken.next_states).any(axis=1))
        pairs = np.hstack([taken.states, taken.skills])[moved]
        return taken.take(moved[np.unique(pairs, axis=0, return_index=True)[1]])
