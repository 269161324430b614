"""The settings that every agent has, and how settings name objectives and classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, ClassVar, Self

from gymnasium import Space
from omegaconf import OmegaConf

from skillgeo.envs.lookup import resolve_named
from skillgeo.envs.simulator import Simulator
from skillgeo.errors import UserError

MOST_SKILLS = 4096
_FEW_STARTS = 16


@dataclass
class AgentConfig:
    """None means a default that is sized to the environment."""

    name: str = "custom"
    _target_: str = ""  # the agent's class
    num_skills: int | None = None  # for skill vectors, the size of the analysed sample
    horizon: int | None = None  # the steps in an episode

    uses_torch: ClassVar[bool] = True

    @staticmethod
    def misfit(observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        """Why this agent cannot be used with these spaces, if it cannot."""
        return None

    @staticmethod
    def misfit_without_model(observation_space: Space[Any]) -> str | None:
        """The same, for a world that is not known to have few states."""
        return None

    def for_budget(self, simulator: Simulator, steps: float) -> Self:
        """These settings, with any default that follows a given step budget filled in."""
        return self

    def check_limits(self, limits: Mapping[str, tuple[float, float]]) -> None:
        """Refuse a setting outside its (least, most)."""
        for name, (least, most) in limits.items():
            value = getattr(self, name, None)
            if value is not None and not least <= value <= most:
                raise UserError(f"agent.{name} must be from {least} to {most:,}, not {value}.")


def has_many_starts(simulator: Simulator) -> bool:
    """Then a skill must be learned and measured from each, and fewer skills do better."""
    return (simulator.starts or 0) > _FEW_STARTS


def objective_names() -> list[str]:
    entries = (files("skillgeo.conf") / "objective").iterdir()
    return sorted(e.name.removesuffix(".yaml") for e in entries if e.name.endswith(".yaml"))


def objective_settings(name: str) -> dict[str, Any]:
    """The default settings of a shipped objective."""
    if name not in objective_names():
        raise UserError(f"Unknown objective {name!r}. Choose from {', '.join(objective_names())}.")
    text = (files("skillgeo.conf") / "objective" / f"{name}.yaml").read_text(encoding="utf-8")
    settings: Any = OmegaConf.to_container(OmegaConf.create(text))
    return dict(settings)


def find_class(setting: str, target: Any, base: type) -> Any:
    """The subclass of `base` that `target` is, or names as module.Class."""
    try:
        kind = resolve_named(target) if isinstance(target, str) else target
    except UserError as error:
        raise UserError(f"{setting}={target} cannot be imported: {error}") from error
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise UserError(
            f"{setting}={target} is not a subclass of {base.__module__}.{base.__name__}."
        )
    return kind
