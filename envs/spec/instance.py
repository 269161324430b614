"""From an environment that `gymnasium.make` returned, back to the settings that build it."""

import dis
import inspect
import sys
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import HumanRendering, OrderEnforcing, RenderCollection, TimeLimit

from skillgeo.envs import lookup, wrappers
from skillgeo.envs.simulator import Env
from skillgeo.errors import UserError

_DISPLAYS = (HumanRendering, RenderCollection)


def settings_of(env: Env) -> dict[str, Any]:
    """The `id`, `kwargs` and `wrappers` of `env`."""
    made = env.unwrapped.spec if isinstance(env, gymnasium.Env) else None
    if made is None or made.id not in gymnasium.registry:
        raise UserError(
            f"This {type(env).__name__} is not one environment from gymnasium.make, so no copies "
            "of it can be built. Register its class with gymnasium.register, and pass the id."
        )
    entry = gymnasium.registry[made.id]
    given = {
        name: value
        for name, value in made.kwargs.items()
        if name != "render_mode" and not (name in entry.kwargs and _same(value, entry.kwargs[name]))
    }
    world: Any = env.unwrapped
    if made.kwargs.get("map_name", "") is None and hasattr(world, "desc"):  # a random lake
        given["desc"] = [b"".join(row).decode() for row in world.desc.tolist()]
    kwargs = {name: _plain(value, f"{made.id}'s argument {name}") for name, value in given.items()}

    with gymnasium.make(entry, **given) as fresh, gymnasium.make(entry, **given) as other:
        _check_unchanged(env, fresh.unwrapped, other.unwrapped)
        registered = len(wrappers.layers(fresh)) - 1
    added: list[Any] = []
    limit = None
    for layer in reversed(wrappers.chain(env)[:-1]):
        if type(layer) is TimeLimit and not added:
            limit = min(vars(layer)["_max_episode_steps"], limit or sys.maxsize)
        elif type(layer) in (*wrappers.WATCHERS, *_DISPLAYS):
            continue
        elif registered:
            registered -= 1
        else:
            added.append(_wrapper_entry(layer))
    if limit != entry.max_episode_steps:
        kwargs["max_episode_steps"] = limit or -1
    return {"id": _importable_id(entry), "kwargs": kwargs, "wrappers": added}


def _importable_id(entry: Any) -> str:
    """The id, with the module whose import registers it. That is taken to be the class's own."""
    point = entry.entry_point
    module = point.partition(":")[0] if isinstance(point, str) else getattr(point, "__module__", "")
    known = module.partition(".")[0] in (*lookup.PACKAGES, "__main__", "functools", "")
    return str(entry.id if known else f"{module}:{entry.id}")


def _wrapper_entry(layer: Any) -> dict[str, Any]:
    kind = type(layer)
    path = f"{kind.__module__}.{kind.__name__}"
    if getattr(gymnasium.wrappers, kind.__name__, None) is kind:
        path = f"gymnasium.wrappers.{kind.__name__}"
    if getattr(sys.modules.get(kind.__module__), kind.__name__, None) is not kind:
        raise UserError(f"The wrapper {kind.__name__} must be defined at the top of a module.")
    names = list(inspect.signature(kind.__init__).parameters)[2:]
    saved = {k: v for k, v in vars(layer).get("_saved_kwargs", {}).items() if k != "env"}
    if "_saved_kwargs" not in vars(layer) or not saved.keys() <= set(names):
        saved = _arguments_from_attributes(layer, names)
    kwargs = {k: _plain(value, f"{kind.__name__}'s argument {k}") for k, value in saved.items()}
    return {"name": path, "kwargs": kwargs}


def _arguments_from_attributes(layer: Any, names: list[str]) -> dict[str, Any]:
    """Most wrappers keep each argument under its own name. A twin must then come out alike."""
    held = {name.lstrip("_"): value for name, value in vars(layer).items()}
    if set(names) <= held.keys():
        guess = {name: held[name] for name in names}
        twin = {name.lstrip("_"): v for name, v in vars(type(layer)(layer.env, **guess)).items()}
        if all(_same(twin[name], guess[name]) for name in names):
            return guess
    raise UserError(
        f"The wrapper {type(layer).__name__} does not record its arguments, so no copy of it can "
        "be built. Have it inherit gymnasium.utils.RecordConstructorArgs, or pass "
        "env={'id': ..., 'wrappers': [{'name': ..., 'kwargs': ...}]}."
    )


def _check_unchanged(env: Env, fresh: Env, other: Env) -> None:
    """Refuse attributes that were set after `make`, since copies would lack them.

    Once an episode has run, an attribute counts only if the class's own code never assigns it
    outside its constructor.
    """
    used = all(
        layer.has_reset for layer in wrappers.chain(env) if isinstance(layer, OrderEnforcing)
    )
    ours, theirs = vars(env.unwrapped), vars(fresh)
    # `extract_mdp` plays beneath the wrappers, and leaves a generator behind.
    used |= ours.get("_np_random") is not None and theirs.get("_np_random") is None
    changed: list[str] = [name for name in ("step", "reset") if name in ours and name not in theirs]
    for name, value in theirs.items():
        plain = isinstance(value, int | float | str | tuple) or not used
        settled = plain and _same(value, vars(other).get(name)) and not name.startswith("_")
        if settled and name not in ("render_mode", "spec") and not _same(value, ours.get(name)):
            changed += [] if used and _is_assigned_later(type(fresh), name) else [name]
    if changed:
        raise UserError(
            f"The attribute {changed[0]} of this {type(fresh).__name__} was changed after "
            "gymnasium.make, and copies of it would not be. Pass the value to its constructor."
        )


def _is_assigned_later(kind: type, name: str) -> bool:
    methods = [
        method
        for base in kind.__mro__
        for title, method in vars(base).items()
        if title != "__init__" and inspect.isfunction(method)
    ]
    return any(
        (step.opname, step.argval) == ("STORE_ATTR", name)
        for method in methods
        for step in dis.get_instructions(inspect.unwrap(method))
    )


def _same(first: Any, second: Any) -> bool:
    try:
        np.testing.assert_equal(first, second)
    except (AssertionError, TypeError, ValueError):
        return False
    return True


def _plain(value: Any, what: str) -> Any:
    """`value` as YAML can hold it. `lookup.restored` brings tuples and arrays back."""
    if isinstance(value, np.generic | PurePath):
        return value.item() if isinstance(value, np.generic) else str(value)
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        return {lookup.ARRAY: value.tolist(), "dtype": str(value.dtype)}
    if type(value) in (list, tuple):
        items = [_plain(item, what) for item in value]
        return {lookup.TUPLE: items} if isinstance(value, tuple) else items
    if isinstance(value, Mapping) and all(type(key) in (str, int) for key in value):
        return {key: _plain(item, what) for key, item in value.items()}
    raise UserError(
        f"{what} is a {type(value).__name__}, which a run's settings cannot hold. Register a class "
        "or function that builds the whole environment, and pass its id."
    )
