"""Steps per second of the simulators beside Gymnasium's and SB3's, and the time to get a model.

python scripts/bench_envs.py [--seconds 0.3] [--repeats 3] [--only steps|cores|models]
"""

import argparse
import statistics
import time
from contextlib import closing
from functools import partial

import gymnasium
import numpy as np
from tables import header, row

from skillgeo.envs.models.extract import build_model
from skillgeo.envs.models.model import NoModel
from skillgeo.envs.simulators.choice import make_simulator
from skillgeo.envs.spec import EnvSpec

HORIZON = 100
STEPPED = ["skillgeo/FourRooms-v0", "FrozenLake8x8-v1", "skillgeo/PointMaze-v0", "Pendulum-v1"]
SLOW = {
    "Ant-v5": {"include_cfrc_ext_in_observation": False, "terminate_when_unhealthy": False},
    "HalfCheetah-v5": {},
    "Hopper-v5": {},
    "Walker2d-v5": {},
    "Humanoid-v5": {},
    "MiniGrid-DoorKey-8x8-v0": {},
}
MODELLED = [
    "skillgeo/FourRooms-v0",
    "FrozenLake8x8-v1",
    "Taxi-v4",
    "MiniGrid-DoorKey-5x5-v0",
    "mo_gymnasium:deep-sea-treasure-v0",
    "MountainCar-v0",
]


def rate(copies, action_space, seconds, repeats):
    """Median steps per second, under random actions drawn beforehand."""
    space = gymnasium.vector.utils.batch_space(action_space, copies.num_envs)
    space.seed(0)
    actions = [space.sample() for _ in range(16)]
    copies.reset()
    copies.step(actions[0])
    rates = []
    for _ in range(repeats):
        calls, started = 0, time.perf_counter()
        while time.perf_counter() - started < seconds:
            for batch in actions:
                copies.step(batch)
            calls += len(actions)
        rates.append(calls * copies.num_envs / (time.perf_counter() - started))
    return statistics.median(rates)


def steps(seconds, repeats):
    from stable_baselines3.common.vec_env import DummyVecEnv

    columns = [
        "batched, 1,024",
        "batched, 1",
        "gymnasium, 64",
        "SyncVectorEnv, 64",
        "DummyVecEnv, 64",
    ]
    header("Steps/s (simulator, copies)", *columns)
    for name in STEPPED:
        spec = EnvSpec(id=name)
        continuous = isinstance(spec.make().action_space, gymnasium.spaces.Box)
        best = make_simulator(spec, None if continuous else build_model(spec))
        builders = [partial(gymnasium.make, name, HORIZON)] * 64
        candidates = [
            best.make(1024, HORIZON) if best.batched else None,
            best.make(1, HORIZON) if best.batched else None,
            make_simulator(spec, kind="gymnasium").make(64, HORIZON),
            gymnasium.vector.SyncVectorEnv(builders, autoreset_mode="SameStep"),
            DummyVecEnv(builders),
        ]
        cells = [
            "" if copies is None else f"{rate(copies, best.action_space, seconds, repeats):,.0f}"
            for copies in candidates
        ]
        row(name, *cells)


def cores(seconds, repeats):
    """Slow environments, 32 copies each, on one core and on two."""
    from stable_baselines3.common.vec_env import SubprocVecEnv

    ours = ["threads=1", "threads=2"]
    theirs = ["SyncVectorEnv", "AsyncVectorEnv", "SubprocVecEnv"]
    header("Steps/s, 32 copies", *ours, *theirs, "1 thread / Sync", "2 threads / best other")
    for name, kwargs in SLOW.items():
        spec = EnvSpec(id=name, kwargs=kwargs)
        space = spec.make().action_space
        builders = [partial(spec.make, None, HORIZON)] * 32
        makers = [
            *(partial(make_simulator(spec, threads=n).make, 32, HORIZON) for n in (1, 2)),
            partial(gymnasium.vector.SyncVectorEnv, builders, autoreset_mode="SameStep"),
            partial(gymnasium.vector.AsyncVectorEnv, builders, autoreset_mode="SameStep"),
            partial(SubprocVecEnv, builders, "fork"),
        ]
        rates = []
        for make in makers:
            with closing(make()) as copies:
                rates.append(rate(copies, space, 3 * seconds, repeats))
        ratios = (rates[0] / rates[2], rates[1] / max(rates[2:]))
        row(name, *(f"{value:,.0f}" for value in rates), *(f"{ratio:.2f}x" for ratio in ratios))


def models(repeats):
    header("Environment", "Model", "States", "Seconds, check included")
    for name in MODELLED:
        spec, times = EnvSpec(id=name).frozen(), []
        for _ in range(repeats):
            started = time.perf_counter()
            model = build_model(spec)
            times.append(time.perf_counter() - started)
        assert not isinstance(model, NoModel), model.reason
        row(name, model.kind, model.num_states, f"{np.median(times):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.3)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["steps", "cores", "models"])
    arguments = parser.parse_args()
    if arguments.only in (None, "steps"):
        steps(arguments.seconds, arguments.repeats)
    if arguments.only in (None, "cores"):
        cores(arguments.seconds, arguments.repeats)
    if arguments.only in (None, "models"):
        models(arguments.repeats)
