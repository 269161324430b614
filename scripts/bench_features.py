"""Time and peak memory of every command and public function, each in a process of its own.

Run it on a quiet machine, after one run to warm Numba's cache. Sections: commands, functions,
targets. bench_geometry.py, bench_tabular.py and bench_deep.py have the side-by-side baselines.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import tables

MAZE = "env.id=skillgeo/RandomMaze-v0 ++env.kwargs.seed=71 ++env.kwargs.size="
SMALL, LARGE = f"{MAZE}4", f"{MAZE}23"  # about 30 and 1,100 states
MANY = "agent.num_skills=2000 steps=2e7"
RANDOM = "env.id=skillgeo/RandomMDP-v0 ++env.kwargs.seed=71 ++env.kwargs.branching=3"
GRID = "env=open_grid env.kwargs.size=100"
POLICY = "def policy(observation, skill):\n    return (observation * (skill + 1) + skill) % 5\n"
COMMANDS = {
    "--help": "--help",
    "inspect, small maze": f"inspect {SMALL}",
    "inspect, large maze": f"inspect {LARGE}",
    "solve, small maze": f"solve {SMALL}",
    "solve, large maze": f"solve {LARGE}",
    "solve, random MDP of 8 states": f"solve {RANDOM} ++env.kwargs.num_states=8",
    "solve, random MDP of 200 states": f"solve {RANDOM} ++env.kwargs.num_states=200",
    "solve, 100x100 grid": f"solve {GRID} out=grid",
    "solve, slippery 100x100 grid": f"solve {GRID} ++env.kwargs.slip=0.1",
    "judge, small maze": f"judge {SMALL} policy=my_skills:policy skills=16",
    "judge, large maze": f"judge {LARGE} policy=my_skills:policy skills=128",
    "train, defaults": "train out=runs/default",
    "train, small maze": f"train {SMALL} out=runs/small",
    "train, large maze, 2,000 skills": f"train {LARGE} {MANY} out=runs/large",
    "train ppo, small maze, 1M steps": f"train {SMALL} agent=ppo steps=1e6 out=runs/ppo",
    "analyze, small maze": "analyze run=runs/small",
    "analyze, large maze": "analyze run=runs/large",
    "evaluate, small maze": "evaluate run=runs/small",
    "evaluate best_skill, large maze": "evaluate run=runs/large methods=[best_skill]",
    "evaluate best_skill, 100x100 grid": "evaluate run=grid methods=[best_skill]",
    "watch, small maze": "watch run=runs/small",
    "watch, large maze": "watch run=runs/large",
    "compare those runs": "compare runs=runs",
    "reproduce quick=true": "reproduce quick=true",
    "bench suite=quick -j 2": "bench -j 2 suite=quick out=bench",
}
WORLDS = {
    "small maze": ("skillgeo/RandomMaze-v0", {"size": 4}),
    "large maze": ("skillgeo/RandomMaze-v0", {"size": 23}),
    "random MDP of 200 states": ("skillgeo/RandomMDP-v0", {"num_states": 200, "branching": 3}),
}
FUNCTIONS = ("extract_mdp", "state_marginals", "dense", "solve", "vertices", "project", "analyze")
FUNCTIONS += ("channel_capacity", "worst_case", "adapt", "max_entropy", "contains", "is_vertex")
FUNCTIONS += ("make_agent", "predict", "judge")


def measure(*words: str) -> tuple[float, float, str]:
    """Seconds, peak megabytes and output of one Python process."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *words], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return time.perf_counter() - started, usage.ru_maxrss / 1024, output


def command(line: str) -> tuple[float, float, str]:
    return measure("-m", "skillgeo", *line.split())


def row(*cells: Any) -> None:
    tables.row(*(f"{cell:.3g}" if isinstance(cell, float) else cell for cell in cells))


def commands() -> None:
    Path("my_skills.py").write_text(POLICY)
    tables.header("Command", "Seconds", "Peak MB")
    for name, line in COMMANDS.items():
        seconds, megabytes, _ = command(line)
        row(name, seconds, round(megabytes))
    row("report of the large maze, MB", Path("runs/large/report.html").stat().st_size / 1e6, "")


