"""Stepping on several cores changes nothing but the time that it takes."""

import json
import os
import random

import gymnasium
import numpy as np
import pytest
from toy_envs import corridor, registered

from skillgeo.envs.simulators.choice import make_simulator
from skillgeo.envs.spec import EnvSpec
from skillgeo.errors import RunError

PUBLISHED = {"exclude_current_positions_from_observation": False}
ROBOTS = [
    ("Ant-v5", {"healthy_z_range": [0.45, 0.9]}),
    (
        "Ant-v5",
        PUBLISHED | {"include_cfrc_ext_in_observation": False, "terminate_when_unhealthy": False},
    ),
    ("HalfCheetah-v5", {}),
    ("HalfCheetah-v5", PUBLISHED | {"frame_skip": 3, "ctrl_cost_weight": 0.3}),
    ("Hopper-v5", {"healthy_z_range": [1.15, 2]}),
    ("Hopper-v5", {"healthy_state_range": [-3, 3], "healthy_reward": 2.5}),
    ("Hopper-v5", PUBLISHED | {"terminate_when_unhealthy": False}),
    ("Walker2d-v5", {"healthy_angle_range": [-0.5, 0.5]}),
    ("Walker2d-v5", PUBLISHED | {"terminate_when_unhealthy": False}),
]


def run(copies, steps, seed=0):
    copies.action_space.seed(seed)
    return [copies.step(copies.action_space.sample()) for _ in range(steps)]


@pytest.mark.parametrize(("name", "kwargs"), ROBOTS)
def test_robots_match_gymnasium_step_for_step(name, kwargs):
    copies = make_simulator(EnvSpec(id=name, kwargs=kwargs), threads=2).make(3, 40)
    theirs = gymnasium.make_vec(
        name, 3, "sync", {"autoreset_mode": "SameStep"}, max_episode_steps=40, **kwargs
    )
    seeds = np.random.default_rng(5).integers(2**32, size=3).tolist()
    first, _ = copies.reset(seed=5, options={"positions": True})
    assert np.array_equal(first, theirs.reset(seed=seeds)[0])
    copies.action_space.seed(0)
    falls = 0
    for _ in range(90):
        actions = copies.action_space.sample()
        (*ours, info), (*real, details) = copies.step(actions), theirs.step(actions)
        assert ours.pop(1) == pytest.approx(real.pop(1), abs=1e-12)
        np.testing.assert_equal(ours, real)
        assert np.array_equal(info["position"][:, 0], details["x_position"])
        for row in np.flatnonzero(info["_final_obs"]):
            assert np.array_equal(info["final_obs"][row], details["final_obs"][row])
            assert info["final_position"][row, 0] == details["final_info"]["x_position"][row]
        falls += ours[1].sum()
    assert (falls > 0) == any(key.endswith("_range") for key in kwargs)


@pytest.mark.parametrize("name", ["Ant-v5", "Swimmer-v5", "Pendulum-v1"])
def test_a_state_saved_with_two_threads_goes_on_with_one_and_back(name):
    two, one = (make_simulator(EnvSpec(id=name), threads=n).make(3, 12) for n in (2, 1))
    for saved, loaded in [(two, one), (one, two)]:
        saved.reset(seed=1)
        run(saved, 17)
        state = saved.state_dict()
        json.dumps(state, default=np.ndarray.tolist)
        loaded.reset(seed=0)
        loaded.load_state_dict(state)
        mask = {"reset_mask": np.arange(3) == 2, "positions": True}
        np.testing.assert_equal(saved.reset(options=mask), loaded.reset(options=mask))
        np.testing.assert_equal(run(saved, 20), run(loaded, 20))
    two.close()


def test_robots_in_threads_go_on_from_a_state_of_real_environments():
    real, ours = (
        make_simulator(EnvSpec(id="Hopper-v5"), kind=kind).make(3, 12)
        for kind in ("gymnasium", "auto")
    )
    real.reset(seed=1)
    run(real, 17)
    ours.reset(seed=0)
    ours.load_state_dict(real.state_dict())
    np.testing.assert_equal(
        [step[0] for step in run(real, 20)], [step[0] for step in run(ours, 20)]
    )


def test_workers_step_an_environment_that_only_this_process_registered(capfd):
    parent = os.getpid()

    def move(self, target, action):
        print("talk")
        return int(os.getpid() != parent)

    copies = make_simulator(registered(corridor(move)), threads=2).make(4, 5)
    copies.reset(seed=0)
    assert copies.step(np.zeros(4, int))[0].tolist() == [0, 0, 1, 1]
    assert copies.state_dict() is None
    copies.close()


@pytest.mark.parametrize(
    ("fail", "cause"), [(lambda: 1 // 0, "ZeroDivisionError"), (lambda: os._exit(3), "code 3")]
)
def test_a_failure_in_a_worker_is_a_run_error(fail, cause):
    parent = os.getpid()
    broken = corridor(lambda *_: 0 if os.getpid() == parent else fail())
    copies = make_simulator(registered(broken), threads=2).make(2, 5)
    copies.reset(seed=0)
    with pytest.raises(RunError, match=cause):
        copies.step(np.zeros(2, int))
    copies.close()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("draw", [lambda: np.random.rand(), lambda: random.random()])  # noqa: NPY002
def test_global_generators_follow_the_seed_and_are_left_as_they_were(draw, threads):
    simulator = make_simulator(registered(corridor(lambda *_: int(8 * draw()))), threads=threads)

    def cells(seed):
        copies = simulator.make(2, 7)
        copies.reset(seed=seed)
        found = np.array([step[4]["final_obs"] for step in run(copies, 200)])
        copies.close()
        return found

    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    first = cells(0)
    np.testing.assert_equal(before, (random.getstate(), np.random.get_state()))  # noqa: NPY002
    assert np.array_equal(first, cells(0))
    assert np.mean(first == cells(1)) < 0.25 and np.mean(first[:, 0] == first[:, 1]) < 0.25
    assert np.bincount(first.ravel()).min() > 25
