"""Settings of the SAC agent."""

from dataclasses import dataclass
from typing import Any

from gymnasium import Space

from skillgeo.agents.actions import is_bounded
from skillgeo.agents.sb3.config import DeepConfig, unreadable
from skillgeo.errors import UserError

_LIMITS = {
    "target_entropy": (-20, 0.69),  # a uniform action has log 2
    "reward_scale": (1e-6, 1e6),
    "return_steps": (1, 100),
    "relabel": (0, 1),
    "critics": (1, 16),
    "target_rate": (1e-6, 1),
    "policy_delay": (1, 4),
    "weight_decay": (0, 1),
}
_CHOICES = {
    "skill_input": ("product", "appended"),
    "objective_data": ("recent", "replay"),
    "optimizer": ("adam", "soap"),
}


@dataclass
class SACConfig(DeepConfig):
    name: str = "sac"
    _target_: str = "skillgeo.agents.sb3.learners.sac.SACAgent"
    entropy_weight: float = 0.0  # reward for each nat of action entropy; it never fades
    target_entropy: float | None = None  # for each action dimension: tune the weight to reach it
    reward_scale: float | None = None  # by default 1 - gamma; the entropy bonus is scaled alike
    normalise_rewards: bool = False  # first divide them by their recent root mean square

    buffer_size: int = 500_000
    replay_ratio: float | None = None  # samples replayed for each step taken
    return_steps: int = 1  # the n of n-step returns
    relabel: float = 0.0  # the share of samples that are replayed under a nearby skill
    objective_data: str = "recent"  # or "replay": the objective learns from the whole buffer

    critics: int = 2  # the lowest value counts
    successor_features: bool = False  # critics predict moves in phi, as in CSF, and not rewards
    weigh_errors: bool = False  # a critic's error counts less where its target is noisy
    layer_norm: bool = False  # in the critics
    skill_input: str = "product"  # or "appended" to the observation, in plain networks
    target_rate: float = 0.05
    policy_delay: int = 1  # critic updates for each of the actor's
    optimizer: str = "adam"  # or "soap", for the actor and the critics
    weight_decay: float = 0.0
    bfloat16: bool = False  # for hidden layers in training, on processors that compute in it

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_limits(_LIMITS)
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise UserError(f"agent.{name} must be {' or '.join(choices)}, not {value!r}.")
        if self.target_entropy is not None and not self.entropy_weight:
            raise UserError(
                "agent.target_entropy tunes agent.entropy_weight, which must start above 0."
            )

    @staticmethod
    def misfit(observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        if not is_bounded(action_space):
            return f"it needs bounded Box actions, not {action_space}"
        return unreadable(observation_space)
