"""The transitions that an agent has taken, from which all its buffers and batches are drawn."""

from dataclasses import dataclass, fields, replace

import numpy as np
from gymnasium import Space, spaces

from skillgeo.agents.saved import shaped, whole
from skillgeo.arrays import Array, BoolArray, FloatArray, IntArray, StateDict
from skillgeo.envs.horizon import Discounting

LONGEST = 1 << 26  # steps in an episode


@dataclass(frozen=True)
class Steps:
    """Transitions, one a row. Both ends of one belong to the same episode and the same skill."""

    states: Array  # (N, C) codes
    skills: Array  # (N, columns)
    actions: Array
    next_states: Array
    rewards: Array  # the environment's own
    times: IntArray  # of `states`, from the start of the episode
    terminated: BoolArray
    truncated: BoolArray

    def __len__(self) -> int:
        return len(self.times)

    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, rows: IntArray) -> "Steps":
        return Steps(**{name: array.take(rows, axis=0) for name, array in self.arrays().items()})

    def staying(self, absorbed: BoolArray) -> "Steps":
        """These steps, with each `absorbed` one replaced by the step after it: from s' to s'."""
        return replace(
            self,
            states=np.where(absorbed[:, None], self.next_states, self.states),
            rewards=self.rewards * ~absorbed,
            times=self.times + absorbed,
        )


@dataclass(frozen=True)
class WeightedSteps:
    """Transitions whose weighted `states` follow each skill's state marginal."""

    steps: Steps
    weights: Array
    absorbed: BoolArray  # these stay in a terminal state


class Experience:
    """A ring of the last `capacity` transitions, which must be a whole number of vector steps."""

    def __init__(self, capacity: int, codes: int, skills: int, action_space: Space[int]) -> None:
        discrete = isinstance(action_space, spaces.Discrete)
        self.capacity, self.added = capacity, 0
        self.ring = Steps(
            states=np.zeros((capacity, codes), np.float32),
            skills=np.zeros((capacity, skills), np.float32),
            actions=np.zeros((capacity, *(action_space.shape or ())), int if discrete else "f4"),
            next_states=np.zeros((capacity, codes), np.float32),
            rewards=np.zeros(capacity, np.float32),
            times=np.zeros(capacity, np.int64),
            terminated=np.zeros(capacity, bool),
            truncated=np.zeros(capacity, bool),
        )
        self._arrays = self.ring.arrays()

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, steps: Steps) -> None:
        start = self.added % self.capacity
        for name, array in self._arrays.items():
            array[start : start + len(steps)] = getattr(steps, name)
        self.added += len(steps)

    def latest(self, count: int) -> Steps:
        """The last `count` transitions, oldest first."""
        return self.ring.take(self._latest_rows(count))

    def _latest_rows(self, count: int) -> IntArray:
        end = self.added % self.capacity
        return np.arange(end - min(count, len(self)), end)  # negative rows wrap around

    def _weigh(
        self, rows: IntArray, discounting: Discounting
    ) -> tuple[IntArray, FloatArray, BoolArray]:
        """These rows and then those that terminate; their weights; and which are the latter.

        A terminal state is a transition of its own, to itself. The state that a horizon cuts off
        has no transition, so its weight goes to the one before.
        """
        ring = self.ring
        times = ring.times[rows]
        # Somebody else's vector environment ends its episodes when it likes.
        discounting = replace(discounting, horizon=max(discounting.horizon, times.max() + 1))
        masses = discounting.masses
        weights = masses[times]
        cut, ended = np.flatnonzero(ring.truncated[rows]), np.flatnonzero(ring.terminated[rows])
        weights[cut] += masses[times[cut] + 1]
        weights = np.append(weights, discounting.weights(times[ended] + 1, np.array(True)))
        return np.append(rows, rows[ended]), weights, np.arange(len(weights)) >= len(rows)

    def visits(self, count: int, discounting: Discounting, draws: int) -> WeightedSteps:
        """Evenly weighted samples of the last `count` transitions, at a cost that `draws` sets."""
        if (known := min(count, len(self))) > 16 * draws:
            rows = (self.added - 1 - np.random.randint(known, size=4 * draws)) % self.capacity  # noqa: NPY002
        else:
            rows = self._latest_rows(count)
        rows, weights, absorbed = self._weigh(rows, discounting)
        total = weights.cumsum()
        picks = total.searchsorted((np.arange(draws) + np.random.rand()) / draws * total[-1])  # noqa: NPY002
        steps = self.ring.take(rows[picks]).staying(absorbed[picks])
        return WeightedSteps(steps, np.ones(draws, np.float32), absorbed[picks])

    def masses(self, count: int, discounting: Discounting) -> tuple[Array, Array, FloatArray]:
        """Each state and skill in the last `count` transitions, once, and the mass of that pair.

        Both must be single numbers.
        """
        rows, weights, absorbed = self._weigh(self._latest_rows(count), discounting)
        states = self.ring.states[:, 0].take(rows).astype(np.int64)
        states[absorbed] = self.ring.next_states[rows[absorbed], 0]
        width = int(states.max()) + 1
        skills = self.ring.skills[:, 0].take(rows).astype(np.int64)
        masses = np.bincount(skills * width + states, weights).astype(np.float64, copy=False)
        cells = np.flatnonzero(masses > 0)
        skills, states = np.array(np.divmod(cells[:, None], width), np.float32)
        return states, skills, masses[cells]

    def endings(self, count: int) -> WeightedSteps:
        """The final state of each episode that ended in the last `count` transitions."""
        rows = self._latest_rows(count)
        rows = rows[self.ring.terminated[rows] | self.ring.truncated[rows]]
        every = np.ones(len(rows), bool)
        return WeightedSteps(self.ring.take(rows).staying(every), every.astype(np.float32), every)

    def state_dict(self) -> StateDict:
        filled = {name: array[: len(self)].copy() for name, array in self._arrays.items()}
        return {"added": self.added, **filled}

    def load_state_dict(self, state: StateDict) -> None:
        self.added = whole("added", state["added"])
        whole("times", state["times"], 0, LONGEST)
        kept = len(state["times"])
        # A ring of another size holds the same steps in other rows.
        order = np.roll(np.arange(kept), -self.added)[-self.capacity :]
        if kept != len(self):
            self.added = len(order)
        for name, array in self._arrays.items():
            saved = shaped(name, state[name], kept, *array.shape[1:])
            array[np.arange(self.added - len(order), self.added) % self.capacity] = saved[order]
