"""The coverage that skill-discovery papers report: the cells of a fixed grid that skills enter."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skillgeo.arrays import Array, FloatArray, IntArray, in_use
from skillgeo.envs.rollouts.episodes import acting, play, starting
from skillgeo.envs.simulator import Plane, Simulator
from skillgeo.errors import RunError, UserError

EPISODES = 48
MOST_EPISODES = 10_000


@dataclass(frozen=True)
class Tour:
    """N episodes of T steps with deterministic actions. One that ends early stays where it is."""

    plane: Plane
    skills: Array  # (N,) indices, or (N, D) vectors
    paths: FloatArray  # (N, T + 1, d): true positions
    phi: FloatArray | None = None  # (N, T + 1, F): the skills' own representation of those states

    @property
    def indices(self) -> IntArray:
        """(N, T + 1, d): the cell of each position."""
        return np.floor((self.paths - self.plane.origin) / self.plane.cell).astype(np.int64)

    @property
    def cells(self) -> int:
        return len(np.unique(self.indices.reshape(-1, self.paths.shape[-1]), axis=0))


def cover(
    skills: Any, simulator: Simulator, horizon: int, episodes: int = EPISODES, seed: int = 0
) -> Tour | None:
    """Send a set of `Skills` on a tour; None where the simulator has no true position.

    The skills in use take turns, the heaviest first. Vectors are drawn afresh if there is a
    `sample_skills`. With the default seed, every run meets the same starts and draws.
    """
    if not 1 <= episodes <= MOST_EPISODES:
        raise UserError(f"Coverage needs from 1 to {MOST_EPISODES:,} episodes, not {episodes}.")
    if simulator.plane is None:
        return None
    if skills.skills.ndim == 2 and hasattr(skills, "sample_skills"):
        chosen = skills.sample_skills(episodes, np.random.default_rng(seed))
    else:
        chosen = skills.skills[np.sort(np.resize(in_use(skills.weights), episodes))]

    paths, phi = _Record(episodes, horizon), _Record(episodes, horizon)
    represent: Callable[[Any], Array | None] = getattr(skills, "represent", lambda _: None)
    act = acting(skills, deterministic=True)
    for steps in play(simulator, act, chosen, horizon, seed, starting(skills), positions=True):
        if not steps.times.all():
            first = steps.take(steps.times == 0)
            paths.write(first.episodes, first.times, first.positions)
            phi.write(first.episodes, first.times, represent(first.observations))
        paths.write(steps.episodes, steps.times + 1, steps.next_positions)
        phi.write(steps.episodes, steps.times + 1, represent(steps.next_observations))
    places = paths.held()
    assert places is not None
    if not np.isfinite(places).all():
        raise RunError("The environment gave a position that is NaN or infinite.")
    return Tour(simulator.plane, chosen, places, phi.held())


class _Record:
    """A vector for each step of each episode, if there are any."""

    def __init__(self, episodes: int, horizon: int) -> None:
        self._shape, self._last = (episodes, horizon + 1), np.zeros(episodes, np.int64)
        self._values: FloatArray | None = None

    def write(self, episodes: IntArray, times: IntArray, values: Array | None) -> None:
        if values is not None:
            if self._values is None:
                self._values = np.empty((*self._shape, values.shape[1]))
            self._values[episodes, times], self._last[episodes] = values, times

    def held(self) -> FloatArray | None:
        """With each episode's last vector repeated up to the horizon."""
        times = np.minimum(np.arange(self._shape[1]), self._last[:, None])[..., None]
        return None if self._values is None else np.take_along_axis(self._values, times, axis=1)
