"""The settings under which a run saved by an earlier version goes on as it was."""

from collections.abc import Mapping
from typing import Any

from skillgeo.agents.loader import CONFIGS, TABULAR_FORMS

_COUNTED_PAIRS = 1 << 19
_NETWORKS_OF_FORMAT_1 = {
    "frequencies": 0,
    "stride": 2,
    "leak": 0.0,
    "numbered": False,
    "table_limit": _COUNTED_PAIRS,
}


def upgraded(config: Mapping[str, Any], record: Mapping[str, Any]) -> dict[str, Any]:
    """A saved config, given its run.json."""
    agent, objective = config.get("agent"), config.get("objective")
    if not (isinstance(agent, Mapping) and isinstance(objective, Mapping)):
        return dict(config)
    if str(agent.get("name")) not in CONFIGS:
        return dict(config)
    if "_target_" not in agent:
        agent = _from_format_1(agent, objective, record)
    if CONFIGS[agent["name"]].uses_torch:
        agent = {"image_norm": False, **agent}
    return {**config, "agent": agent}


def _from_format_1(
    agent: Mapping[str, Any], objective: Mapping[str, Any], record: Mapping[str, Any]
) -> dict[str, Any]:
    """0.2.0 left the aids on where it did not use them."""
    aided = str(objective.get("_target_")) in TABULAR_FORMS
    unused: dict[str, Any] = {} if aided else {"learn_prior": False, "recycle": False}
    if not CONFIGS[agent["name"]].uses_torch:
        return {**agent, **unused, "far_states": aided, "exploration": 0.0}

    pairs = _observations(agent, record) * _number(agent.get("num_skills"))
    counted = aided and 0 < pairs <= _COUNTED_PAIRS
    if not counted:
        unused |= {"recycle": False, "novelty": 0.0}
        if agent.get("gae_lambda", 0) is None:
            unused["gae_lambda"] = 0.8
    return {**_NETWORKS_OF_FORMAT_1, **agent, **unused, "far_states": counted}


def _observations(agent: Mapping[str, Any], record: Mapping[str, Any]) -> int:
    """How many the agent numbered, or 0."""
    if record["observation_space"].get("type") == "Discrete":
        return _number(record["observation_space"].get("n"))
    return _number(record["simulator"].get("size")) + 1 if agent.get("features") == "one_hot" else 0


def _number(value: Any) -> int:
    return value if isinstance(value, int) else 0  # parsing refuses any other afterwards
