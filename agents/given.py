"""Skills from any codebase, as a plain function or an object, behind the `Skills` protocol."""

import sys
from collections.abc import Callable
from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from skillgeo.agents.config import MOST_SKILLS
from skillgeo.arrays import Array, FloatArray, draw_columns
from skillgeo.envs import spaces
from skillgeo.envs.lookup import resolve_named, summary
from skillgeo.errors import UserError

_ROUNDING = 1e-2  # by which probabilities may miss a sum of 1: half precision does


class GivenSkills:
    """`policy(observation, skill)` returns an action or, for finite actions, their probabilities.

    An object is asked in batches if it has `action_probabilities(observations, skills)` or
    `predict(observations, skills)`. One with a `reset()` remembers: it plays one episode at a time.
    `skills` is a count or an array of vectors. It and `weights` default to the object's own.
    """

    def __init__(
        self,
        policy: Any,
        observation_space: Space[Any],
        action_space: Space[Any],
        skills: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        seed: int = 0,
    ) -> None:
        self.policy = policy
        self.observation_space, self.action_space = observation_space, action_space
        self.actions = spaces.action_list(action_space)
        self.reset: Callable[[], Any] | None = getattr(policy, "reset", None)
        if skills is None:
            skills = getattr(policy, "skills", None)
            weights = getattr(policy, "weights", None) if weights is None else weights
        self.skills = _checked_skills(skills)
        self.weights = _checked_weights(weights, len(self.skills))
        self._predicts = hasattr(policy, "predict")
        self._tabulates = self.actions is not None and hasattr(policy, "action_probabilities")
        self._rng = np.random.default_rng(seed)
        if self._predicts and list(signature(policy.predict).parameters)[1:2] == ["state"]:
            raise UserError(
                f"{type(policy).__name__}.predict takes no skill. Give a function "
                "policy(observation, skill) that puts the skill into its input."
            )
        if not (callable(policy) or self._predicts or self._tabulates):
            raise UserError(
                "policy must be a function policy(observation, skill), or an object with "
                f"predict or action_probabilities, not {type(policy).__name__}."
            )

    def predict(
        self, observation: Any, skill: Any, deterministic: bool = False
    ) -> tuple[Any, None]:
        batched = spaces.is_batch(self.observation_space, observation)
        batch = observation if batched else spaces.stack(self.observation_space, [observation])
        count = len(spaces.split(self.observation_space, batch)[0])
        skills = np.broadcast_to(skill, (count, *self.skills.shape[1:]))
        if self.actions is None:
            actions = self._continuous(self._answers(batch, skills, deterministic), count)
        else:
            table = self.probabilities(batch, skills, deterministic)
            columns = table.argmax(axis=1) if deterministic else draw_columns(table, self._rng)
            actions = self.actions[columns]
        return actions if batched else actions[0], None

    def probabilities(
        self, observations: Any, skills: Array, deterministic: bool = False
    ) -> FloatArray:
        """(N, A): one answer for each observation and its skill. An action has probability 1."""
        assert self.actions is not None
        count, width = len(skills), len(self.actions)
        answers = self._answers(observations, skills, deterministic)
        listed = self.actions.reshape(width, -1)
        if answers.shape[1] == listed.shape[1]:
            table = (answers[:, None] == listed).all(axis=2).astype(float)
            if not table.any(axis=1).all():
                wrong = answers[table.any(axis=1).argmin()].squeeze()
                raise UserError(f"The policy returned {wrong}, no action of {self.action_space}.")
            return np.asarray(table)
        if answers.shape != (count, width):
            raise UserError(
                f"The policy returned {answers.shape[1]} numbers. It must return an action of "
                f"{self.action_space}, or {width} probabilities."
            )
        sums = answers.sum(axis=1, keepdims=True)
        sound = (answers >= 0).all(axis=1) & (np.abs(sums[:, 0] - 1) <= _ROUNDING)
        if not sound.all():
            raise UserError(
                f"The policy returned {answers[sound.argmin()].round(4)}, which are not "
                "probabilities. For logits return their softmax, and for values their argmax."
            )
        return np.asarray(answers / sums)

    def _continuous(self, answers: FloatArray, count: int) -> Array:
        space = self.action_space
        if not isinstance(space, Box) or answers.shape[1] != space.low.size:
            raise UserError(f"The policy gave {answers.shape[1]} numbers: no action of {space}.")
        if not np.isfinite(answers).all():
            raise UserError("The policy returned an action that is not finite.")
        actions = np.clip(answers.reshape(count, *space.shape), space.low, space.high)
        return np.asarray(actions, space.dtype)

    def _answers(self, observations: Any, skills: Array, deterministic: bool) -> FloatArray:
        """What the policy says, as one row of numbers for each question."""
        observations, skills = deepcopy(observations), skills.copy()  # it may write into them
        try:
            answers = self._ask(observations, skills, deterministic)
            return np.asarray(answers, dtype=float).reshape(len(skills), -1)
        except UserError:
            raise
        except Exception as error:
            raise UserError(f"The policy failed: {summary(error)}") from error

    def _ask(self, observations: Any, skills: Array, deterministic: bool) -> Any:
        if self._tabulates:
            kinds, which = np.unique(skills, axis=0, return_inverse=True)
            table = np.empty((len(skills), len(self.actions)))  # type: ignore[arg-type]
            for number, skill in enumerate(kinds):
                rows = np.flatnonzero(which == number)
                asked = spaces.take(observations, rows)
                table[rows] = _plain(self.policy.action_probabilities(asked, skill[None]))[0]
            return table
        if self._predicts:
            wanted = deterministic and "deterministic" in signature(self.policy.predict).parameters
            options = {"deterministic": True} if wanted else {}
            return _plain(self.policy.predict(observations, skills, **options))
        each = skills.tolist() if skills.ndim == 1 else skills
        questions = zip(spaces.unstack(self.observation_space, observations), each, strict=True)
        return [_plain(self.policy(observation, skill)) for observation, skill in questions]


