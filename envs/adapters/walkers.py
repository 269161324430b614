"""Gymnasium's running robots, with the physics in threads and all the rest in arrays.

Each copy keeps its own `MjData`, solver warm start included, and `mj_step` releases the
interpreter's lock. `mujoco.rollout` would drop the warm start and the contact forces between steps,
and so could not give Gymnasium's numbers. The settings that Gymnasium keeps private are read only
here.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import mujoco
import numpy as np

from skillgeo.arrays import Array, BoolArray, FloatArray, IntArray
from skillgeo.envs.adapters.base import Adapter, shallow_copy
from skillgeo.envs.adapters.real_copies import RealCopies
from skillgeo.envs.batched import Moves


class _Walkers(RealCopies):
    """Real environments that share one model. They reset themselves, and are stepped from here."""

    axes: int

    def __init__(self, adapter: Adapter, threads: int, num_envs: int, horizon: int) -> None:
        world = adapter.world
        twins = [shallow_copy(world) for _ in range(num_envs)]
        for twin in twins:
            twin.data = mujoco.MjData(world.model)
        super().__init__(twins, [type(adapter)(twin) for twin in twins], horizon)
        self._world = world
        self._data = [twin.data for twin in twins]
        self._ctrl, self._qpos, self._qvel = map(self._views, ("ctrl", "qpos", "qvel"))
        self._helpers = min(threads, num_envs) - 1
        self._pool = ThreadPoolExecutor(max(self._helpers, 1))

    def observe(self) -> Array:
        hidden = self.axes * self._world._exclude_current_positions_from_observation
        return np.hstack([np.array(self._qpos)[:, hidden:], self._qvel])

    def positions(self) -> FloatArray:
        return np.array(self._qpos)[:, : self.axes]

    def reset_rows(self, rows: IntArray, seeds: list[int | None]) -> None:
        for row, seed in zip(rows.tolist(), seeds, strict=True):
            self.envs[row].reset(seed=seed)

    def close_extras(self, **kwargs: Any) -> None:
        self._pool.shutdown()

    def _views(self, name: str) -> list[Array]:
        return [getattr(data, name) for data in self._data]

    def _simulate(self, actions: Array) -> FloatArray:
        """Run the physics, and return the cost of the actions."""
        if np.shape(actions) != self.action_space.shape:
            raise ValueError(f"Expected actions of shape {self.action_space.shape}.")
        for ctrl, action in zip(self._ctrl, np.asarray(actions, np.float64), strict=True):
            ctrl[:] = action
        waiting = iter(self._data)  # shared, so that a thread that is held up takes fewer
        helpers = [self._pool.submit(self._work, waiting) for _ in range(self._helpers)]
        self._work(waiting)
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return np.asarray(self._world._ctrl_cost_weight * np.square(actions).sum(axis=1))

    def _work(self, waiting: Any) -> None:
        model, frames = self._world.model, self._world.frame_skip
        for data in waiting:
            mujoco.mj_step(model, data, frames)


class Cheetahs(_Walkers):
    axes = 1

    def advance(self, actions: Any) -> Moves:
        before = self.positions()
        cost = self._simulate(actions)
        speed = (self.positions() - before)[:, 0] / self._world.dt
        rewards = self._world._forward_reward_weight * speed - cost
        return rewards, np.zeros(self.num_envs, bool), False


class Bipeds(Cheetahs):
    """Robots that move as the cheetah does, but can fall over."""

    def observe(self) -> Array:
        observations = super().observe()
        speeds = observations[:, -self._world.model.nv :]
        speeds.clip(-10, 10, out=speeds)
        return observations

    def advance(self, actions: Any) -> Moves:
        world, rewards, healthy = self._world, super().advance(actions)[0], self._healthy()
        fallen = ~healthy & bool(world._terminate_when_unhealthy)
        return rewards + healthy * world._healthy_reward, fallen, False

    def _healthy(self) -> BoolArray:
        world, (height, angle) = self._world, np.array(self._qpos)[:, 1:3].T
        return _within(height, world._healthy_z_range) & _within(angle, world._healthy_angle_range)


class Hoppers(Bipeds):
    def _healthy(self) -> BoolArray:
        state = np.hstack([self._qpos, self._qvel])[:, 2:]
        return super()._healthy() & _within(state, self._world._healthy_state_range).all(axis=1)


class Ants(_Walkers):
    axes = 2

    def __init__(self, adapter: Adapter, threads: int, num_envs: int, horizon: int) -> None:
        super().__init__(adapter, threads, num_envs, horizon)
        self._torsos = [data.body(self._world._main_body).xpos for data in self._data]
        self._cfrc_ext = self._views("cfrc_ext")

    def observe(self) -> Array:
        if not self._world._include_cfrc_ext_in_observation:
            return super().observe()
        return np.hstack([super().observe(), self._forces()[:, 6:]])  # the world's own come first

    def advance(self, actions: Any) -> Moves:
        world, before = self._world, np.array(self._torsos)
        cost = self._simulate(actions)
        for data in self._data:
            mujoco.mj_rnePostConstraint(world.model, data)
        speed = (np.array(self._torsos) - before)[:, 0] / world.dt
        state, (low, high) = np.hstack([self._qpos, self._qvel]), world._healthy_z_range
        healthy = np.isfinite(state).all(axis=1) & (low <= state[:, 2]) & (state[:, 2] <= high)
        cost = cost + world._contact_cost_weight * np.square(self._forces()).sum(axis=1)
        rewards = speed * world._forward_reward_weight + healthy * world._healthy_reward - cost
        return rewards, ~healthy & bool(world._terminate_when_unhealthy), False

    def _forces(self) -> Array:
        forces = np.reshape(self._cfrc_ext, (self.num_envs, -1))
        return np.asarray(forces.clip(*self._world._contact_force_range))


def _within(values: Array, limits: tuple[float, float]) -> BoolArray:
    return np.asarray((limits[0] < values) & (values < limits[1]))


WALKERS = {"ant_v5": Ants, "half_cheetah_v5": Cheetahs, "hopper_v5": Hoppers, "walker2d_v5": Bipeds}
