"""DIAYN on stock stable-baselines3: a wrapper, a callback, and PPO or SAC at their defaults.

Pictures get CnnPolicy, and a discriminator with the same CNN.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import NatureCNN, create_mlp
from torch import nn


def as_state(space: gymnasium.Space, observation: Any) -> np.ndarray:
    """A picture with its channels first, or else a flat vector."""
    if is_image_space(space):
        return observation.transpose(2, 0, 1)
    return spaces.flatten(space, observation).astype(np.float32)


def with_skill(state: np.ndarray, code: np.ndarray) -> np.ndarray:
    """A one-hot skill follows a vector. CnnPolicy takes only a picture, so there it is planes."""
    if state.ndim == 3:
        code = np.broadcast_to(255 * code[:, None, None], (len(code), *state.shape[1:]))
    return np.concatenate([state, code.astype(state.dtype)])


class PictureDiscriminator(nn.Module):
    def __init__(self, shape: tuple[int, ...], skills: int) -> None:
        super().__init__()
        self.cnn = NatureCNN(spaces.Box(0, 255, shape, np.uint8))
        self.head = nn.Linear(self.cnn.features_dim, skills)

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.head(self.cnn(pictures / 255))


class SkillWrapper(gymnasium.Wrapper):
    """Adds a skill, drawn uniformly for each episode, and pays log q(z|s') - log p(z)."""

    def __init__(self, env: gymnasium.Env, discriminator: nn.Module, skills: int) -> None:
        super().__init__(env)
        self.discriminator, self.skills, self.skill = discriminator, skills, 0
        self.codes = np.eye(skills, dtype=np.float32)
        self.space = env.observation_space
        example = with_skill(as_state(self.space, self.space.sample()), self.codes[0])
        low, high = (0, 255) if example.ndim == 3 else (-np.inf, np.inf)
        self.observation_space = spaces.Box(low, high, example.shape, example.dtype)

    def reset(self, **kwargs: Any) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(**kwargs)
        self.skill = int(self.np_random.integers(self.skills))
        return with_skill(as_state(self.space, observation), self.codes[self.skill]), info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, info = self.env.step(action)
        state = as_state(self.space, observation)
        with torch.no_grad():
            log_q = self.discriminator(torch.from_numpy(state[None]))[0].log_softmax(-1)
        reward = log_q[self.skill].item() + math.log(self.skills)
        info["diayn"] = (state, self.skill)
        return with_skill(state, self.codes[self.skill]), reward, terminated, truncated, info


class TrainDiscriminator(BaseCallback):
    """Fits q(z|s) to recent states, with one minibatch in `every` vector steps."""

    def __init__(self, discriminator: nn.Module, every: int, batch: int = 256) -> None:
        super().__init__()
        self.discriminator, self.every, self.batch = discriminator, every, batch
        self.optimizer = torch.optim.Adam(discriminator.parameters(), lr=1e-3)
        self.recent: deque[tuple[np.ndarray, int]] = deque(maxlen=16_384)
        self.rng = np.random.default_rng(torch.initial_seed())

    def _on_step(self) -> bool:
        self.recent.extend(info["diayn"] for info in self.locals["infos"])
        if self.n_calls % self.every == 0 and len(self.recent) >= self.batch:
            picks = self.rng.integers(len(self.recent), size=self.batch)
            states, skills = zip(*(self.recent[pick] for pick in picks), strict=True)
            logits = self.discriminator(torch.from_numpy(np.stack(states)))
            self.optimizer.zero_grad()
            nn.functional.cross_entropy(logits, torch.tensor(skills)).backward()
            self.optimizer.step()
        return True


class Stopwatch(BaseCallback):
    """Stops training after `seconds` of CPU time."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.deadline = time.process_time() + seconds

    def _on_step(self) -> bool:
        return time.process_time() < self.deadline


class StockDIAYN:
    """The learner, with as much of an agent's interface as it takes to score it."""

    def __init__(
        self, make_env: Callable[[], gymnasium.Env], num_skills: int, gamma: float, seed: int
    ) -> None:
        torch.manual_seed(seed)
        self.skills, self.weights = np.arange(num_skills), np.full(num_skills, 1 / num_skills)
        with make_env() as env:
            self.space, continuous = env.observation_space, isinstance(env.action_space, spaces.Box)
        shape, pictures = (
            as_state(self.space, self.space.sample()).shape,
            is_image_space(self.space),
        )
        discriminator: nn.Module
        if pictures:
            discriminator = PictureDiscriminator(shape, num_skills)
        else:
            discriminator = nn.Sequential(*create_mlp(shape[0], num_skills, [64, 64]))
        envs = make_vec_env(
            lambda: SkillWrapper(make_env(), discriminator, num_skills), n_envs=8, seed=seed
        )
        algorithm = SAC if continuous else PPO
        self.model = algorithm(
            "CnnPolicy" if pictures else "MlpPolicy", envs, gamma=gamma, seed=seed, device="cpu"
        )
        self.trainer = TrainDiscriminator(discriminator, every=1 if continuous else 8)

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    def learn(self, seconds: float) -> "StockDIAYN":
        self.model.learn(10**12, callback=[self.trainer, Stopwatch(seconds)])
        return self

    def predict(
        self, observations: Any, skills: np.ndarray, deterministic: bool = False
    ) -> tuple[np.ndarray, Any]:
        return self.model.predict(self._inputs(observations, skills), deterministic=deterministic)

    @torch.no_grad()
    def action_probabilities(self, observations: Any, skills: np.ndarray) -> np.ndarray:
        inputs = [self._inputs(observations, np.full(len(observations), skill)) for skill in skills]
        distribution = self.model.policy.get_distribution(torch.from_numpy(np.concatenate(inputs)))
        logits = distribution.distribution.logits
        return logits.double().softmax(1).numpy().reshape(len(skills), len(observations), -1)

    def _inputs(self, observations: Any, skills: np.ndarray) -> np.ndarray:
        batch = iterate(batch_space(self.space, len(skills)), observations)
        pairs = zip(batch, np.eye(len(self.skills))[skills], strict=True)
        return np.array([with_skill(as_state(self.space, seen), code) for seen, code in pairs])