def function_call(name: str, world: str) -> Callable[[], Any]:
    import gymnasium
    import numpy as np

    import skillgeo

    env_id, kwargs = WORLDS[world]
    kwargs, rng = kwargs | {"seed": 71}, np.random.default_rng(0)
    env = gymnasium.make(env_id, **kwargs)
    mdp = skillgeo.extract_mdp(env, gamma=0.95)
    states, actions = mdp.num_states, mdp.num_actions
    policies = rng.dirichlet(np.full(actions, 0.3), (64, states))
    targets = rng.dirichlet(np.ones(states), 64)

    def dense() -> Any:
        table = mdp.transitions.toarray().reshape(states, actions, states)
        chains = (np.einsum("sa,sat->ts", policy, table) for policy in policies)
        return [np.linalg.solve(np.eye(states) - 0.95 * c, 0.05 * mdp.initial) for c in chains]

    def make_agent() -> Any:
        return skillgeo.make_agent("tabular", env_id, env_kwargs=kwargs, num_skills=64).learn(1e6)

    marginals, reward = skillgeo.state_marginals(mdp, policies), rng.normal(size=states)
    mean = marginals.mean(axis=0)
    agent = make_agent() if name == "predict" else None
    return {
        "extract_mdp": lambda: skillgeo.extract_mdp(env, gamma=0.95),
        "state_marginals": lambda: skillgeo.state_marginals(mdp, policies),
        "dense": dense,
        "solve": lambda: skillgeo.solve(mdp, seconds=2),
        "vertices": lambda: skillgeo.vertices(mdp, seconds=2),
        "project": lambda: skillgeo.project(mdp, targets),
        "analyze": lambda: skillgeo.analyze(mdp, policies, np.full(64, 1 / 64)),
        "channel_capacity": lambda: skillgeo.channel_capacity(marginals),
        "worst_case": lambda: skillgeo.worst_case(mdp, mean, seconds=2),
        "adapt": lambda: skillgeo.adapt(mdp, mean, reward),
        "max_entropy": lambda: skillgeo.max_entropy(mdp),
        "contains": lambda: skillgeo.contains(mdp, mean),
        "is_vertex": lambda: skillgeo.is_vertex(mdp, mean),
        "make_agent": make_agent,
        "judge": lambda: skillgeo.judge(
            env, lambda s, z: policies[z, s], 64, report=False, wandb={"mode": "disabled"}
        ),
        "predict": lambda: [agent.predict(0, skill=3) for _ in range(1000)],
    }[name]


def time_function(name: str, world: str) -> None:
    """The second call, where the first is quick; either way the kernels are cached on disk."""
    call = function_call(name, world)
    for _ in range(2):
        started = time.perf_counter()
        call()
        if (seconds := time.perf_counter() - started) > 1.5:
            break
    print(seconds)


def functions() -> None:
    tables.header("Function: seconds (peak MB)", *WORLDS)
    for name in FUNCTIONS:
        results = [measure(__file__, "--function", name, world) for world in WORLDS]
        row(name, *(f"{float(output):.3g} ({megabytes:.0f})" for _, megabytes, output in results))


def targets() -> None:
    def best(*words: str) -> float:
        return min(measure(*words)[0] for _ in range(3))

    tables.header("Target", "Measured")
    torch = best("-c", "import torch")
    row("`import torch`, seconds", torch)
    row("`--help` over that (under 0.5)", best("-m", "skillgeo", "--help") / torch)
    row(
        "small `solve` over that (under 2)", best("-m", "skillgeo", "solve", *SMALL.split()) / torch
    )
    for agent in ("tabular", "ppo"):
        share = float(measure(__file__, "--overhead", agent)[2])
        row(f"{agent}: measuring and logging over training time (under 0.1)", share)
    for agent, steps in (("tabular", 1e7), ("ppo", 5e5)):
        line = f"train env.id=FrozenLake-v1 gamma=0.9 agent={agent} wandb.mode=disabled steps="
        short, long = (command(f"{line}{count}")[1] for count in (steps, 10 * steps))
        row(f"{agent}: peak memory at ten times the steps, over before", long / short)
    for agent in ("tabular", "ppo"):
        sweep = f"train -m seed=0,1 agent={agent}"
        in_turn, together = (command(f"{sweep} {way}")[0] for way in ("", "-j 2"))
        row(f"{agent}: two jobs in turn, seconds", in_turn)
        row(f"{agent}: that over `-j 2`", in_turn / together)


def overhead(agent: str) -> None:
    """All that happens between rounds, in a default run, over the time of the rounds."""
    import skillgeo
    from skillgeo.agents.base import Agent

    learn, spans = Agent.learn, []

    def timed(*arguments: Any) -> None:
        started = time.perf_counter()
        learn(*arguments)
        spans.append(time.perf_counter() - started)

    with patch.object(Agent, "learn", timed):
        run = skillgeo.train(agent=agent)
    print(spans[0] / run.agent.train_seconds - 1)


def main() -> None:
    sections = {section.__name__: section for section in (commands, functions, targets)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--function", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--overhead", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.function:
        time_function(*options.function)
    elif options.overhead:
        overhead(options.overhead)
    else:
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            for name in options.sections:
                sections[name]()


if __name__ == "__main__":
    main()
