"""Which method a benchmark's settings describe, and what to call it."""

from dataclasses import asdict
from typing import Any

from skillgeo.agents.aids.switches import NAMES
from skillgeo.agents.config import objective_names, objective_settings
from skillgeo.agents.loader import CONFIGS
from skillgeo.conf.bench import BenchConfig
from skillgeo.conf.schema import TrainConfig
from skillgeo.conf.settings import as_section, flatten, parse


def sections(config: BenchConfig, with_aids: bool = True) -> dict[str, dict[str, Any]]:
    """The agent's and the objective's settings in full, as `train` takes them."""
    parsed = parse(TrainConfig, {"agent": config.agent or "ppo", "objective": config.objective})
    agent, objective = asdict(parsed.agent), as_section(parsed.objective)
    if with_aids and config.aids is not None:
        switches = [name for name in NAMES if name in agent and agent[name] is None]
        agent |= {
            name: float(config.aids) if name == "novelty" else config.aids for name in switches
        }
    return {"agent": agent, "objective": objective}


def method_name(config: BenchConfig) -> str:
    """The names of the agent and the objective, and every setting that is not its default.

    >>> method_name(BenchConfig(agent={"name": "dqn", "width": 32}, objective="metra", aids=True))
    'dqn metra aids=true agent.width=32'
    """
    given = sections(config, with_aids=False)
    agent, objective = given["agent"]["name"], given["objective"].get("name", "custom")
    defaults = {
        "agent": asdict(CONFIGS[agent]()) if agent in CONFIGS else given["agent"],
        "objective": objective_settings(objective)
        if objective in objective_names()
        else given["objective"],
    }
    usual = flatten(defaults)
    changed = {key: value for key, value in flatten(given).items() if usual.get(key) != value}
    aids = {} if config.aids is None else {"aids": str(config.aids).lower()}
    return " ".join([agent, objective, *(f"{k}={v}" for k, v in (aids | changed).items())])
