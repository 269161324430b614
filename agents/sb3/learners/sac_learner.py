"""Stable-baselines3's SAC, with an update that suits long runs on a processor."""

from typing import Any

import torch
from stable_baselines3 import SAC
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from skillgeo.agents.networks.encoders import adam, fast_bfloat16
from skillgeo.agents.sb3 import internals
from skillgeo.agents.sb3.learners.replay import Replay, Stretches
from skillgeo.agents.sb3.learners.sac_config import SACConfig
from skillgeo.agents.sb3.learners.sac_policy import SoftActorCritic

_TOGETHER = 4  # minibatches that are drawn, rewarded and given their targets in one call
_FORGETTING = 0.04  # of the size of the rewards, at each such call
_LEAST_VARIANCE = 0.1  # of a target, in squared rewards: no sample may count without bound
_NOISE_WEIGHT = 0.1  # of learning that variance, which shares the critic's layers


class SkillSAC(SAC):
    """Collects as SAC does, and learns from the stretches of a `Replay`."""

    policy: SoftActorCritic  # type: ignore[assignment]
    replay: Replay

    def __init__(self, config: SACConfig, scale: float, env: VecEnv, **kwargs: Any) -> None:
        super().__init__(SoftActorCritic, env, ent_coef=0.0, buffer_size=1, **kwargs)  # type: ignore[arg-type]
        self.config, self.scale = config, scale
        self.extra_entropy = 0.0  # a weight on top of the configured one
        self.reward_size = 0.0
        self.log_tuning = torch.nn.Parameter(torch.zeros((), device=self.device))
        self.optimizers = list(self.policy.optimizers)
        if config.target_entropy is not None:
            self.optimizers.append(adam([self.log_tuning], 0.0))
        self._bfloat16 = config.bfloat16 and fast_bfloat16(self.device)

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        internals.apply_learning_rate(self, self.optimizers)
        metrics: dict[str, Tensor] = {}
        for done in range(0, gradient_steps, _TOGETHER):
            count = min(_TOGETHER, gradient_steps - done)
            batch = self.replay.sample(count * batch_size)
            weight = self.config.entropy_weight * self.log_tuning.exp().item() + self.extra_entropy
            targets = self._targets(batch, weight)
            for index in range(count):
                part = slice(index * batch_size, (index + 1) * batch_size)
                rows = batch.rows[part]
                metrics["critic_loss"] = self._fit_critics(rows, batch.actions[part], targets[part])
                if index % self.config.policy_delay == 0:
                    metrics |= self._improve_actor(rows, batch.directions[part], weight)
            self._follow_critics(1 - (1 - self.config.target_rate) ** count)
        metrics["reward"] = self._step_rewards(batch).mean()
        for name, value in metrics.items():
            self.logger.record(f"train/{name}", value.item())
        self.logger.record("train/ent_coef", weight)

    @torch.no_grad()
    def _targets(self, batch: Stretches, entropy_weight: float) -> Tensor:
        with self._precision():
            actions, log_densities = self.policy.actor(batch.next_rows)
            outputs = self.policy.critic_target(batch.next_rows, actions)
        lowest = (outputs * batch.directions).sum(2, keepdim=True).min(0, keepdim=True).indices
        following: Tensor = outputs.take_along_dim(lowest, dim=0)[0]
        if not self.config.successor_features:
            following -= self.scale * entropy_weight * log_densities[:, None]
        return self.scale / self._unit(batch) * batch.gains + batch.discounts * following

    def _unit(self, batch: Stretches) -> float:
        if self.config.normalise_rewards:
            size = self._step_rewards(batch).square().mean().sqrt().item()
            self.reward_size += (size - self.reward_size) * (_FORGETTING if self.reward_size else 1)
        return self.reward_size or 1.0

    @staticmethod
    def _step_rewards(batch: Stretches) -> Tensor:
        return (batch.gains * batch.directions).sum(1) / batch.lengths

    def _fit_critics(self, rows: Tensor, actions: Tensor, targets: Tensor) -> Tensor:
        with self._precision():
            outputs, noise = self.policy.critic.with_noise(rows, actions)
        errors = (outputs - targets).square().sum(2, keepdim=True)
        losses = weighed(errors / self.scale**2, noise) if self.config.weigh_errors else errors / 2
        self._descend(self.optimizers[1], losses.sum() / len(rows))
        return errors.sum() / (2 * len(rows))

    def _improve_actor(self, rows: Tensor, directions: Tensor, weight: float) -> dict[str, Tensor]:
        with self._precision():
            actions, log_densities = self.policy.actor(rows)
            outputs = self.policy.critic(rows, actions)
        entropy = -log_densities.mean()
        loss = -(outputs * directions).sum(2).amin(0).mean() - self.scale * weight * entropy
        self._descend(self.optimizers[0], loss)
        if (target := self.config.target_entropy) is not None:
            self.log_tuning.grad = entropy.detach() - target * actions.shape[1]
            self.optimizers[2].step()
        return {"actor_loss": loss, "entropy": entropy}

    @torch.no_grad()
    def _follow_critics(self, rate: float) -> None:
        policy = self.policy
        pairs = zip(policy.critic_target.parameters(), policy.critic.parameters(), strict=True)
        for target, parameter in pairs:
            target.lerp_(parameter, rate)

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16)

    def _descend(self, optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
        """One step, with gradients for the optimiser's own parameters only."""
        own = optimizer.param_groups[0]["params"]
        for parameter, gradient in zip(own, torch.autograd.grad(loss, own), strict=True):
            parameter.grad = gradient.contiguous()
        with self._precision():
            optimizer.step()


def weighed(errors: Tensor, log_variances: Tensor) -> Tensor:
    """Squared errors over their predicted variances, and a term that fits those variances.

    A fall costs a robot a hundred steps' reward, so the few samples near one would drown the small
    differences that make a gait faster. The weights do not depend on the target, so the best
    prediction is still its mean.
    """
    variances = log_variances.detach().exp() + _LEAST_VARIANCE
    misfit = log_variances + errors.detach() * (-log_variances).exp()
    return errors / (2 * variances) + _NOISE_WEIGHT * misfit
