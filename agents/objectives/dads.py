"""DADS (Sharma et al., 2020): skills are paid for steps that only they would have taken."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from skillgeo.agents.objectives.base import Batch, Context, Objective
from skillgeo.agents.objectives.settings import count, skill_space
from skillgeo.agents.objectives.skills import Categorical
from skillgeo.errors import UserError

_CLIP = 50.0
_CHUNK = 1 << 18  # activations at a time: few enough to stay in the processor's cache


def log_ratio(log_likelihoods: Tensor) -> Tensor:
    """For (N, L) log-likelihoods, the log of the first over the mean of all.

    >>> log_ratio(torch.tensor([[0.4, 0.2, 0.1, 0.1]]).log()).exp()
    tensor([2.])
    """
    relative = (log_likelihoods - log_likelihoods[:, :1]).clamp(-_CLIP, _CLIP)
    return math.log(log_likelihoods.shape[1]) - relative.logsumexp(1)


class DADS(Objective):
    """The reward is log q(s' | s, z) less the log of its mean over z and other skills.

    q is a mixture of unit Gaussians over the standardised s' - s. One-hot observations have no
    meaningful differences, so there it is a softmax over s'.
    """

    def __init__(
        self,
        context: Context,
        skills: str | None = None,
        dimension: int = 2,
        alternatives: int = 16,
        components: int = 4,
        **settings: Any,
    ) -> None:
        super().__init__(context, **settings)
        if self.features.images:
            raise UserError("objective=dads cannot predict images. Use objective=metra.")
        count("batch_size", self.batch_size, least=2)
        self.skills = skill_space(skills, dimension, context, "cube")
        self.alternatives = count("alternatives", alternatives)
        self.components, size = count("components", components), self.features.size
        outputs = size if self.features.is_one_hot else self.components * (size + 1)
        self.trunk = self.encoder(self.width)
        self.modulation = nn.Linear(self.skills.size, 2 * self.width)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(self.width, outputs))
        self.standardise = nn.BatchNorm1d(size, eps=1e-8, affine=False)

    def reward(self, states: Tensor, next_states: Tensor, skills: Tensor) -> Tensor:
        rows = max(1, _CHUNK // ((self.alternatives + 1) * max(self.width, self.features.size)))
        hidden, targets = self.trunk(states), self._targets(states, next_states)
        chunks = zip(*(torch.split(part, rows) for part in (hidden, targets, skills)), strict=True)
        return torch.cat(
            [log_ratio(self._score(h, target, self._rivals(own))) for h, target, own in chunks]
        )

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        targets = self._targets(batch.states, batch.next_states)
        loss = -self._score(self.trunk(batch.states), targets, batch.skills[:, None]).mean()
        return loss, {"loss/dynamics": loss}

    def _rivals(self, skills: Tensor) -> Tensor:
        """(N, L, ...): each skill, then all the others if they are few, or else fresh ones."""
        size = self.skills.size
        if isinstance(self.skills, Categorical) and size <= self.alternatives + 1:
            return (skills[:, None] + torch.arange(size, device=skills.device)) % size
        fresh = self.skills.sample(len(skills) * self.alternatives).to(skills.device)
        return torch.cat([skills[:, None], torch.unflatten(fresh, 0, (len(skills), -1))], dim=1)

    def _targets(self, states: Tensor, next_states: Tensor) -> Tensor:
        if self.features.is_one_hot:
            return next_states.long()
        steps: Tensor = self.standardise(self.features(next_states) - self.features(states))
        return steps

    def _modulations(self, skills: Tensor) -> Tensor:
        layer = self.modulation
        if self.skills.discrete:  # a product with one-hot vectors would be most of the work
            offsets: Tensor = layer(layer.weight.new_zeros(self.skills.size))
            return nn.functional.embedding(skills, layer.weight.T + offsets)
        result: Tensor = layer(skills)
        return result

    def _score(self, hidden: Tensor, targets: Tensor, skills: Tensor) -> Tensor:
        """(N, L): log q of each target under each of its L skills, up to a constant."""
        gain, shift = self._modulations(skills).chunk(2, dim=2)
        outputs: Tensor = self.head(torch.addcmul(shift, hidden[:, None], 1 + gain))
        if self.features.is_one_hot:
            return outputs.log_softmax(2).take_along_dim(targets[:, None], dim=2)[:, :, 0]
        mixture = torch.unflatten(outputs, 2, (self.components, -1))
        squares = (mixture[..., 1:] - targets[:, None, None]).square().sum(3)
        return (mixture[..., 0].log_softmax(2) - squares / 2).logsumexp(2)
