"""What a skill-discovery objective is: a kind of skill, a reward, and a model behind the reward."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import torch
from gymnasium import Space
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from skillgeo.agents.config import find_class
from skillgeo.agents.networks.config import MOST_DEPTH, MOST_WIDTH
from skillgeo.agents.networks.encoders import Encoder, adam
from skillgeo.agents.networks.features import Features
from skillgeo.agents.networks.torch_state import restore_optimizer
from skillgeo.agents.objectives.skills import Categorical, SkillSpace
from skillgeo.arrays import StateDict
from skillgeo.errors import UserError

MOST_ACTIVATIONS = 1 << 28  # of one batch in one network: a gigabyte
_MOST_WEIGHTS = 1 << 27  # in all of an objective's networks
_LEFT_OUT = torch.empty(0)
_MOST = {"width": MOST_WIDTH, "depth": MOST_DEPTH, "batch_size": 65_536, "updates": 10_000}


@dataclass(frozen=True)
class Context:
    """What an objective is told when it is built."""

    features: Features  # features(states) is (N, features.size), limited to `agent.dimensions`
    num_skills: int
    gamma: float = 0.95
    action_space: Space[Any] | None = None  # the learner's: Discrete from 0, or a Box in [-1, 1]


@dataclass(frozen=True)
class Batch:
    """Transitions. One that ends an episode for good is followed by an absorbed one, (s', s').

    An objective that `maximises_information` judges single states, and may get only four fields.
    """

    states: Tensor  # (N, C) codes: pass them to an encoder, or to `features`
    next_states: Tensor
    skills: Tensor  # (N,) indices, or (N, D) vectors
    weights: Tensor  # (N,): in `update`, so weighted, `states` follow the skills' state marginals
    actions: Tensor = _LEFT_OUT  # in `context.action_space`
    rewards: Tensor = _LEFT_OUT  # the environment's own; 0 where absorbed
    times: Tensor = _LEFT_OUT  # of `states`, from the start of the episode
    terminated: Tensor = _LEFT_OUT
    truncated: Tensor = _LEFT_OUT  # by a time limit; never together with `terminated`
    absorbed: Tensor = _LEFT_OUT

    def sample(self, count: int) -> "Batch":
        """Transitions drawn in proportion to their weights, and so of equal weight."""
        marks = self._cumulative[-1] * torch.rand(count, device=self.weights.device)
        rows = torch.searchsorted(self._cumulative, marks)
        given = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        drawn = {name: value.index_select(0, rows) for name, value in given.items() if len(value)}
        return Batch(**drawn | {"weights": torch.ones_like(marks)})

    @cached_property
    def _cumulative(self) -> Tensor:
        return self.weights.cumsum(0)


class Objective(nn.Module, ABC):
    """Subclasses build their networks in `__init__`, and define `reward` and `loss`.

    Skills are categorical unless `__init__` sets `self.skills` to another space. The agent moves
    the objective to its device, and saves its parameters, buffers and optimiser. `reward` runs in
    evaluation mode without gradients, `update` in training mode.
    """

    # Whether the aids are on by default. A user can switch each of them either way.
    aided = False
    # True where the reward is `log_ratios` of the next state, whose mean estimates
    # KL(rho_z || rho). Then `log_prior` follows the learned prior; otherwise it stays uniform.
    maximises_information = False
    # True to have `update` given each episode's final state alone, as an absorbed transition.
    final_states_only = False

    def __init__(
        self,
        context: Context,
        width: int = 64,
        depth: int = 2,
        learning_rate: float = 3e-3,
        batch_size: int = 256,
        updates: int = 8,
    ) -> None:
        super().__init__()
        sizes = {"width": width, "depth": depth, "batch_size": batch_size, "updates": updates}
        for name, size in sizes.items():
            if not isinstance(size, int) or not 1 <= size <= _MOST[name]:
                raise UserError(
                    f"objective.{name} must be a positive integer up to {_MOST[name]:,}, "
                    f"not {size!r}."
                )
        if not isinstance(learning_rate, int | float) or not 0 <= learning_rate <= 1:
            raise UserError(f"objective.learning_rate must be from 0 to 1, not {learning_rate!r}.")
        self.features, self.gamma = context.features, context.gamma
        self.skills: SkillSpace = Categorical(context.num_skills)
        self.log_prior = nn.Buffer(torch.zeros(context.num_skills).log_softmax(0))
        self.width, self.depth = width, depth
        self.learning_rate, self.batch_size, self.updates = learning_rate, batch_size, updates

    def encoder(self, outputs: int) -> Encoder:
        """A new network from states to (N, outputs), whatever the observation space."""
        return Encoder(self.features, outputs, self.width, self.depth)

    def log_ratios(self, logits: Tensor) -> Tensor:
        """log q(z | s) - log p(z), from the (N, K) logits of a discriminator.

        Skills are sampled evenly for data, so its logits are log rho_z(s) up to a term in s alone.
        Bayes' rule then gives q(z | s) under any prior.
        """
        return logits - (logits + self.log_prior).logsumexp(-1, keepdim=True)

    def reward(self, states: Tensor, next_states: Tensor, skills: Tensor) -> Tensor:
        """(N,) rewards, of the order of 1. A terminal state s' keeps paying reward(s', s', z)."""
        raise UserError(f"{type(self).__name__} defines neither reward nor transition_reward.")

    def transition_reward(self, batch: Batch) -> Tensor:
        """Define this in place of `reward` to see actions, rewards, times and the episode's end."""
        return self.reward(batch.states, batch.next_states, batch.skills)

    def represent(self, states: Tensor) -> Tensor | None:
        """(N, D): phi, if the objective learns one."""
        return None

    def skill_toward(self, states: Tensor, goals: Tensor) -> Tensor | None:
        """The skill that leads from each state to its goal, if the objective can tell."""
        return None

    @abstractmethod
    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """The scalar to minimise on an evenly weighted minibatch, and scalars to log."""

    def update(self, batch: Batch) -> dict[str, float]:
        """Learn from recent experience, once a round; return the metrics to log."""
        for _ in range(self.updates):
            loss, metrics = self.loss(batch.sample(self.batch_size))
            self.descend(loss)
        return {name: value.item() for name, value in metrics.items()}

    def descend(self, loss: Tensor) -> None:
        """Take one gradient step."""
        self.optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimizer.step()

    @cached_property
    def optimizer(self) -> torch.optim.Optimizer:
        return adam(self.parameters(), self.learning_rate)


