"""What is run. Each arm changes one thing about the arm that it is compared with."""

from dataclasses import dataclass
from typing import Any

from bench_objectives import METHODS

from skillgeo.agents.aids.switches import NAMES
from skillgeo.envs.suite import TASKS

AID_TASKS = ("rooms", "depth")
INPUT_TASKS = ("rooms", "coordinates", "pixels", "size")
WIDTHS = {"rooms": (2, 4, 8, 64), "coordinates": (2, 4, 8, 64), "pixels": (64,)}
AIDS = {"ppo": (*NAMES,), "tabular": ("learn_prior", "recycle", "far_states")}
CLASSIC = {"discount_data": False, "absorbing": False, "entropy_weight": 0.1, "exploration": 0}
# Each objective with its default aids, and DIAYN without them too.
COMPARED = ("random", "tabular", "diayn:on", *(key for key in METHODS if key.endswith(":off")))


@dataclass(frozen=True)
class Arm:
    name: str
    tasks: tuple[str, ...]
    method: dict[str, Any]  # settings of `skillgeo bench`, or the width of a network to `fit`
    suite: str = "full"

    @property
    def folder(self) -> str:
        return f"{self.suite}/{self.name.replace(':', '-')}"


def aid_sets(agent: str) -> dict[str, set[str]]:
    aids = set(AIDS[agent])
    alone = {f"only {aid}": {aid} for aid in AIDS[agent]}
    without = {f"all but {aid}": aids - {aid} for aid in AIDS[agent]}
    return {"none": set(), **alone, **without, "all": aids}


def with_aids(agent: str, chosen: set[str], tasks: tuple[str, ...]) -> Arm:
    if chosen == set(AIDS[agent]):
        key = "diayn:on" if agent == "ppo" else agent
        return Arm(key, tasks, METHODS[key])
    switches = {aid: (float if aid == "novelty" else bool)(aid in chosen) for aid in AIDS[agent]}
    name = "+".join([agent, *(sorted(chosen) or ["none"])])
    return Arm(name, tasks, {"agent": {"name": agent, **switches}})


def narrowed(width: int, task: str) -> Arm:
    if width == 64:
        return Arm("diayn:on", (task,), METHODS["diayn:on"])
    return Arm(f"width{width}", (task,), {"agent": {"name": "ppo", "width": width}})


def fitted(width: int, task: str) -> Arm:
    return Arm(f"fit{width}", (task,), {"fit": width})


QUESTIONS = {
    "aids": [
        with_aids(agent, chosen, AID_TASKS) for agent in AIDS for chosen in aid_sets(agent).values()
    ],
    "inputs": [
        Arm("tabular", ("rooms", "size"), METHODS["tabular"]),
        Arm("diayn:on", INPUT_TASKS, METHODS["diayn:on"]),
        Arm("classic", AID_TASKS, {"agent": {"name": "ppo", **CLASSIC}, "aids": False}),
    ],
    "widths": [
        kind(width, task)
        for task, widths in WIDTHS.items()
        for width in widths
        for kind in (narrowed, fitted)
    ],
    "methods": [Arm(key, (*TASKS,), METHODS[key], "quick") for key in COMPARED],
}
