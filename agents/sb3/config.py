"""What the neural agents' settings share. None means a default that is sized to the environment."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from gymnasium import Space
from gymnasium.spaces import Discrete

from skillgeo.agents.actions import LISTED, is_bounded, is_listed
from skillgeo.agents.aids.switches import Switches
from skillgeo.agents.config import MOST_SKILLS, AgentConfig, has_many_starts
from skillgeo.agents.networks.config import NetworkConfig
from skillgeo.envs.simulator import Simulator
from skillgeo.envs.spaces import parts
from skillgeo.errors import UserError

_STEPS_PER_SKILL = 50_000  # of a given budget, for each default skill beyond 128
_LIMITS = {
    "num_skills": (1, MOST_SKILLS),
    "num_envs": (1, 65_536),
    "horizon": (1, 1_000_000),
    "batch_size": (2, 1_000_000),
    "buffer_size": (1, 100_000_000),
    "epochs": (1, 1000),
    "learning_rate": (0, 1),
    "decay": (0, 1),
    "replay_ratio": (0.001, 10_000),
    "gae_lambda": (0, 1),
    "exploration": (0, 100),
    "novelty": (0, 100),
    "entropy_weight": (0, 100),
    "action_noise": (0, 1),
}


@dataclass
class DiscoveryConfig(Switches, AgentConfig):
    """How an objective is trained and helped, whatever the learner."""

    novelty: float | None = None  # an aid: scales a fading bonus for rarely visited states
    # Textbook DIAYN has these two off, and the aids.
    discount_data: bool = True
    absorbing: bool = True
    num_envs: int | None = None

    novelty_grows: ClassVar[bool] = False  # with the world; replayed values lag a large bonus

    def __post_init__(self) -> None:
        self.check_limits(_LIMITS)

    def for_budget(self, simulator: Simulator, steps: float) -> Self:
        return replace(self, num_skills=self.num_skills or default_skills(simulator, steps))

    @staticmethod
    def misfit(observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        if not is_listed(action_space) and not is_bounded(action_space):
            return f"it needs {LISTED} or bounded Box actions, not {action_space}"
        return unreadable(observation_space)


@dataclass
class DeepConfig(NetworkConfig, DiscoveryConfig):
    """What PPO, DQN and SAC have in common."""

    exploration: float = 1.0  # scales the agent's own random actions, which fade to zero
    learning_rate: float | None = None
    decay: float = 0.3  # the last share of a run, over which the learning rate falls to zero
    batch_size: int | None = None

    def __post_init__(self) -> None:
        NetworkConfig.__post_init__(self)
        DiscoveryConfig.__post_init__(self)


def num_states(simulator: Simulator) -> int:
    """0 where the world is not known to be finite."""
    space = simulator.observation_space
    return simulator.size or (int(space.n) if isinstance(space, Discrete) else 0)


def default_skills(simulator: Simulator, steps: float = math.inf) -> int:
    """Twice the states, from 16 to 128; and half the states, up to 512, where steps allow it."""
    states = num_states(simulator)
    if has_many_starts(simulator):
        return min(2 * states, 64)
    afforded = min(states // 2, 512, steps / _STEPS_PER_SKILL) if simulator.batched else 0
    return min(max(16, 2 * states), max(128, int(afforded)))


def unreadable(space: Space[Any]) -> str | None:
    try:
        parts(space)
    except UserError as error:
        return str(error)
    return None
