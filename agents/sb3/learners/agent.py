"""What PPO, DQN and SAC share: rounds, their sizes, and saving."""

import logging
import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from torch import Tensor, nn

from skillgeo.agents.aids.far_states import breadth
from skillgeo.agents.aids.restarts import Restarts
from skillgeo.agents.base import Agent
from skillgeo.agents.networks.encoders import has_table, skill_network, skill_outputs
from skillgeo.agents.networks.torch_state import optimizer_state, to_arrays, to_tensors
from skillgeo.agents.objectives.base import MOST_ACTIVATIONS, load_optimizer
from skillgeo.agents.saved import whole
from skillgeo.agents.sb3 import internals
from skillgeo.agents.sb3.conditioned import MOST_FLOATS, ConditionedSkills, Config
from skillgeo.agents.sb3.rewards import Depths, TaskRewards
from skillgeo.agents.sb3.skill_env import SkillVecEnv
from skillgeo.agents.sb3.vec_env import SimulatorVecEnv
from skillgeo.arrays import Array, StateDict
from skillgeo.envs.simulator import Simulator
from skillgeo.errors import RunError, UserError

logger = logging.getLogger(__name__)


def check_finite(metrics: Mapping[str, float], step: int) -> None:
    for name, value in metrics.items():
        if not math.isfinite(value):
            raise RunError(
                f"Training diverged at step {step:,}: {name} is {value}. Try a lower learning rate."
            )


