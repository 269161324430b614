"""Saving Gymnasium spaces, and handling batches of their elements.

A batch is what a vector environment returns: an array with one row per element, or a dictionary
or tuple of such batches.
"""

import hashlib
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from skillgeo.arrays import Array, BoolArray, IntArray
from skillgeo.errors import UserError

_ARRAY_SPACES = (spaces.Discrete, spaces.Box, spaces.MultiDiscrete, spaces.MultiBinary)
MAX_ACTIONS = 4096  # combinations of a MultiDiscrete or MultiBinary space
SHORTENED = ", ...)"  # how `describe` ends when it leaves numbers out
_MAX_ENTRIES = 100_000_000  # of a saved Box
_DIGESTED_BYTES = 1024  # a larger element is known by its digest


def parts(space: Space[Any]) -> list[Space[Any]]:
    """The array-valued spaces that `space` is made of, in order."""
    if isinstance(space, spaces.Dict):
        return [part for child in space.values() for part in parts(child)]
    if isinstance(space, spaces.Tuple):
        return [part for child in space for part in parts(child)]
    if not isinstance(space, _ARRAY_SPACES):
        raise UserError(
            f"{type(space).__name__} spaces are not supported. Add a wrapper (env.wrappers) that "
            "gives Discrete, MultiDiscrete, MultiBinary or Box spaces, or a Dict or Tuple of them."
        )
    return [space]


def split(space: Space[Any], value: Any) -> list[Any]:
    """The pieces of an element, or of a batch, that belong to each of `parts(space)`."""
    if isinstance(space, spaces.Dict):
        return [piece for name, child in space.items() for piece in split(child, value[name])]
    if isinstance(space, spaces.Tuple):
        pairs = zip(space, value, strict=True)
        return [piece for child, item in pairs for piece in split(child, item)]
    return [value]


