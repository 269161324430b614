"""Skills learned by stable-baselines3's PPO."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from stable_baselines3 import PPO
from torch import nn

from skillgeo.agents.config import has_many_starts
from skillgeo.agents.networks.encoders import Heads, held_tables
from skillgeo.agents.sb3.buffers import RewardingRolloutBuffer
from skillgeo.agents.sb3.experience import Steps
from skillgeo.agents.sb3.learners.agent import DeepAgent
from skillgeo.agents.sb3.learners.config import PPOConfig
from skillgeo.agents.sb3.learners.policies import ActorCritic
from skillgeo.agents.sb3.rewards import Discovery
from skillgeo.agents.sb3.routes import Routes
from skillgeo.arrays import Array, StateDict

# The first weight of the entropy bonus, beside advantages of unit variance.
_SOFTMAX_ENTROPY, _GAUSSIAN_ENTROPY = 0.1, 0.01
_EXPLORATION_ENDS = 0.8
_MINIBATCHES = 4
_GAE_LAMBDA = 0.8


class PPOAgent(DeepAgent[PPOConfig]):
    """On-policy skills, for discrete or continuous actions."""

    learner: PPO
    round_length = 16
    logged: ClassVar = {
        "train/policy_gradient_loss": "loss/policy",
        "train/value_loss": "loss/value",
        "train/entropy_loss": "loss/entropy",
        "train/approx_kl": "policy_change",
    }

    @property
    def default_steps(self) -> int:
        if not (self.simulator.batched and self.tabulated):
            return 1_000_000
        if self.features.images:
            return 12_000_000
        if len(self.skills) > 256:
            return 24_000_000
        return 64_000_000 if has_many_starts(self.simulator) else 12_000_000

    @property
    def _default_learning_rate(self) -> float:
        if not self.tabulated:
            return super()._default_learning_rate
        return 1e-2 * min(1.0, 64 / self.config.width)  # a step moves a head's logits by its width

    @property
    def _most_envs(self) -> int:
        if not self.simulator.batched:
            return 64
        return 1024 if self.tabulated else 256

    def _defaults(self) -> dict[str, Any]:
        # A skill's own head can start blank, and its advantages shrink with 1 - gamma.
        trace = max(_GAE_LAMBDA, self.gamma) if self.tabulated and self.objective else _GAE_LAMBDA
        given = self.config.gae_lambda
        return super()._defaults() | {"gae_lambda": trace if given is None else given}

    @property
    def _policy(self) -> ActorCritic:
        assert isinstance(self.learner.policy, ActorCritic)
        return self.learner.policy

    @property
    def _actor(self) -> nn.Module:
        return self._policy.actor

    @cached_property
    def _routes(self) -> Routes | None:
        """For restarted skills to imitate."""
        if not (isinstance(self.rewards, Discovery) and self.rewards.config.recycle):
            return None
        return Routes(self.rewards.objective.features, self.actions.count or 0)

    def _make_learner(self) -> PPO:
        return PPO(
            ActorCritic,  # type: ignore[arg-type]
            self.env,
            n_steps=2,  # `_connect` sizes the buffer and the minibatches
            batch_size=2,
            gamma=self.gamma,
            max_grad_norm=10.0,
            policy_kwargs={"network": self._network},
            device=self.device,
        )

    def _connect(self) -> None:
        config, size = self.config, self.env.num_envs * self.round_length
        self.learner.batch_size = config.batch_size or max(64, size // _MINIBATCHES)
        # Rounds are this large only where new steps cost less than a second pass over old ones.
        self.learner.n_epochs = config.epochs or (1 if size >= 8192 else 2)
        self.learner.rollout_buffer = RewardingRolloutBuffer(
            self.env,
            self.round_length,
            self._rollout_rewards,
            device=self.device,
            gamma=self.gamma,
            gae_lambda=config.gae_lambda,
        )

    def _collect_and_train(self) -> None:
        learner, policy = self.learner, self._policy
        with held_tables([policy.actor, policy.critic]):
            learner.collect_rollouts(
                self.env, self._callback, learner.rollout_buffer, self.round_length
            )
        first = _SOFTMAX_ENTROPY if policy.discrete else _GAUSSIAN_ENTROPY
        learner.ent_coef = first * self._exploration(_EXPLORATION_ENDS)
        learner.train()
        if self._restarts and self._routes and policy.discrete and isinstance(policy.actor, Heads):
            owners, codes, actions = self._routes.to(self._restarts.targets)
            if len(owners):
                rows = self._rows(codes, self._restarts.skills[owners, None])
                policy.actor.imitate(rows, torch.as_tensor(actions, device=self.device))

    def _rollout_rewards(self, steps: Steps, log_probabilities: Array) -> Array:
        """Rewards under an objective that has seen this rollout, with values added at cuts."""
        if self._routes:
            self._routes.add(steps)
        self._update_rewards(self._routes.depths if self._routes else None)
        rewards = self.rewards(steps).cpu().numpy() - self.config.entropy_weight * log_probabilities
        rewards *= 1 - self.gamma  # so that values are of the order of 1
        cut = np.flatnonzero(steps.truncated)
        if len(cut):
            with torch.no_grad():
                values = self._policy.critic(self._rows(steps.next_states[cut], steps.skills[cut]))
            rewards[cut] += self.gamma * values.cpu().numpy()[:, 0]
        return np.asarray(rewards)

    def _state(self) -> StateDict:
        return super()._state() | {"routes": self._routes and self._routes.state_dict()}

    def _restore(self, state: StateDict) -> None:
        super()._restore(state)
        if self._routes and state.get("routes"):  # otherwise they are found again
            self._routes.load_state_dict(state["routes"])