class DeepAgent(ConditionedSkills[Config], Agent):
    """A stable-baselines3 learner, whose own `collect_rollouts` and `train` make up each round.

    With `objective=None` it has one skill, and maximises the simulator's own rewards.
    """

    least_rounds = 200  # a small budget uses fewer copies, so as to last this many
    logged: ClassVar[Mapping[str, str]]  # the learner's names for metrics, and ours

    def __init__(
        self,
        simulator: Simulator,
        config: Config,
        objective: Mapping[str, Any] | None,
        gamma: float,
        seed: int,
        device: str = "cpu",
    ) -> None:
        Agent.__init__(self, simulator, gamma, seed)
        super().__init__(simulator, config, objective, gamma, seed, device)
        self._objective = objective
        self.tabulated = has_table(self.features, self.skill_space)
        self.config = config = replace(self.config, **self._defaults())
        rows = max(config.batch_size or 0, (config.num_envs or 0) * self.round_length)
        if rows * config.width * config.depth > MOST_ACTIVATIONS:
            raise UserError(
                f"Batches of {rows:,} through {config.depth} layers of {config.width:,} do not fit "
                "in memory. Lower agent.batch_size, agent.num_envs or agent.width."
            )
        self.capacity(config.num_envs or 1)  # refuses too many copies now, and not in a round
        with self.training.active():
            self.env = self._make_env(1)
            self.learner = self._make_learner()
        self._callback = internals.silence(self.learner)
        self._connect()
        self._reward_metrics: dict[str, float] = {}
        self._restarts: Restarts | None = None
        self._now = 0.0  # the progress at which the current round began

    @abstractmethod
    def _make_learner(self) -> BaseAlgorithm: ...

    @abstractmethod
    def _connect(self) -> None:
        """Give the learner a buffer for `self.env`."""

    @abstractmethod
    def _collect_and_train(self) -> None:
        """Run the learner for a round, calling `_update_rewards` between its two halves."""

    @property
    @abstractmethod
    def _most_envs(self) -> int: ...

    @property
    @abstractmethod
    def _actor(self) -> nn.Module:
        """The network that decides actions."""

    @property
    def _optimizers(self) -> list[torch.optim.Optimizer]:
        return [self.learner.policy.optimizer]

    @property
    def _replay_size(self) -> int:
        return 0

    @property
    def _default_learning_rate(self) -> float:
        return 3e-3

    def _defaults(self) -> dict[str, Any]:
        """The settings that are decided once the networks' kind is known."""
        rate = self.config.learning_rate
        settings = {"learning_rate": self._default_learning_rate if rate is None else rate}
        if self._replay_size > self.most_transitions:
            settings["buffer_size"] = self.most_transitions
            logger.warning(
                "agent.buffer_size is %s, not %s: no more transitions fit in half a gigabyte.",
                *(f"{size:,}" for size in (self.most_transitions, self._replay_size)),
            )
        return settings

    def _exploration(self, ends: float) -> float:
        """`agent.exploration`, sized to the world, fading to zero at a share `ends` of a run."""
        wider = self.config.far_states and not isinstance(self.rewards, TaskRewards)
        scale = self.config.exploration * (breadth(self.features.count or 0) if wider else 1.0)
        return scale * max(0.0, 1 - self._now / ends)

    def _probabilities(self, outputs: Tensor) -> Tensor:
        """Float64 action probabilities, from the actor's outputs, along the last axis."""
        return outputs.double().softmax(-1)

    def _network(self, outputs: int) -> nn.Module:
        config = self.config
        return skill_network(self.features, self.skill_space, outputs, config.width, config.depth)

    def _num_envs(self, budget: float) -> int:
        if self.config.num_envs is not None:
            return self.config.num_envs
        fitting = MOST_FLOATS / (2 * self.features.codec.size * self.discounting.horizon)
        lasting = budget / (self.least_rounds * self.round_length)
        wanted = max(4.0, min(self._most_envs, fitting, lasting))
        return 1 << int(math.log2(wanted))

    def _make_env(self, num_envs: int) -> SkillVecEnv:
        source = SimulatorVecEnv(
            self.simulator, num_envs, self.discounting.horizon, self.seed, self.features.codec
        )
        capacity = self.capacity(num_envs, self._replay_size)
        return SkillVecEnv(source, self.rewards.draw, self.skill_space.columns, capacity)

    def _use_copies(self, num_envs: int) -> None:
        self.env.close()
        self.learner.env = self.env = self._make_env(num_envs)
        self.learner.n_envs = num_envs
        self._connect()

    def _round(self, progress: float, budget: float) -> tuple[int, dict[str, float]]:
        learner, config, self._now = self.learner, self.config, progress
        horizon = self.discounting.horizon
        calibrating = self.features.calibrate(self.simulator, horizon, self.seed, budget // 10)
        if self.steps == 0 or self._num_envs(budget) > self.env.num_envs:
            self._use_copies(self._num_envs(budget))
        taken = self.env.num_envs * self.round_length
        fading = min(1.0, (1 - progress) / config.decay) if config.decay else 1.0
        learner.lr_schedule = lambda _: (config.learning_rate or 0.0) * fading
        learner.num_timesteps = self.env.source.steps = self.steps
        internals.set_budget(learner, budget)
        with self.training.active():
            if self.env.needs_reset:
                self.env.reset()
            internals.stand_at(learner, self.env.rows, self.env.starts)
            self._collect_and_train()
        self.features.observe(self.env.experience.latest(taken).next_states)

        logged = learner.logger.name_to_value
        metrics = {
            ours: float(logged[name]) for name, ours in self.logged.items() if name in logged
        }
        metrics |= self._reward_metrics
        check_finite(metrics, self.steps + taken)
        return calibrating + taken, metrics

    def _abandon_round(self) -> bool:
        return self.env.abandon_episodes()  # networks change only once a round has its steps

    def _update_rewards(self, depths: Depths = None) -> None:
        experience, num_envs = self.env.experience, self.env.num_envs
        window = min(self._window(num_envs), experience.capacity)
        self._reward_metrics, self._restarts = self.rewards.update(
            experience, num_envs * self.round_length, window, self._now, depths
        )

    def _act(self, rows: Tensor, deterministic: bool) -> Tensor:
        return internals.act(self.learner.policy, rows, deterministic)

    def _chances(self, codes: Array, columns: Array) -> Tensor:
        return self._probabilities(skill_outputs(self._actor, codes, columns))

    def specialise(self, skill: Any | None, simulator: Simulator, seed: int) -> Self:
        """A new one-skill agent of this kind that maximises `simulator`'s own rewards.

        It starts from `skill`, or from scratch if that is None, and expects no reward after
        termination.
        """
        agent = type(self)(
            simulator, self.config, self._objective, self.gamma, seed, str(self.device)
        )
        agent.rewards = TaskRewards(
            self._columns(self.skills[0] if skill is None else skill)[0], self.device
        )
        if skill is not None:  # a critic starts afresh, since it valued another reward
            agent.features.load_state_dict(self.features.state_dict())
            agent._actor.load_state_dict(self._actor.state_dict())
        return agent

    def _state(self) -> StateDict:
        return {
            "policy": to_arrays(self.learner.policy.state_dict()),
            "optimizers": [optimizer_state(optimizer) for optimizer in self._optimizers],
            **self.shared_state(),
            "num_envs": self.env.num_envs,
            "env": self.env.state_dict(),
        }

    def _restore(self, state: StateDict) -> None:
        self.learner.policy.load_state_dict(to_tensors(state["policy"]))
        for optimizer, saved in zip(self._optimizers, state["optimizers"], strict=True):
            load_optimizer(optimizer, saved)
        self.load_shared_state(state)
        self._use_copies(whole("num_envs", state["num_envs"], 1, np.size(state["env"]["times"])))
        self.env.load_state_dict(state["env"])