def join(space: Space[Any], pieces: Iterator[Any]) -> Any:
    """The inverse of `split`."""
    if isinstance(space, spaces.Dict):
        return {name: join(child, pieces) for name, child in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(join(child, pieces) for child in space)
    return next(pieces)


def is_batch(space: Space[Any], value: Any) -> bool:
    """Whether `value` is a batch of elements of `space`, rather than one."""
    return np.ndim(split(space, value)[0]) > len(parts(space)[0].shape or ())


def take(batch: Any, rows: Any) -> Any:
    """Index a batch as if it were one array.

    >>> take({"cell": np.array([4, 5, 6])}, [2, 0])
    {'cell': array([6, 4])}
    """
    if isinstance(batch, dict):
        return {name: take(child, rows) for name, child in batch.items()}
    if isinstance(batch, tuple):
        return tuple(take(child, rows) for child in batch)
    return batch[rows]


def choose_rows(mask: BoolArray, chosen: Any, other: Any) -> Any:
    """A batch of observations with the rows of `chosen` where `mask`, and of `other` elsewhere."""
    if isinstance(other, dict):
        return {key: choose_rows(mask, chosen[key], other[key]) for key in other}
    if isinstance(other, tuple):
        return tuple(choose_rows(mask, *parts) for parts in zip(chosen, other, strict=True))
    return np.where(mask.reshape(-1, *[1] * (np.ndim(other) - 1)), chosen, other)


def stack(space: Space[Any], elements: Sequence[Any]) -> Any:
    """Copy elements of `space` into a batch."""
    if isinstance(space, spaces.Dict):
        return {name: stack(child, [e[name] for e in elements]) for name, child in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(stack(child, [e[i] for e in elements]) for i, child in enumerate(space))
    return np.array(elements, dtype=space.dtype).reshape(len(elements), *(space.shape or ()))


def gather(space: Space[Any], elements: Iterable[Any], count: int) -> Any:
    """A batch of `count` checked elements. Each is copied as it comes, and need not be kept."""
    batch = [np.empty((count, *(part.shape or ())), part.dtype) for part in parts(space)]
    for row, element in enumerate(elements):
        if type(element) is not int or not isinstance(space, spaces.Discrete):
            check_element(space, element)
        for rows, piece in zip(batch, split(space, element), strict=True):
            rows[row] = np.reshape(piece, rows.shape[1:]) if rows.ndim > 1 else piece
    return join(space, iter(batch))


def unstack(space: Space[Any], batch: Any) -> list[Any]:
    """The elements of a batch, as a single environment takes them."""
    if isinstance(space, spaces.Discrete):
        return list(np.asarray(batch).tolist())
    if isinstance(space, _ARRAY_SPACES):
        return list(batch)
    return [take(batch, row) for row in range(len(split(space, batch)[0]))]


def flatten(space: Space[Any], batch: Any) -> Array:
    """(N, F) float32: what `gymnasium.spaces.flatten` gives for each element of a batch."""
    columns = []
    for part, piece in zip(parts(space), split(space, batch), strict=True):
        values = np.asarray(piece).reshape(len(piece), -1)
        if isinstance(part, spaces.Discrete | spaces.MultiDiscrete):
            first, sizes = ranges(part)
            columns += [values[:, [i]] - first[i] == np.arange(n) for i, n in enumerate(sizes)]
        else:
            columns.append(values)
    return np.concatenate(columns, axis=1, dtype=np.float32)


def select(
    space: Space[Any], dimensions: Sequence[int | str], setting: str = "agent.dimensions"
) -> list[int]:
    """The columns of `flatten` that `dimensions` names: indices, or keys of a Dict (`outer.inner`).

    >>> select(spaces.Dict(a=spaces.Discrete(3), b=spaces.Box(0, 1, (2,))), ["b", 0])
    [3, 4, 0]
    """
    size, named = spaces.flatdim(space), dict(_named_columns(space))
    columns: list[int] = []
    for item in dimensions:
        if isinstance(item, str) and item in named:
            columns += named[item]
        elif type(item) is int and 0 <= item < size:
            columns.append(item)
        else:
            keys = f", or keys among {', '.join(named)}" if named else ""
            raise UserError(
                f"{setting} must list features from 0 to {size - 1}{keys}, not {item!r}."
            )
    if not columns:
        raise UserError(f"{setting} must list at least one feature.")
    return columns


def _named_columns(
    space: Space[Any], prefix: str = "", start: int = 0
) -> Iterator[tuple[str, range]]:
    if isinstance(space, spaces.Dict):
        for name, child in space.items():
            yield f"{prefix}{name}", range(start, start + spaces.flatdim(child))
            yield from _named_columns(child, f"{prefix}{name}.", start)
            start += spaces.flatdim(child)


def action_list(space: Space[Any]) -> Array | None:
    """(A, ...): every action of `space`, in the order of a model's columns.

    It is None unless the space is Discrete, or is MultiDiscrete or MultiBinary with at most
    `MAX_ACTIONS` combinations.

    >>> action_list(spaces.MultiDiscrete([2, 2], start=[0, -1])).tolist()
    [[0, -1], [0, 0], [1, -1], [1, 0]]
    """
    if isinstance(space, spaces.Discrete):
        return np.arange(int(space.start), int(space.start + space.n))
    if not isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        return None
    first, sizes = ranges(space)
    if math.prod(sizes) > MAX_ACTIONS:
        return None
    combinations = np.indices(sizes).reshape(len(sizes), -1).T + first
    return np.ascontiguousarray(combinations.reshape(-1, *space.shape), dtype=space.dtype)


def action_columns(space: Space[Any], actions: Any) -> IntArray:
    """(N,): where each of a batch of actions stands in `action_list(space)`.

    >>> action_columns(spaces.MultiBinary(2), [[1, 0], [0, 1]])
    array([2, 1])
    """
    first, sizes = ranges(space)
    digits = np.asarray(actions, dtype=np.int64).reshape(-1, len(sizes)) - first
    if ((digits < 0) | (digits >= sizes)).any():
        raise UserError(f"An action lies outside {space}.")
    return np.asarray(np.ravel_multi_index(tuple(digits.T), sizes), dtype=np.int64)


def ranges(space: Any) -> tuple[IntArray, list[int]]:
    """The first value and the number of values of each entry, in a space that is no Box."""
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(1, np.int64), [2] * math.prod(space.shape)
    sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return np.ravel(space.start).astype(np.int64), np.ravel(sizes).tolist()


def numbers(space: Space[Any], element: Any) -> Array:
    """Every number in one element of `space`, in order."""
    if isinstance(space, _ARRAY_SPACES):
        return np.ravel(element)
    return np.concatenate([np.ravel(piece) for piece in split(space, element)])


def is_discrete(space: Space[Any]) -> bool:
    """Whether every part of `space` holds whole numbers."""
    return all(np.dtype(part.dtype).kind in "iub" for part in parts(space))


def num_bytes(space: Space[Any]) -> int:
    """The size of one element of `space` in a batch."""
    return sum(math.prod(part.shape or ()) * np.dtype(part.dtype).itemsize for part in parts(space))


def key_function(space: Space[Any]) -> Callable[[Any], Hashable]:
    """A function that gives equal keys to equal elements of `space`, and only to them."""
    if isinstance(space, spaces.Discrete):
        return int
    if isinstance(space, _ARRAY_SPACES):
        dtype = space.dtype
        whole = is_discrete(space)

        def content(element: Any) -> bytes:
            values = np.asarray(element, dtype)
            return (values if whole else values + 0).tobytes()  # -0.0 + 0 is 0.0

        if num_bytes(space) <= _DIGESTED_BYTES:
            return content
        return lambda element: hashlib.sha256(content(element)).digest()
    keys = [key_function(part) for part in parts(space)]
    return lambda element: tuple(
        [key(piece) for key, piece in zip(keys, split(space, element), strict=True)]
    )


def check_element(space: Space[Any], element: Any) -> None:
    """Raise `UserError` unless an observation has the form of `space` and survives its dtype.

    Floats may be rounded to the space's precision, and a Box's bounds are not enforced.
    """
    if type(element) is np.ndarray and (element.dtype, element.shape) == (space.dtype, space.shape):
        return
    try:
        pieces = [np.asarray(piece) for piece in split(space, element)]
    except (LookupError, TypeError, ValueError) as error:
        raise UserError(f"The observation {element!r:.80} does not fit {space}.") from error
    for part, piece in zip(parts(space), pieces, strict=True):
        dtype, shape = np.dtype(part.dtype), part.shape or ()
        if piece.dtype.kind not in "biuf":
            raise UserError(f"The observation {element!r:.80} does not fit {space}.")
        if piece.shape != shape and (piece.size != math.prod(shape) or not shape):
            raise UserError(f"An observation has shape {piece.shape}, which does not fit {part}.")
        if piece.dtype == dtype or piece.dtype.kind == dtype.kind == "f":
            continue
        with np.errstate(invalid="ignore", over="ignore"):
            changed = piece.astype(dtype) != piece
        if changed.any():
            raise UserError(
                f"An observation holds the {piece.dtype} {piece[changed][0]!s}, which its space "
                f"{part} would change, as its dtype is {dtype}. Declare the dtype that is returned."
            )


def describe(space: Space[Any], element: Any) -> str:
    """A short text for an element of `space`."""
    if type(element) is int:
        return str(element)
    values = numbers(space, element)
    shown = [f"{n:.6g}" if isinstance(n, float) else str(n) for n in values[:8].tolist()]
    if len(values) == 1:
        return shown[0]
    return f"({', '.join(shown)}{SHORTENED if len(values) > 8 else ')'}"


def space_to_json(space: Space[Any]) -> dict[str, Any]:
    """Describe `space` in strict JSON.

    >>> space_from_json(space_to_json(spaces.Discrete(3, start=-1)))
    Discrete(3, start=-1)
    """
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "spaces": [[k, space_to_json(v)] for k, v in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "spaces": [space_to_json(child) for child in space]}
    if isinstance(space, spaces.Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
    if isinstance(space, spaces.MultiDiscrete):
        sizes = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
        return {"type": "MultiDiscrete", "dtype": str(space.dtype), **sizes}
    (box,) = parts(space)
    assert isinstance(box, spaces.Box)
    bounds = {"low": _bound_to_json(box.low), "high": _bound_to_json(box.high)}
    return {"type": "Box", "dtype": str(box.dtype), "shape": list(box.shape), **bounds}


def space_from_json(data: dict[str, Any]) -> Space[Any]:
    """The inverse of `space_to_json`."""
    match data["type"]:
        case "Dict":
            return spaces.Dict([(name, space_from_json(child)) for name, child in data["spaces"]])
        case "Tuple":
            return spaces.Tuple([space_from_json(child) for child in data["spaces"]])
        case "Discrete":
            return spaces.Discrete(data["n"], start=data["start"])
        case "MultiBinary":
            return spaces.MultiBinary(data["n"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(data["nvec"], dtype=data["dtype"], start=data["start"])
        case "Box":
            shape, dtype = tuple(data["shape"]), np.dtype(data["dtype"])
            if math.prod(shape) > _MAX_ENTRIES:
                raise UserError(f"A saved space has shape {shape}, which is too large.")
            low, high = (np.resize(np.array(data[end], dtype), shape) for end in ("low", "high"))
            return spaces.Box(low, high, shape, dtype.type)
    raise UserError(f"Unknown kind of space in a saved run: {data['type']!r}.")


def _bound_to_json(bound: Array) -> list[Any]:
    values = bound.ravel()
    if (values == values[:1]).all():  # an image has one bound for all its pixels
        values = values[:1]
    return [str(value) if value in (-np.inf, np.inf) else value for value in values.tolist()]
