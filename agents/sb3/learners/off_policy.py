"""What DQN and SAC share: rounds that replay experience under the current reward."""

from abc import abstractmethod
from typing import TypeVar

from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import TrainFreq, TrainFrequencyUnit
from torch import Tensor

from skillgeo.agents.networks.encoders import held_tables
from skillgeo.agents.networks.torch_state import one_thread
from skillgeo.agents.sb3.buffers import RelabellingReplayBuffer
from skillgeo.agents.sb3.experience import Steps
from skillgeo.agents.sb3.learners.agent import DeepAgent
from skillgeo.agents.sb3.learners.config import DQNConfig
from skillgeo.agents.sb3.learners.sac_config import SACConfig

Config = TypeVar("Config", DQNConfig, SACConfig)


class OffPolicyAgent(DeepAgent[Config]):
    """Collects a round of steps, updates the objective, then replays."""

    learner: OffPolicyAlgorithm

    @abstractmethod
    def _explore(self) -> None:
        """Set the learner's exploration for the coming round."""

    @property
    @abstractmethod
    def _default_replay(self) -> tuple[int, float]:
        """The batch size, and the samples replayed for each step taken."""

    @property
    def _replay_size(self) -> int:
        return self.config.buffer_size

    @property
    def _reward_scale(self) -> float:
        """Keeps values of the order of 1. Beyond that DQN's loss fits a median, not a mean."""
        return 1 - self.gamma

    def _connect(self) -> None:
        self.learner.replay_buffer = RelabellingReplayBuffer(
            self.env, self._replay_rewards, self.device
        )

    def _replay_rewards(self, steps: Steps) -> Tensor:
        return self._reward_scale * self.rewards(steps)

    def _collect_and_train(self) -> None:
        learner = self.learner
        assert learner.replay_buffer is not None
        self._explore()
        length = TrainFreq(self.round_length, TrainFrequencyUnit.STEP)
        with held_tables([self._actor]), one_thread():
            learner.collect_rollouts(self.env, self._callback, length, learner.replay_buffer)
        self._update_rewards()
        self._replay()

    def _replay(self) -> None:
        batch_size, ratio = self._default_replay
        batch_size = self.config.batch_size or batch_size
        replayed = (self.config.replay_ratio or ratio) * self.env.num_envs * self.round_length
        self.learner.train(max(1, round(replayed / batch_size)), batch_size)
