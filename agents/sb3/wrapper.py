"""A vector-env wrapper and a replay buffer with which a stock `.learn()` learns skills."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvStepReturn
from torch import Tensor

from skillgeo.agents.config import objective_settings
from skillgeo.agents.sb3 import internals
from skillgeo.agents.sb3.buffers import RelabellingReplayBuffer
from skillgeo.agents.sb3.conditioned import ConditionedSkills
from skillgeo.agents.sb3.config import DeepConfig
from skillgeo.agents.sb3.experience import Experience
from skillgeo.agents.sb3.skill_env import SkillVecEnv
from skillgeo.agents.sb3.vec_env import SimulatorVecEnv, VecEnvCopies
from skillgeo.arrays import Array
from skillgeo.envs.simulator import Simulator
from skillgeo.errors import UserError

SETTINGS = (
    *("num_skills", "horizon", "features", "dimensions", "discount_data", "absorbing"),
    *("learn_prior", "recycle", "novelty", "far_states", "image_norm"),
)
_COPIES = 16  # of a simulator
_FRESH = 256  # steps, at least, between two updates of the objective


class StockSkills(ConditionedSkills[DeepConfig]):
    """The skills that a stock learner has learned. `skillgeo.judge` takes them as they are."""

    learner: BaseAlgorithm

    def _rows(self, codes: Array, skills: Array) -> Tensor:
        space = self.skill_space
        features = self.features(torch.as_tensor(codes, device=self.device))
        columns = torch.as_tensor(skills, dtype=torch.float32, device=self.device)
        vectors = space.vectors(space.from_columns(columns)).expand(len(codes), -1)
        # A stock layer expects inputs of about unit size. One lit input in many would hardly show.
        if self.features.is_one_hot:
            features = features * math.sqrt(self.features.size)
        if space.discrete:
            vectors = vectors * math.sqrt(space.size)
        return torch.cat([features, vectors], dim=1)

    def _act(self, rows: Tensor, deterministic: bool) -> Tensor:
        self.learner.policy.set_training_mode(False)
        return internals.act(self.learner.policy, rows, deterministic)

    def _chances(self, codes: Array, columns: Array) -> Tensor:
        return torch.stack([self._policy(self._rows(codes, skill[None])) for skill in columns])

    def _policy(self, rows: Tensor) -> Tensor:
        """(N, A). A policy without a distribution is a table of values, and so greedy."""
        greedy, policy = self._act(rows, deterministic=True), self.learner.policy
        if not hasattr(policy, "get_distribution"):
            return torch.nn.functional.one_hot(greedy, self.actions.count).double()
        logits: Tensor = policy.get_distribution(rows).distribution.logits  # type: ignore[operator]
        return logits.double().softmax(1)


class SkillWrapper(SkillVecEnv):
    """Gives each episode a skill, pays an objective's reward, and trains the objective as it goes.

    An observation is the environment's features, flat, and then the skill as a vector. `steps` is
    how long the learner will train, which the aids need in order to fade. `settings` are those of
    `agent=sb3`, such as `num_skills`. Give `venv` a time limit: a skill lasts for an episode.
    """

    def __init__(
        self,
        venv: VecEnv | Simulator,
        steps: float,
        objective: str | Mapping[str, Any] = "diayn",
        gamma: float = 0.95,
        seed: int = 0,
        device: str = "cpu",
        num_envs: int | None = None,
        **settings: Any,
    ) -> None:
        if unknown := sorted(settings.keys() - set(SETTINGS)):
            raise UserError(f"SkillWrapper has no {unknown[0]!r}. It has {', '.join(SETTINGS)}.")
        if not (steps >= 1 and 0 < gamma < 1):
            raise UserError(f"Give steps from 1 and gamma between 0 and 1, not {steps}, {gamma}.")
        if settings.get("far_states"):
            raise UserError("far_states cannot apply here: a stock learner explores its own way.")
        self._given = None
        if isinstance(venv, VecEnv):
            self._given, num_envs = VecEnvCopies(venv), venv.num_envs
            simulator = self._given.simulator()
            settings.setdefault("horizon", simulator.time_limit)
        elif isinstance(venv, Simulator):
            simulator, num_envs = venv, num_envs or _COPIES
        else:
            raise UserError(f"SkillWrapper wraps a VecEnv, as make_vec_env gives, not {venv!r}.")
        settings["far_states"] = False
        config = DeepConfig(name="sb3", num_envs=num_envs, **settings)
        chosen = objective_settings(objective) if isinstance(objective, str) else objective
        self.skills = skills = StockSkills(simulator, config, chosen, gamma, seed, device)
        skills.round_length = max(16, _FRESH // num_envs)
        horizon, space = skills.discounting.horizon, skills.skill_space
        source = SimulatorVecEnv(simulator, num_envs, horizon, seed, skills.features.codec)
        super().__init__(source, skills.rewards.draw, space.columns, skills.capacity(num_envs))
        size = skills.features.size + space.size
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,), np.float32)
        if isinstance(venv, VecEnv):
            self.venv, self.render_mode = venv, venv.render_mode
        self.budget, self.progress = steps, 0.0
        self.metrics: dict[str, float] = {}  # the objective's latest

    def skills_of(self, learner: BaseAlgorithm) -> StockSkills:
        """The skills of a learner that was trained on this wrapper, with their weights."""
        self.skills.learner = learner
        return self.skills

    def remember(self, transitions: int) -> int:
        """Keep at least this many transitions, if they fit; return how many are kept."""
        kept, skills = self.experience.state_dict(), self.skills
        sizes = (self.source.codec.size, skills.skill_space.columns)
        capacity = skills.capacity(self.num_envs, transitions)
        self.experience = Experience(capacity, *sizes, self.action_space)
        self.experience.load_state_dict(kept)
        return capacity

    def observations(self, states: Array, skills: Array) -> Array:
        return self.skills._rows(states, skills).cpu().numpy()

    def step_wait(self) -> VecEnvStepReturn:
        observations, _, dones, _ = super().step_wait()
        skills, count = self.skills, self.num_envs
        fresh = count * skills.round_length
        if self.experience.added % fresh == 0:
            self.progress = max(self.progress, min(1.0, self.source.steps / self.budget))
            window = min(skills._window(count), self.experience.capacity)
            self.metrics, _ = skills.rewards.update(self.experience, fresh, window, self.progress)
            skills.features.observe(self.experience.latest(fresh).next_states)
        steps, ended = self.experience.latest(count), np.flatnonzero(dones)
        infos = [{} for _ in range(count)] if self._given is None else self._given.infos
        if len(ended):  # the last observation keeps the skill of its own episode
            last = self.observations(steps.next_states[ended], steps.skills[ended])
            for row, observation in zip(ended, last, strict=True):
                infos[row]["terminal_observation"] = observation
                infos[row]["TimeLimit.truncated"] = bool(steps.truncated[row])
        return observations, skills.rewards(steps).cpu().numpy(), dones, infos


class SkillReplayBuffer(RelabellingReplayBuffer):
    """Replays a `SkillWrapper`'s steps, rewarded by the objective as it is when they are drawn.

    Give a learner `replay_buffer_class=SkillReplayBuffer, replay_buffer_kwargs={"env": wrapper}`.
    """

    def __init__(
        self,
        buffer_size: int,
        observation_space: Space[Any],
        action_space: Space[Any],
        device: torch.device,
        n_envs: int = 1,
        optimize_memory_usage: bool = False,
        env: SkillWrapper | None = None,
    ) -> None:
        if not isinstance(env, SkillWrapper):
            raise UserError('SkillReplayBuffer needs replay_buffer_kwargs={"env": the wrapper}.')
        super().__init__(env, lambda steps: env.skills.rewards(steps).to(device), device)
        self.buffer_size = env.remember(buffer_size)
