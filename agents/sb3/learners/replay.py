"""What SAC learns from: stretches of several steps, some of them under another skill."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parametrize

from skillgeo.agents.objectives.displacement import Displacement
from skillgeo.agents.objectives.skills import Categorical, SkillSpace
from skillgeo.agents.sb3.experience import Experience, Steps
from skillgeo.arrays import Array, IntArray

_CACHED = 256  # moves at a time: few enough to stay in the processor's cache


@dataclass(frozen=True)
class Stretches:
    """The target of a critic is `gains + discounts * its output at next_rows`."""

    rows: Tensor
    actions: Tensor
    next_rows: Tensor
    discounts: Tensor  # (N, 1); 0 after termination
    gains: Tensor  # (N, 1) discounted rewards, or (N, D) moves
    directions: Tensor  # of the same shape: their product with the gains is the reward
    lengths: Tensor  # (N,)


def nearby_skills(space: SkillSpace, columns: Array) -> Array:
    """Any discrete skill; or a vector of the same length, turned toward a fresh one."""
    fresh = space.to_columns(space.sample(len(columns)).numpy())
    if isinstance(space, Categorical):
        return fresh
    turned = columns + fresh
    old, new = (np.linalg.norm(vectors, axis=1, keepdims=True) for vectors in (columns, turned))
    return np.asarray(np.where(new > 0, turned * old / np.maximum(new, 1e-12), columns))


def follow(experience: Experience, first: IntArray, copies: int, most: int) -> IntArray:
    """(most, N): the rows of the steps from `first` on. Where they end, the last repeats."""
    ring, rows = experience.ring, [first]
    for _ in range(most - 1):
        now = rows[-1]
        newest = (experience.added - 1 - now) % experience.capacity < copies
        ends = newest | ring.terminated[now] | ring.truncated[now]
        rows.append(np.where(ends, now, (now + copies) % experience.capacity))
    return np.array(rows)


@dataclass(frozen=True)
class Replay:
    """Draws stretches from `experience`, and rewards them as of now."""

    experience: Experience
    copies: int
    rewards: Callable[[Steps], Tensor]
    skills: SkillSpace
    displacement: Displacement | None  # the objective, if its rewards are moves in a direction
    successor_features: bool
    gamma: float
    length: int
    relabel: float
    device: torch.device

    @torch.no_grad()
    @parametrize.cached()  # LSD's weights cost more to normalise than to apply
    def sample(self, count: int) -> Stretches:
        ring = self.experience.ring
        first = torch.randint(len(self.experience), (count,)).numpy()
        rows = follow(self.experience, first, self.copies, self.length)
        lengths = 1 + (rows[1:] != rows[:-1]).sum(0)
        start = ring.take(first)
        if len(relabelled := np.flatnonzero(torch.rand(count).numpy() < self.relabel)):
            start.skills[relabelled] = nearby_skills(self.skills, start.skills[relabelled])
        ends = ring.next_states[rows[-1]]

        if self.displacement is None:
            gains = self._tensor(np.zeros((count, 1)))
            for time, now in enumerate(rows):
                paid = self.rewards(replace(ring.take(now), skills=start.skills))
                gains[:, 0] += paid * self._tensor(self.gamma**time * (time < lengths))
            directions = torch.ones_like(gains)
        else:
            # Moves add up, so the ends of a stretch are enough. Each step gets the mean discount.
            mean_discount = (1 - self.gamma**lengths) / ((1 - self.gamma) * lengths)
            parts = torch.split(self._tensor(np.stack([start.states, ends])), _CACHED, dim=1)
            gains = torch.cat([self.displacement.moves(*part) for part in parts])
            gains *= self._tensor(mean_discount[:, None])
            skills = self.skills.from_columns(self._tensor(start.skills))
            directions = self.displacement.directions(skills)
            if not self.successor_features:
                gains = (gains * directions).sum(1, keepdim=True)
                directions = torch.ones_like(gains)
        return Stretches(
            rows=self._tensor(np.hstack([start.states, start.skills])),
            actions=self._tensor(start.actions),
            next_rows=self._tensor(np.hstack([ends, start.skills])),
            discounts=self._tensor((self.gamma**lengths * ~ring.terminated[rows[-1]])[:, None]),
            gains=gains,
            directions=directions,
            lengths=self._tensor(lengths),
        )

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)
