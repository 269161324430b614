"""Where skills go on the real environment, counted over the states of a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from skillgeo.arrays import Array, FloatArray, IntArray, draw_columns
from skillgeo.envs import spaces
from skillgeo.envs.horizon import Discounting, effective_horizon
from skillgeo.envs.models.locator import Locator
from skillgeo.envs.models.model import Model
from skillgeo.envs.rollouts.episodes import Transitions, play
from skillgeo.envs.simulator import Act
from skillgeo.envs.simulators.choice import make_simulator
from skillgeo.envs.spec import EnvSpec
from skillgeo.errors import RunError

_TAIL = 1e-3


@dataclass(frozen=True)
class Visits:
    """Where skills went on the real environment."""

    counts: FloatArray  # (K, S): visits weighted by gamma^t; each row sums to 1
    episodes: int  # for each skill
    horizon: int  # the last state of an episode takes all the weight that lies beyond


class Follower:
    """Follows episodes through the states of a model, which their observations may not show."""

    def __init__(self, model: Model, episodes: int, horizon: int) -> None:
        self._model, self._locator = model, Locator(model)
        self._now = np.full(episodes, -1)
        self.paths = np.zeros((episodes, horizon + 1), np.int32)  # an ended episode stays put

    def states(self, observations: Any, episodes: IntArray) -> IntArray:
        """Where these episodes are. Those that have not been seen before start here."""
        model, locator = self._model, self._locator
        for row in np.flatnonzero(self._now[episodes] < 0)[::-1].tolist():
            first = spaces.take(observations, row)
            state = locator.start(first)
            if state is None and model.kind != "exact":
                state = locator.locate(0, first, False)
            start = self._known(state, int(model.table.initial.argmax()))
            self._now[episodes[row]] = self.paths[episodes[row], 0] = start
        return self._now[episodes]

    def note(self, steps: Transitions) -> None:
        model = self._model
        before = self.states(steps.observations, steps.episodes)
        rows = before * model.num_actions + model.nearest_actions(steps.actions)
        seen = spaces.unstack(model.observation_space, steps.next_observations)
        found = map(self._locator.locate, rows.tolist(), seen, steps.terminated.tolist())
        after = list(map(self._known, found, before.tolist()))
        self._now[steps.episodes] = self.paths[steps.episodes, steps.times + 1] = after
        for row in np.flatnonzero(steps.ended).tolist():
            self.paths[steps.episodes[row], steps.times[row] + 1 :] = after[row]

    def acting(self, policies: FloatArray, owners: IntArray, seed: int) -> Act:
        """Episode e plays the table `policies[owners[e]]`. Play it with e for its skill."""
        rng = np.random.default_rng([seed, 1])

        def act(observations: Any, episodes: IntArray) -> Array:
            chances = policies[owners[episodes], self.states(observations, episodes)]
            return np.asarray(self._model.actions[draw_columns(chances, rng)])

        return act

    def _known(self, state: int | None, substitute: int) -> int:
        """An estimate may lack a state that its samples missed. An exact model may not."""
        if state is not None:
            return state
        if self._model.kind == "exact":
            raise RunError(
                "A rollout reached a state that the exact model lacks, so the model is wrong. "
                "Run again with model.kind=estimated."
            )
        return substitute


def count_visits(
    spec: EnvSpec,
    model: Model,
    policies: FloatArray,
    gamma: float,
    seed: int,
    steps: int | None = None,
) -> Visits:
    """Run each of the (K, S, A) `policies` for about `steps` steps in all, and at least once."""
    if steps is None:  # environments that compute a view are some ten times slower
        steps = 100_000 if isinstance(model.observation_space, Discrete) else 15_000
    horizon = effective_horizon(gamma, _TAIL)
    episodes = max(1, steps // (len(policies) * horizon))
    owners = np.arange(len(policies)).repeat(episodes)
    follower = Follower(model, len(owners), horizon)
    simulator, act = (
        make_simulator(spec, model, "gymnasium"),
        follower.acting(policies, owners, seed),
    )
    for batch in play(simulator, act, np.arange(len(owners)), horizon, seed):
        follower.note(batch)
    paths = follower.paths.reshape(len(policies), episodes, -1)
    return Visits(discounted_shares(paths, model.num_states, gamma), episodes, horizon)


def discounted_shares(paths: Array, num_states: int, gamma: float) -> FloatArray:
    """(K, S): the share of discounted time that each of K groups of (E, T) paths spends in a state.

    >>> discounted_shares(np.array([[[0, 1, 1]]]), 2, gamma=0.75).tolist()
    [[0.25, 0.75]]
    """
    _, episodes, steps = paths.shape
    masses = np.tile(Discounting(gamma, steps - 1).masses / episodes, episodes)
    return np.array([np.bincount(group.ravel(), masses, num_states) for group in paths])
