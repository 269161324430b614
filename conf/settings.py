"""From plain dictionaries to checked configs, by one route for Hydra, Python and saved runs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields, is_dataclass
from difflib import get_close_matches
from pathlib import PurePath
from typing import Any, TypeVar, cast

import numpy as np
from omegaconf import OmegaConf
from omegaconf.errors import (
    ConfigAttributeError,
    ConfigKeyError,
    MissingMandatoryValue,
    OmegaConfBaseException,
)

from skillgeo.agents.config import objective_settings
from skillgeo.agents.loader import CONFIGS, config_class
from skillgeo.conf.schema import TrainConfig
from skillgeo.errors import UserError

Config = TypeVar("Config")


def parse(schema: type[Config], values: Mapping[str, Any]) -> Config:
    """Fill in defaults, convert types, and refuse unknown keys.

    >>> parse(TrainConfig, {"agent": "ppo", "steps": "1e4"}).steps
    10000.0
    """
    values = _literal(values)
    defaults = OmegaConf.structured(schema)
    if schema is TrainConfig:
        agent = as_section(values.get("agent"))
        defaults.agent = kind = config_class(agent)
        objective = as_section(values.get("objective"))
        if "_target_" not in objective:
            objective = objective_settings(objective.get("name", "diayn")) | objective
        values = {**values, "agent": _counted(kind, agent), "objective": objective}
    values = _counted(schema, values)
    with explained():
        return cast(Config, OmegaConf.to_object(OmegaConf.merge(defaults, values)))


def as_section(choice: Any) -> dict[str, Any]:
    """An agent or an objective as its settings, where it may be given by name alone."""
    if isinstance(choice, Mapping):
        return dict(choice)
    return {"name": choice} if choice else {}


def overlay(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`values` with `changes` applied, section by section."""
    result = dict(values)
    for key, change in changes.items():
        nested = isinstance(change, Mapping) and isinstance(values.get(key), Mapping)
        result[key] = overlay(values[key], change) if nested else change
    return result


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """
    >>> flatten({"agent": {"name": "ppo"}, "seed": 0})
    {'agent.name': 'ppo', 'seed': 0}
    """
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = f"{prefix}{key}"
        flat |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


@contextmanager
def explained() -> Iterator[None]:
    """Turn OmegaConf's errors into one line that names the setting."""
    try:
        yield
    except OmegaConfBaseException as error:
        raise UserError(describe(error)) from error


def describe(error: OmegaConfBaseException) -> str:
    if isinstance(error, MissingMandatoryValue):
        return f"Give {error.full_key}=..."
    if isinstance(error, ConfigKeyError | ConfigAttributeError):
        known = getattr(error.object_type, "__dataclass_fields__", {})
        close = get_close_matches(str(error.key), known, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        if error.object_type in CONFIGS.values():
            owners = [name for name, kind in CONFIGS.items() if hasattr(kind, str(error.key))]
            hint = f" Only these agents have it: {', '.join(owners)}." if owners else hint
            hint += " Where an experiment has a recipe, recipe= changes its learner." * bool(owners)
        if ".kwargs." in str(error.full_key):
            hint = f" Write ++{error.full_key}=... to add it."
        return f"Unknown setting {error.full_key!r}.{hint}"
    return f"{error.full_key or 'Bad setting'}: {str(error).splitlines()[0]}"


def _counted(schema: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` with 1e4 and the like as integers, where `schema` wants one.

    >>> parse(TrainConfig, {"model": {"samples": 1e4}}).model.samples
    10000
    """
    counted = dict(values)
    for field in fields(schema):
        value = values.get(field.name)
        if field.type in (int, int | None) and isinstance(value, float) and value.is_integer():
            counted[field.name] = int(value)
        elif is_dataclass(field.type) and isinstance(value, Mapping):
            counted[field.name] = _counted(field.type, value)
    return counted


def _literal(value: Any) -> Any:
    """Plain data in which `${...}` is text: a saved config must not read the environment."""
    if is_dataclass(value) and not isinstance(value, type):
        return _literal(asdict(value))
    if isinstance(value, Mapping):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_literal(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return _literal(value.tolist())
    if isinstance(value, str | PurePath):
        *before, last = str(value).split("${")
        # Backslashes just before an interpolation escape each other, so they are doubled.
        doubled = (part + "\\" * (len(part) - len(part.rstrip("\\"))) for part in before)
        return "\\${".join([*doubled, last])
    return value