def build_objective(
    settings: Mapping[str, Any], context: Context, device: torch.device
) -> Objective:
    """The objective that `settings` describes: a `name`, a `_target_` class, and its parameters."""
    parameters = dict(settings)
    name, target = parameters.pop("name", "custom"), parameters.pop("_target_", None)
    try:
        kind = find_class("objective._target_", target, Objective)
    except UserError as error:
        raise UserError(f"objective={name} does not work with the neural agents: {error}") from None
    try:
        with limited_weights(f"objective={name}"):
            objective: Objective = kind(context, **parameters)
    except TypeError as error:
        raise UserError(f"objective={name} cannot be built: {error}") from error
    widest = max(objective.width * objective.depth, objective.skills.size)
    if objective.batch_size * max(widest, 64 * objective.updates) > MOST_ACTIVATIONS:
        raise UserError(
            f"The batches of objective={name} do not fit in memory. Lower objective.batch_size, "
            "objective.updates or objective.width."
        )
    objective.to(device).eval().optimizer.zero_grad()  # made now, off the training clock
    return objective


def limited_weights(owner: str) -> AbstractContextManager[Any]:
    """Refuse to build too much. A parameter is counted before it is filled, at no cost yet."""
    weights = 0

    def count(_module: nn.Module, _name: str, parameter: nn.Parameter | None) -> None:
        nonlocal weights
        weights += 0 if parameter is None else parameter.numel()
        if weights > _MOST_WEIGHTS:
            raise UserError(f"{owner} has over {_MOST_WEIGHTS:,} weights. Make it smaller.")

    return register_module_parameter_registration_hook(count)


def load_optimizer(optimizer: torch.optim.Optimizer, state: StateDict) -> None:
    """Restore saved moments, which a fused step would read without checking their shapes."""
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    for key, moments in state.items():
        parameter = parameters[int(key)]
        own = {"step": torch.zeros(()), **optimizer.state.get(parameter, {})}
        if missing := own.keys() - moments.keys():
            raise KeyError(min(missing))
        for name, moment in moments.items():
            if moment.shape != own.get(name, parameter).shape:
                raise ValueError(f"an optimiser's {name} has shape {moment.shape}")
    restore_optimizer(optimizer, state)
