"""Names for the array types that cross module boundaries, and helpers that several layers need."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
BoolArray: TypeAlias = NDArray[np.bool_]
FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.int64]

# Nested dictionaries (string keys) and lists whose leaves are NumPy arrays or JSON scalars.
StateDict: TypeAlias = dict[str, Any]


def draw_columns(chances: FloatArray, rng: np.random.Generator) -> IntArray:
    """A column for each row of probabilities."""
    passed = chances.cumsum(axis=1)[:, :-1] <= rng.random((len(chances), 1))
    return np.asarray(passed.sum(axis=1))


def in_use(weights: FloatArray) -> IntArray:
    """The skills that have any weight, the heaviest first."""
    return np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