def import_policy(name: str) -> Any:
    """The function or object that `module:name` stands for. A class is called with no arguments."""
    try:
        found = resolve_named(name)
        return found() if isinstance(found, type) else found
    except Exception as error:
        raise UserError(f"policy={name} cannot be loaded: {summary(error)}") from error


def import_name(policy: Any) -> str | None:
    """The `module:name` under which another process would find this very function, if any."""
    module, name = getattr(policy, "__module__", "__main__"), getattr(policy, "__name__", "")
    found = module != "__main__" and getattr(sys.modules.get(module), name, None) is policy
    return f"{module}:{name}" if found else None


def _plain(answer: Any) -> Any:
    """A copy of an answer, without SB3's `(action, None)` around it, or torch's graph behind it."""
    if isinstance(answer, tuple) and len(answer) == 2 and answer[1] is None:
        answer = answer[0]
    if hasattr(answer, "detach"):
        answer = answer.detach().cpu().double().numpy()
    return np.array(answer, dtype=float)


def _checked_skills(skills: ArrayLike | None) -> Array:
    wanted = "skills must be their number, or a (K, D) array with a vector for each"
    try:
        given = _plain(skills)
    except (TypeError, ValueError):
        raise UserError(f"{wanted}.") from None
    count = len(given) if given.ndim else given
    whole = given.ndim == 2 or (given.ndim < 2 and (given % 1 == 0).all())
    if not (np.isfinite(given).all() and whole):
        raise UserError(f"{wanted}, not {skills!r}.")
    if not 1 <= count <= MOST_SKILLS:
        raise UserError(f"There must be from 1 to {MOST_SKILLS:,} skills, not {int(count):,}.")
    if given.ndim == 2:  # in the precision that the policy was trained with
        return np.array(skills.detach().cpu() if hasattr(skills, "detach") else skills)  # type: ignore[union-attr]
    return np.asarray(given, np.int64) if given.ndim else np.arange(int(count))


def _checked_weights(weights: ArrayLike | None, count: int) -> FloatArray:
    if weights is None:
        return np.full(count, 1 / count)
    try:
        given = _plain(weights)
    except (TypeError, ValueError):
        given = np.empty(0)
    if given.shape != (count,) or not (given >= 0).all() or not abs(given.sum() - 1) <= _ROUNDING:
        raise UserError(f"weights must be {count} probabilities, one a skill, that sum to 1.")
    return np.asarray(given / given.sum())
