"""How the neural agents read observations. None means a default that follows the environment."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces

from skillgeo.envs.simulator import Simulator
from skillgeo.envs.spaces import is_discrete, parts
from skillgeo.errors import UserError

MOST_WIDTH, MOST_DEPTH = 8192, 32
_LIMITS = {
    "leak": (0, 1),
    "width": (1, MOST_WIDTH),
    "depth": (1, MOST_DEPTH),
    "frequencies": (0, 4096),
    "stride": (1, 16),
    "table_limit": (0, 1 << 26),
}
_CHOICES = {
    "features": ("one_hot", "coordinates", "observation"),
    "fixed_statistics": ("none", "objective", "all"),
}
_FREQUENCIES = 128
_MOST_COORDINATES = 8  # a longer vector is not a position, and gets no sinusoids


def is_image(space: Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and len(space.shape) == 3 and space.dtype == np.uint8


@dataclass
class NetworkConfig:
    """The settings that every neural agent has."""

    width: int = 64
    depth: int = 2

    features: str | None = None  # "one_hot", "coordinates" or "observation"
    dimensions: list[Any] | None = None  # the only features, or Dict keys, that the objective sees
    # Who standardises by a random policy's statistics, not running ones: none, objective or all.
    fixed_statistics: str | None = None
    frequencies: int | None = None  # of the sinusoids that encode coordinates
    stride: int | None = None  # of the first convolution over an image
    leak: float = 0.01  # a convolution's slope below zero: with none, all its units can die
    image_norm: bool = True  # layer norm after a CNN: without it, pictures merge in saturated units

    numbered: bool = True  # in a finite world, store and evaluate each distinct observation once
    table_limit: int = 1 << 24  # the most observations times skills with a head for each skill

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise UserError(f"agent.{name} must be from {least} to {most:,}, not {value}.")
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value is not None and value not in choices:
                raise UserError(f"agent.{name} must be one of {', '.join(choices)}; not {value!r}.")

    def for_world(self, simulator: Simulator) -> Self:
        """These settings, with the defaults that depend on the environment filled in."""
        space, finite = simulator.observation_space, simulator.size is not None
        images = [part.shape or () for part in parts(space) if is_image(part)]
        boxes = [p for p in parts(space) if isinstance(p, spaces.Box) and not is_image(p)]
        reals = sum(map(spaces.flatdim, boxes))
        named = finite and is_discrete(space) and not images and self.dimensions is None
        features = self.features or ("one_hot" if named else "observation")
        placed = features == "observation" and finite and 0 < reals <= _MOST_COORDINATES
        usual = _FREQUENCIES if placed or features == "coordinates" else 0
        frequencies = usual if self.frequencies is None else self.frequencies
        # A small drift in a coordinate's scale would scramble its short waves.
        drifts = frequencies and not all(box.is_bounded() for box in boxes)
        longest = max((max(shape) for shape in images), default=0)
        return replace(
            self,
            features=features,
            frequencies=frequencies,
            fixed_statistics=self.fixed_statistics or ("all" if drifts else "none"),
            stride=self.stride or (4 if longest >= 32 else 2),
        )
