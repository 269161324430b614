"""What a neural agent is paid for: an objective's skills, or the environment's own task."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from numpy.random.mtrand import get_bit_generator
from torch import Tensor

from skillgeo.agents.aids.far_states import breadth
from skillgeo.agents.aids.novelty import Novelty
from skillgeo.agents.aids.online import MOST_PAIRS, OnlineAids
from skillgeo.agents.aids.prior import bounded_prior, step_prior
from skillgeo.agents.aids.restarts import Restarts
from skillgeo.agents.aids.switches import NAMES
from skillgeo.agents.networks.torch_state import optimizer_state, to_arrays, to_tensors
from skillgeo.agents.objectives.base import MOST_ACTIVATIONS, Batch, Objective, load_optimizer
from skillgeo.agents.saved import distribution, shaped, whole
from skillgeo.agents.sb3.config import DiscoveryConfig
from skillgeo.agents.sb3.experience import Experience, Steps, WeightedSteps
from skillgeo.arrays import Array, BoolArray, FloatArray, IntArray, StateDict
from skillgeo.envs.horizon import Discounting
from skillgeo.errors import UserError

_PRIOR_STEP = 0.3  # of a Blahut-Arimoto step, for each window of fresh episodes
_PAIRS_A_ROUND = 1 << 17

Depths = Callable[[], IntArray] | None  # the steps to each state, if the learner keeps track


class Rewards(ABC):
    """Draws the skill of each episode, and rewards transitions."""

    skills: Array
    weights: FloatArray

    @abstractmethod
    def draw(self, count: int) -> Array:
        """(count, columns): the skills of new episodes."""

    @abstractmethod
    def __call__(self, steps: Steps) -> Tensor:
        """(N,) rewards. A terminating step's includes all that comes after it."""

    @abstractmethod
    def update(
        self,
        experience: Experience,
        fresh: int,
        window: int,
        progress: float,
        depths: Depths = None,
    ) -> tuple[dict[str, float], Restarts | None]:
        """Learn from the last `window` transitions, of which `fresh` are new.

        Returns the metrics to log, and the skills that the agent should restart.
        """

    @abstractmethod
    def state_dict(self) -> StateDict: ...

    @abstractmethod
    def load_state_dict(self, state: StateDict) -> None: ...


class TaskRewards(Rewards):
    """One skill, paid the environment's rewards in units of the largest that it has seen."""

    def __init__(self, skill: Array, device: torch.device) -> None:
        self.skills, self.weights = np.arange(1), np.ones(1)
        self.skill, self._device, self._unit = skill, device, 0.0

    def draw(self, count: int) -> Array:
        return np.tile(self.skill, (count, 1))

    def __call__(self, steps: Steps) -> Tensor:
        return torch.as_tensor(steps.rewards / (self._unit or 1.0), device=self._device)

    def update(
        self,
        experience: Experience,
        fresh: int,
        window: int,
        progress: float,
        depths: Depths = None,
    ) -> tuple[dict[str, float], Restarts | None]:
        rewards = experience.latest(fresh).rewards
        self._unit = max(self._unit, float(np.abs(rewards).max()))
        return {"reward": float(rewards.mean())}, None

    def state_dict(self) -> StateDict:
        return {"unit": self._unit}

    def load_state_dict(self, state: StateDict) -> None:
        self._unit = state["unit"]


def obstacles(objective: Objective) -> dict[str, str]:
    """Why each aid that cannot help this objective, in its world, cannot."""
    if not objective.skills.discrete:
        return dict.fromkeys(NAMES, "the aids need discrete skills (objective.skills=discrete)")
    count = objective.features.count
    if count is not None and count * objective.skills.size <= MOST_PAIRS:
        return {}
    reason = (
        "it counts visits to states, so it needs a finite world, with at most "
        f"{MOST_PAIRS:,} pairs of a skill and a state"
    )
    # Without counts, the prior can still follow rewards that estimate each skill's divergence.
    spared = ["learn_prior"] if objective.maximises_information else []
    return {name: reason for name in NAMES if name not in spared}


