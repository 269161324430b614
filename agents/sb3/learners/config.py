"""Settings of PPO, DQN and the stock algorithms."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from gymnasium import Space

from skillgeo.agents.actions import LISTED, is_listed
from skillgeo.agents.sb3.config import DeepConfig, DiscoveryConfig, unreadable


@dataclass
class PPOConfig(DeepConfig):
    name: str = "ppo"
    _target_: str = "skillgeo.agents.sb3.learners.ppo.PPOAgent"
    entropy_weight: float = 0.0  # reward for each nat of action entropy; it never fades
    epochs: int | None = None
    gae_lambda: float | None = None
    novelty_grows: ClassVar[bool] = True


@dataclass
class DQNConfig(DeepConfig):
    name: str = "dqn"
    _target_: str = "skillgeo.agents.sb3.learners.dqn.DQNAgent"
    buffer_size: int = 500_000
    replay_ratio: float | None = None  # samples replayed for each step taken

    @staticmethod
    def misfit(observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        if not is_listed(action_space):
            return f"it needs {LISTED}, not {action_space}"
        return unreadable(observation_space)


@dataclass
class StockConfig(DiscoveryConfig):
    name: str = "sb3"
    _target_: str = "skillgeo.agents.sb3.learners.stock.StockAgent"
    algorithm: str = "stable_baselines3.A2C"
    kwargs: dict[str, Any] = field(default_factory=dict)  # passed to the algorithm
    action_noise: float | None = None  # its standard deviation, for off-policy continuous actions
    features: str | None = None
    dimensions: list[Any] | None = None
    image_norm: bool = True  # in the objective's networks
