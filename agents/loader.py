"""From settings to an agent. Any class loads by its `_target_`; the shipped ones have names too."""

import keyword
import re
from collections.abc import Mapping
from dataclasses import fields, make_dataclass
from typing import Any

from gymnasium import Space

from skillgeo.agents.base import Agent
from skillgeo.agents.config import AgentConfig, find_class, objective_names, objective_settings
from skillgeo.agents.sb3.learners.config import DQNConfig, PPOConfig, StockConfig
from skillgeo.agents.sb3.learners.sac_config import SACConfig
from skillgeo.agents.tabular.config import TabularConfig
from skillgeo.envs.simulator import Simulator
from skillgeo.errors import UserError

# These import no torch, so the settings of a run are checked before anything heavy loads.
CONFIGS: dict[str, Any] = {
    kind.name: kind for kind in (TabularConfig, PPOConfig, DQNConfig, SACConfig, StockConfig)
}
# The tabular agent's own forms of neural objectives, which count where those have a network.
TABULAR_FORMS = {"skillgeo.agents.objectives.diayn.DIAYN": "skillgeo.agents.tabular.diayn.Diayn"}
_STOCK_ALGORITHM = re.compile(r"(stable_baselines3|sb3_contrib)\.[A-Z][A-Za-z0-9]*")

Section = str | Mapping[str, Any]


def config_class(agent: Section) -> Any:
    """The dataclass of an agent's settings, given those or its name. Nothing is imported.

    An agent that is not shipped gets one with a field for each of its settings.
    """
    section = {"name": agent} if isinstance(agent, str) else agent
    name = section.get("name", AgentConfig.name if "_target_" in section else TabularConfig.name)
    if isinstance(name, str) and name in CONFIGS:
        return CONFIGS[name]
    if not section.get("_target_"):
        raise UserError(
            f"Unknown agent {name!r}. Choose from {', '.join(CONFIGS)}, or name a class of your "
            "own in agent._target_."
        )
    common = {field.name for field in fields(AgentConfig)}
    own = [key for key in section if key not in common]
    for key in map(str, own):
        if not key.isidentifier() or key[0] == "_" or keyword.iskeyword(key):
            raise UserError(f"agent.{key} is not a name that a setting can have.")
        if hasattr(AgentConfig, key):
            raise UserError(f"agent.{key} is a reserved name. Give that setting another.")
    return make_dataclass("OwnConfig", [(key, Any, None) for key in own], bases=(AgentConfig,))


def foreign_imports(agent: Mapping[str, Any], objective: Mapping[str, Any]) -> list[str]:
    """What building this agent would import, beyond our own classes and the stock algorithms."""
    shipped = {kind._target_ for kind in CONFIGS.values()}
    shipped |= {objective_settings(name)["_target_"] for name in objective_names()}
    named = {str(section["_target_"]) for section in (agent, objective) if "_target_" in section}
    if "algorithm" in agent and not _STOCK_ALGORITHM.fullmatch(str(agent["algorithm"])):
        named.add(str(agent["algorithm"]))
    return sorted(named - shipped)


def fitting_agents(
    observation_space: Space[Any], action_space: Space[Any], finite: bool = True
) -> list[str]:
    """The shipped agents for these spaces. `finite` is false if the world has no finite model."""
    spaces = (observation_space, action_space)
    return [name for name, kind in CONFIGS.items() if not _misfit(kind, *spaces, finite)]


def check_fit(
    config: AgentConfig,
    observation_space: Space[Any],
    action_space: Space[Any],
    finite: bool = True,
) -> None:
    if reason := _misfit(config, observation_space, action_space, finite):
        fitting = fitting_agents(observation_space, action_space, finite)
        others = ", ".join(f"agent={name}" for name in fitting if name != config.name)
        advice = f"These do: {others}." if others else "No agent does."
        raise UserError(
            f"agent={config.name} does not fit this environment: {reason.rstrip('.')}. {advice}"
        )


def _misfit(
    config: AgentConfig, observation_space: Space[Any], action_space: Space[Any], finite: bool
) -> str | None:
    reason = config.misfit(observation_space, action_space)
    return reason or (None if finite else config.misfit_without_model(observation_space))


def build_agent(
    name: str,
    simulator: Simulator,
    gamma: float,
    seed: int = 0,
    objective: Section = "diayn",
    device: str = "cpu",
    **settings: Any,
) -> Agent:
    """An untrained agent: a shipped one, or the class that the setting `_target_` names."""
    config = config_class({"name": name, **settings})(name=name, **settings)
    finite = simulator.size is not None
    check_fit(config, simulator.observation_space, simulator.action_space, finite)
    if isinstance(objective, str):
        objective = objective_settings(objective)
    if not config.uses_torch and objective.get("_target_") in TABULAR_FORMS:
        objective = {
            "name": objective.get("name"),
            "_target_": TABULAR_FORMS[objective["_target_"]],
        }
    kind = find_class("agent._target_", config._target_, Agent)
    try:
        agent: Agent = kind(simulator, config, objective, gamma, seed, device)
    except TypeError as error:
        raise UserError(f"agent={name} cannot be built: {error}") from error
    if not hasattr(agent, "config"):
        agent.config = config
    return agent
