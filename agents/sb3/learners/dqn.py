"""Skills learned by stable-baselines3's DQN."""

from typing import ClassVar

import torch
from stable_baselines3 import DQN
from torch import Tensor, nn

from skillgeo.agents.networks.encoders import Heads, held_tables
from skillgeo.agents.sb3 import internals
from skillgeo.agents.sb3.experience import Steps
from skillgeo.agents.sb3.learners.config import DQNConfig
from skillgeo.agents.sb3.learners.off_policy import OffPolicyAgent
from skillgeo.agents.sb3.learners.policies import EpsilonGreedy

_EPSILON = 0.25
# Random steps crowd the states beside every path, such as holes, so that no skill is paid to go
# there. They must end while skills still restart.
_EXPLORATION_ENDS = 0.6
_GAP = 0.9  # the share of its shortfall that a worse action pays


class DQNAgent(OffPolicyAgent[DQNConfig]):
    """Greedy skills, for discrete actions."""

    learner: DQN
    round_length = 8
    least_rounds = 400  # values travel back one step in each
    logged: ClassVar = {"train/loss": "loss/value"}

    @property
    def default_steps(self) -> int:
        return 4_000_000 if self.simulator.batched and self.tabulated else 500_000

    @property
    def _most_envs(self) -> int:
        if not self.simulator.batched:
            return 64
        return 512 if self.tabulated else 128

    @property
    def _default_replay(self) -> tuple[int, float]:
        return max(256, 4 * self.env.num_envs), 2.0 if self.env.num_envs > 64 else 4.0

    @property
    def _actor(self) -> nn.Module:
        return self.learner.q_net.get_submodule("values")

    def _make_learner(self) -> DQN:
        return DQN(
            EpsilonGreedy,
            self.env,
            buffer_size=1,
            gamma=self.gamma,
            exploration_initial_eps=0.0,  # the policy explores instead
            exploration_final_eps=0.0,
            policy_kwargs={"network": self._network, "optimizer_kwargs": {"fused": True}},
            device=self.device,
        )

    def _explore(self) -> None:
        assert isinstance(self.learner.policy, EpsilonGreedy)
        self.learner.policy.epsilon = _EPSILON * self._exploration(_EXPLORATION_ENDS)
        # The target network follows once a round.
        self.learner.target_update_interval = self.env.num_envs * self.round_length
        internals.restart_target_clock(self.learner)

    def _replay_rewards(self, steps: Steps) -> Tensor:
        """Advantage learning (Bellemare et al., 2016): a worse action also pays for its shortfall.

        The best actions keep their values, and the gap to the others widens. Without it the gap is
        of the order of 1 - gamma, and is lost in the network's error.
        """
        with torch.no_grad():
            values: Tensor = self.learner.q_net_target(self._rows(steps.states, steps.skills))
        taken = values.gather(1, torch.as_tensor(steps.actions, device=self.device)[:, None])[:, 0]
        return super()._replay_rewards(steps) + _GAP * (taken - values.amax(1))

    def _replay(self) -> None:
        with held_tables([self.learner.q_net_target.get_submodule("values")]):
            super()._replay()
        if self._restarts and isinstance(self._actor, Heads):
            self._actor.copy_heads(self._restarts.skills, self._restarts.donors)

    def _act(self, rows: Tensor, deterministic: bool) -> Tensor:
        return super()._act(rows, deterministic=True)

    def _probabilities(self, outputs: Tensor) -> Tensor:
        return torch.nn.functional.one_hot(outputs.argmax(-1), outputs.shape[-1]).double()
