"""The actor and the critics of SAC."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from gymnasium import Space, spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from skillgeo.agents.networks.encoders import Product, adam
from skillgeo.agents.networks.features import Features
from skillgeo.agents.networks.soap import Soap
from skillgeo.agents.objectives.skills import SkillSpace
from skillgeo.agents.sb3.learners.policies import OneMode
from skillgeo.agents.sb3.learners.sac_config import SACConfig

_LOG_STD = (-20.0, 2.0)


class _Output(nn.Linear):
    """A last layer. It stays in float32, since actions differ in value by less than 1%."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


def _hidden(sizes: list[int], layer_norm: bool = False) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for inputs, size in pairwise(sizes):
        layers += [nn.Linear(inputs, size), *[nn.LayerNorm(size)] * layer_norm, nn.ReLU(True)]
    return layers


class _Multiplied(nn.Module):
    """A first hidden layer, with the skill multiplied in."""

    layers = 1

    def __init__(self, features: Features, skills: SkillSpace, width: int, norm: bool) -> None:
        super().__init__()
        self.size = width
        self.layer = Product(features, skills, width, width, depth=0)
        self.norm = nn.LayerNorm(width) if norm else nn.Identity()

    def forward(self, rows: Tensor) -> Tensor:
        return torch.relu(self.norm(self.layer(rows)))


class _Appended(nn.Module):
    """The features, then the skill."""

    layers = 0

    def __init__(self, features: Features, skills: SkillSpace, *_: Any) -> None:
        super().__init__()
        self.features, self.skills, self.size = features, skills, features.size + skills.size

    def forward(self, rows: Tensor) -> Tensor:
        split = -self.skills.columns
        skills = self.skills.vectors(self.skills.from_columns(rows[:, split:]))
        return torch.cat([self.features(rows[:, :split]), skills], dim=1)


class SquashedActor(nn.Module):
    """A diagonal Gaussian, squashed into [-1, 1]."""

    def __init__(self, first: _Multiplied | _Appended, actions: int, config: SACConfig) -> None:
        super().__init__()
        sizes = [first.size, *[config.width] * (config.depth - first.layers)]
        self.features_extractor, self.latent_pi = first, nn.Sequential(*_hidden(sizes))
        self.mu, self.log_std = _Output(sizes[-1], actions), _Output(sizes[-1], actions)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Sampled (N, A) actions, and their (N,) log-densities."""
        hidden = self.latent_pi(self.features_extractor(rows)).float()
        log_std = self.log_std(hidden).clamp(*_LOG_STD)
        noise = torch.randn_like(log_std)
        actions = torch.addcmul(self.mu(hidden), log_std.exp(), noise).tanh()
        surprise = (noise.square() + math.log(2 * math.pi)) / 2 + log_std
        return actions, -(surprise + (1 + 1e-6 - actions.square()).log()).sum(1)

    def mode(self, rows: Tensor) -> Tensor:
        return torch.tanh(self.mu(self.latent_pi(self.features_extractor(rows))))


class Critics(nn.Module):
    """Networks that share whatever comes before the action."""

    def __init__(
        self, first: _Multiplied | _Appended, actions: int, outputs: int, config: SACConfig
    ) -> None:
        super().__init__()
        self.features_extractor = first
        sizes = [first.size + actions, *[config.width] * config.depth]
        self.outputs, columns = outputs, outputs + config.weigh_errors
        self.heads = [
            nn.Sequential(*_hidden(sizes, config.layer_norm), _Output(config.width, columns))
            for _ in range(config.critics)
        ]
        for index, head in enumerate(self.heads):
            self.add_module(f"qf{index}", head)

    def forward(self, rows: Tensor, actions: Tensor) -> Tensor:
        """(critics, N, outputs)."""
        return self.with_noise(rows, actions)[0]

    def with_noise(self, rows: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, and (critics, N, 1) log-variances of their targets if those are learned."""
        hidden = self.features_extractor(rows)
        inputs = torch.cat([hidden, actions.to(hidden.dtype)], dim=1)
        columns = torch.stack([head(inputs) for head in self.heads])
        return columns[..., : self.outputs], columns[..., self.outputs :]


class SoftActorCritic(OneMode, BasePolicy):
    """SAC's policy. A critic has one output for a value, or several for successor features."""

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        lr_schedule: Schedule,
        features: Features,
        skills: SkillSpace,
        config: SACConfig,
        use_sde: bool = False,
    ) -> None:
        super().__init__(observation_space, action_space, squash_output=True)
        actions = spaces.flatdim(action_space)
        outputs = skills.size if config.successor_features else 1
        first: Callable[..., Any] = _Multiplied if config.skill_input == "product" else _Appended
        self.actor = SquashedActor(first(features, skills, config.width, False), actions, config)
        self.critic, self.critic_target = (
            Critics(
                first(features, skills, config.width, config.layer_norm), actions, outputs, config
            )
            for _ in range(2)
        )
        self.critic_target.requires_grad_(False).load_state_dict(self.critic.state_dict())
        optimizer = Soap if config.optimizer == "soap" else adam
        self.optimizers = [
            optimizer(network.parameters(), lr_schedule(1), config.weight_decay)
            for network in (self.actor, self.critic)
        ]

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        actions: Tensor = (
            self.actor.mode(observation) if deterministic else self.actor(observation)[0]
        )
        return actions