class Discovery(Rewards):
    """An objective's rewards, with the aids. Skills are drawn evenly, whatever the prior."""

    def __init__(
        self, objective: Objective, config: DiscoveryConfig, discounting: Discounting
    ) -> None:
        self.objective, self.discounting = objective, discounting
        self.config = config = config.with_aids(objective.aided, obstacles(objective))
        self.skills = objective.skills.representatives(len(objective.log_prior))
        self.weights = np.full(len(self.skills), 1 / len(self.skills))
        self._device = objective.log_prior.device
        self._deck = np.zeros(0, np.int64)
        self._informative = objective.maximises_information
        self._countable = not obstacles(objective)
        self.aids: OnlineAids | None = None
        if self._countable and (config.learn_prior or config.recycle or config.novelty):
            states = objective.features.count or 0
            wider = breadth(states) if config.far_states and config.novelty_grows else 1.0
            self.aids = OnlineAids(
                len(self.skills),
                states,
                bool(config.learn_prior),
                bool(config.recycle),
                Novelty((config.novelty or 0.0) * wider, states),
                pays_prior=not self._informative,
                gamma=discounting.gamma,
            )

    def draw(self, count: int) -> Array:
        space = self.objective.skills
        if not space.discrete:
            return space.sample(count).numpy()
        # Dealt from shuffled decks, so that every skill has the same number of episodes.
        if count > len(self._deck):
            decks = np.random.rand(count // space.size + 1, space.size).argsort()  # noqa: NPY002
            self._deck = np.append(self._deck, decks)
        dealt, self._deck = self._deck[:count], self._deck[count:]
        return dealt[:, None]

    def __call__(self, steps: Steps) -> Tensor:
        count, ended = len(steps), np.flatnonzero(steps.terminated & self.discounting.absorbing)
        absorbed = np.arange(count + len(ended)) >= count
        if len(ended):
            steps = steps.take(np.append(np.arange(count), ended)).staying(absorbed)
        rewards = self._reward(self._batch(steps, np.ones(len(steps), np.float32), absorbed))
        if self.aids is not None:
            rewards = self.aids.shape(rewards, *self._cells(steps.next_states, steps.skills))
        rewards[ended] += (self.discounting.terminal_pay - 1) * rewards[count:]
        return self._tensor(rewards[:count])

    @torch.no_grad()
    def _reward(self, batch: Batch) -> Array:
        rewards = self.objective.transition_reward(batch)
        if rewards.shape != batch.weights.shape:  # any other shape would broadcast without a word
            raise UserError(
                f"{type(self.objective).__name__}.reward must return shape "
                f"{tuple(batch.weights.shape)}, not {tuple(rewards.shape)}."
            )
        return rewards.cpu().numpy().astype(np.float32)

    def update(
        self,
        experience: Experience,
        fresh: int,
        window: int,
        progress: float,
        depths: Depths = None,
    ) -> tuple[dict[str, float], Restarts | None]:
        objective, turnover = self.objective, fresh / window
        pooling, batch = self._countable and self._informative, None
        # The aids pass over all their counts, so in a large world they act every few rounds.
        pairs = 0 if self.aids is None else self.aids.counts.table.size
        stride = max(1, min(pairs // _PAIRS_A_ROUND, window // (2 * fresh)))
        aids = None if experience.added // fresh % stride else self.aids
        if aids is not None or pooling:
            states, skills, masses = experience.masses(window, self.discounting)
            if aids is not None:
                numbers, indices = self._cells(states, skills)
                aids.count(indices, numbers, masses, stride * turnover)
            if pooling:  # the objective judges single states, so a row for each pair is enough
                states_, skills_ = self._tensor(states), self._skill_tensor(skills)
                batch = Batch(states_, states_, skills_, self._tensor(masses.astype(np.float32)))
        if batch is None:
            if not len((visits := self._draw_visits(experience, window)).weights):
                return {}, None
            batch = self._batch(visits.steps, visits.weights, visits.absorbed)
        metrics = objective.train().update(batch)
        objective.eval()

        if self._informative:
            divergences = self._divergences(batch)
            metrics["information_estimate"] = float(self.weights @ divergences)
            if self.aids is None and self.config.learn_prior:
                self.weights = step_prior(self.weights, divergences, _PRIOR_STEP * turnover)
        restarts = None
        if aids is not None:
            rng = np.random.Generator(get_bit_generator())  # the agent's own, while it trains
            self.weights, restarts = aids.update(
                self.weights, depths, stride * turnover, progress, rng
            )
        if self.aids is not None:
            metrics["recycled_skills"] = self.aids.restarts.recycled
        if self._informative:
            objective.log_prior.copy_(self._tensor(np.log(bounded_prior(self.weights))))
        return metrics, restarts

    def _draw_visits(self, experience: Experience, window: int) -> WeightedSteps:
        if self.objective.final_states_only:
            return experience.endings(window)
        wanted = max(2048, self.objective.updates * self.objective.batch_size)
        fitting = MOST_ACTIVATIONS // (8 * self.objective.features.codec.size)
        return experience.visits(window, self.discounting, max(1, min(wanted, fitting)))

    def _divergences(self, batch: Batch) -> FloatArray:
        """(K,): each skill's mean reward under its marginal, which estimates KL(rho_z || rho)."""
        rewards = self._reward(Batch(batch.states, batch.states, batch.skills, batch.weights))
        skills, weights = batch.skills.cpu().numpy(), batch.weights.cpu().numpy()
        totals = np.bincount(skills, weights, len(self.skills))
        sums = np.bincount(skills, weights * rewards, len(self.skills))
        means = np.full(len(totals), sums.sum() / totals.sum())  # for a skill that has yet to act
        np.divide(sums, totals, out=means, where=totals > 0)
        return means

    def _cells(self, states: Array, skills: Array) -> tuple[IntArray, IntArray]:
        return self.objective.features.numbers(states), skills[:, 0].astype(np.int64)

    def _batch(self, steps: Steps, weights: Array, absorbed: BoolArray) -> Batch:
        tensors = {name: self._tensor(array) for name, array in steps.arrays().items()}
        tensors["skills"] = self.objective.skills.from_columns(tensors["skills"])
        return Batch(**tensors, weights=self._tensor(weights), absorbed=self._tensor(absorbed))

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self._device)

    def _skill_tensor(self, columns: Array) -> Tensor:
        return self.objective.skills.from_columns(self._tensor(columns))

    def state_dict(self) -> StateDict:
        return {
            "skills": self.skills,
            "weights": self.weights.copy(),
            "deck": self._deck,
            "objective": to_arrays(self.objective.state_dict()),
            "optimizer": optimizer_state(self.objective.optimizer),
            "steering": self.aids and self.aids.state_dict(),
        }

    def load_state_dict(self, state: StateDict) -> None:
        saved = shaped("skills", state["skills"], *self.skills.shape)
        self.skills = self.skills if self.objective.skills.discrete else saved
        self.weights = distribution("weights", state["weights"], len(self.skills))
        self._deck = whole("deck", state["deck"], 0, len(self.skills) - 1)
        self.objective.load_state_dict(to_tensors(state["objective"]))
        load_optimizer(self.objective.optimizer, state["optimizer"])
        if self.aids is not None:
            self.aids.load_state_dict(state["steering"])
