"""DIAYN with counts for a discriminator, a learned prior and recycled skills."""

import math
from dataclasses import dataclass, replace

import numpy as np

from skillgeo.agents.aids.aims import aim_at_states, choose_targets, promising_targets
from skillgeo.agents.aids.counts import VisitCounts
from skillgeo.agents.aids.far_states import lengthened, outposts
from skillgeo.agents.aids.prior import fit_prior, skill_divergences
from skillgeo.agents.aids.restarts import merge_skills, weakest_skills
from skillgeo.agents.config import has_many_starts
from skillgeo.agents.saved import distribution, shaped
from skillgeo.agents.tabular.config import TabularConfig
from skillgeo.agents.tabular.episodes import Wave, note_depths
from skillgeo.agents.tabular.training import Training, affordable_skills
from skillgeo.agents.tabular.values import widened
from skillgeo.arrays import Array, BoolArray, FloatArray, IntArray, StateDict
from skillgeo.envs.simulator import Simulator

_RECYCLE_UNTIL = 0.7  # of the budget
_LEARN_UNTIL = 0.88  # then stochastic skills are only measured, so that the prior fits them
_AIMED_ROUNDS = 2  # a restarted skill follows its aim for so long
_MEASURED = 0.65  # of a round's episodes, where they are random; the others explore
_EPISODES_PER_RESTART = 400
_FREE_LOSS = 1e-4  # a skill is spare if losing it costs less than this share of the information
_PATIENCE = 14.0  # see ActionValues
_REMEMBERED_ROUNDS = 3  # of samples, in the step size of an old skill
_LARGEST_PLAN = 2e8  # steps; a larger budget buys more rounds, not larger ones, to bound memory
_FEW_SKILLS = 16
_FIRST_TEMPERATURE = 1.5  # times what one action can decide
_COOLED = 0.7  # of the budget
_BRIEF = 16  # the shortest horizon
_UNREACHED = 2**30  # the depth of a state not yet placed


@dataclass(frozen=True)
class _Pace:
    """What depends on whether a single episode tells all about a skill."""

    kept_counts: float  # from one round to the next
    shield: int  # rounds in which a restarted skill cannot be restarted again
    restarts: float  # the largest share of the skills in one round
    rounds: int  # full-sized ones that the budget would pay for
    noise: float  # in the aims, in nats


_EXACT = _Pace(kept_counts=0.0, shield=3, restarts=0.5, rounds=400, noise=0.3)
_NOISY = _Pace(kept_counts=0.85, shield=5, restarts=0.2, rounds=60, noise=1.0)


def default_skills(num_states: int, starved: bool) -> int:
    """More skills than states, up to about 1,400 states; past that the tables stop growing.

    If `starved` of episodes, only a few: a skill judged on too few looks more distinct than it is.
    """
    if starved:
        return _FEW_SKILLS
    return min(max(32, num_states + min(num_states, 256)), affordable_skills(num_states))


class Diayn(Training):
    """A round plays the skills, refits the prior, restarts some, and learns the new rewards.

    The values are then a step ahead: `policies` stay those that `weights` were fitted to.
    """

    saved = ("rounds", "ages", "held", "aims", "depths", "brief")

    def __init__(
        self, simulator: Simulator, config: TabularConfig, gamma: float, seed: int
    ) -> None:
        super().__init__(simulator, config, gamma, seed)
        self._starved = has_many_starts(simulator) and not simulator.batched
        count = config.num_skills or default_skills(self.size, self._starved)
        exploration = float(self._starved) if config.exploration is None else config.exploration
        self.config = replace(config, num_skills=count, exploration=exploration).with_aids(True, {})
        self.allocate(count, count, config.entropy_weight)
        self.counts = VisitCounts(count)
        self.rounds = 0
        self.ages = np.zeros(count, dtype=np.int64)  # rounds since each skill was restarted
        self.held = np.zeros(count, dtype=np.bool_)  # these keep their policies
        self.aims: FloatArray = np.zeros((0, count))  # (S, K)
        self.depths = np.zeros(0, dtype=np.int64)  # the fewest steps seen to reach each state
        # Where steps are dear, waves are brief until some episode outlasts one.
        self.brief = not simulator.batched
        self.best: StateDict = {"information": -1.0}  # the skills that a trial has to beat

    @property
    def default_steps(self) -> int:
        count = len(self.weights)
        one_episode_each = count * self.horizon
        if self._starved:
            return 2_000_000
        if not self.simulator.batched:
            return int(np.clip(100 * one_episode_each, 5e5, 1e6))
        # A step updates every skill, so its cost grows with their number.
        return int(max(4e7, min(2500 * one_episode_each, 1.5e8, 6e10 / count)))

    @property
    def _pace(self) -> _Pace:
        return _NOISY if self.stochastic else _EXACT

    @property
    def _on_trial(self) -> bool:
        """Whether restarts are trials, undone unless they gain.

        With far fewer skills than states every skill is of use, so a restart can lose information.
        Telling needs exact measurements.
        """
        scarce = 1.5 * len(self.weights) < max(self.size, len(self.book))
        return (
            bool(scarce and self.config.recycle and self.config.learn_prior) and not self.stochastic
        )

    def round(self, progress: float, budget: int) -> dict[str, float]:
        count, horizon = len(self.weights), self._horizon(budget)
        affordable = budget - self.sampler.steps >= count * horizon
        learning = self.rounds == 0 or (
            affordable and (progress < _LEARN_UNTIL or not self.stochastic)
        )
        policies, kept = self.policies, np.ones(count)
        if learning and self.rounds:
            policies = widened(self.values.policies(), len(policies), 1 / self.num_actions)
            policies[:, self.held] = self.policies[:, self.held]
            kept = np.where(self.ages > _AIMED_ROUNDS + 1, self._pace.kept_counts, 0.0)

        waves = self._sample(policies, kept > 0, horizon, learning, budget)
        self.policies = widened(policies, len(self.book), 1 / self.num_actions)
        self.counts.fade(kept)
        if self.brief:
            terminal = self.book.terminal
            self.brief = all(terminal[wave.successors].any(axis=0).all() for wave in waves)
        self.counts.widen(len(self.book))
        if learning or len(waves[0].states) == horizon:  # the budget's last scrap is no episode
            self.count(self.counts.table, waves)
        marginals = self.counts.marginals()
        if self.config.learn_prior:
            # A skill that has changed needs some weight to grow from.
            start = 0.99 * self.weights + 0.01 / count if learning else self.weights
            self.weights = fit_prior(marginals, start, iterations=100)
        information = float(self.weights @ skill_divergences(marginals, self.weights))
        if self._on_trial and self.ages.min() >= self._pace.shield:
            information = self._keep_the_better(information)
            marginals = self.counts.marginals()

        # Noisy estimates cannot show that a gain of a tenth of a percent is not to be had.
        seen, reached = len(self.book), int(marginals.any(axis=0).sum())
        searching = self.config.far_states and not self._on_trial and reached < seen
        settled = not (self.stochastic or searching)
        self.plateau.note(information, seen, reached, self.sampler.steps, settled)

        restarted = np.zeros(0, dtype=np.int64)
        if learning:
            self._widen(waves)
            heat = self._heat(waves, progress)
            self.values.temperature = self.config.entropy_weight + heat
            if self.config.recycle and progress < _RECYCLE_UNTIL and not heat:
                restarted = self._choose_restarts(marginals, information, progress, waves)
                self._aim(restarted, marginals, information)
            if heat:  # no skill has an aim to follow
                self.ages = np.maximum(self.ages, _AIMED_ROUNDS)
            self._learn(waves, marginals, restarted)
        self.rounds += 1
        return {
            "information_estimate": information,
            "restarted_skills": len(restarted),
            "states_seen": len(self.book),
        }

    def state_dict(self) -> StateDict:
        own = {"counts": self.counts.state_dict(), "best": self.best}
        return super().state_dict() | own | {"temperature": self.values.temperature}

    def load_state_dict(self, state: StateDict) -> None:
        super().load_state_dict(state)
        self.counts.load_state_dict(state["counts"])
        self.values.temperature = state.get("temperature", self.config.entropy_weight)
        self.best = best = state["best"]
        count, states = self.config.num_skills or 0, len(self.book)
        shaped("counts", self.counts.table, count, min(self.counts.table.shape[1], states))
        shaped("depths", self.depths, min(len(self.depths), states))
        shaped("aims", self.aims, len(self.depths), count)
        for name in ("weights", "ages", "held"):
            shaped(name, getattr(self, name), count)
        if best["information"] >= 0:
            known = min(len(best["policies"]), states)
            distribution("best policies", best["policies"], known, count, self.num_actions)
            distribution("best weights", best["weights"], count)
            shaped("best counts", best["counts"]["table"], count, known)

    def _horizon(self, budget: int) -> int:
        if self.config.horizon is not None:
            return self.horizon
        if self.brief:
            return _BRIEF
        deepest = int(self.depths[self.depths < _UNREACHED].max(initial=0))
        wanted = lengthened(self.horizon, deepest) if self.config.far_states else self.horizon
        return min(wanted, max(_BRIEF, budget // (20 * len(self.weights))))

    def _heat(self, waves: list[Wave], progress: float) -> float:
        """A fading temperature, under which skills part along their largest differences first.

        With many starts, greedy skills settle at once on an arbitrary choice for each, and no
        restart finds a better one for all. An action that ends an episode decides 1 / (1 - gamma)
        steps' pay, so the temperature follows how often one does; under one step's it is dropped.
        """
        if not self.config.exploration:
            return 0.0
        ending = np.mean([self.book.terminal[wave.successors].mean() for wave in waves])
        first = _FIRST_TEMPERATURE * self.config.exploration * ending / (1 - self.gamma)
        heat = float(first * (1 - progress / _COOLED))
        return heat if heat > 1 else 0.0

    def _sample(
        self, policies: Array, counted: BoolArray, horizon: int, learning: bool, budget: int
    ) -> list[Wave]:
        """Episodes that measure the skills, and others that explore around them.

        Only the `counted` skills have counts that still describe their policies.
        """
        count, total = len(self.weights), min(budget, _LARGEST_PLAN) / horizon
        episodes = min(count + 2 * self.size * self.num_actions, max(2 * count, total / 30))
        # Rounds grow as the run goes on: early ones need to be many, and late ones precise.
        episodes = max(episodes, min(self.sampler.steps / horizon / 12, total / self._pace.rounds))
        episodes, horizon = self.fit(episodes, horizon, budget)

        everyone = self.rng.permutation(count)[: episodes if learning else 0]
        further = 0 if learning else episodes
        if learning and self.stochastic:
            further = max(0, int(_MEASURED * episodes) - len(everyone))
        # Precision matters for the skills that carry weight, and for those yet to be judged.
        roots = np.sqrt(self.weights)
        young = self.ages <= self._pace.shield
        shares = roots / roots.sum() + young / max(young.sum(), 1) + 0.2 / count
        measuring = self._allot(shares, further)

        # Explore mostly with the skills that go where few others do.
        visited = (self.counts.table > 0) & counted[:, None]
        reach = 0.1 + visited @ (1 / np.maximum(visited.sum(axis=0), 1))
        exploring = self._allot(reach, episodes - len(everyone) - further)
        skills = np.concatenate([everyone, measuring, exploring])
        return self.play(policies, skills, len(exploring), horizon)

    def _allot(self, shares: FloatArray, episodes: int) -> IntArray:
        """A skill for each episode, in proportion to `shares` to within one episode."""
        marks = (np.arange(episodes) + self.rng.random()) / max(episodes, 1)
        return np.searchsorted(np.cumsum(shares / shares.sum())[:-1], marks)

    def _keep_the_better(self, information: float) -> float:
        if information > self.best["information"]:
            self.best = {
                "information": information,
                "policies": self.policies,
                "weights": self.weights,
                "counts": self.counts.state_dict(),
            }
        self.policies = widened(self.best["policies"], len(self.book), 1 / self.num_actions)
        self.weights = self.best["weights"]
        self.counts.load_state_dict(self.best["counts"])
        self.counts.widen(len(self.book))
        return float(self.best["information"])

    def _widen(self, waves: list[Wave]) -> None:
        self.depths = widened(self.depths, len(self.book), _UNREACHED)
        if (self.depths == _UNREACHED).any() or self.rounds % 4 == 0:
            for wave in waves:
                note_depths(self.depths, wave.states, wave.successors, wave.ended)
        self.aims = widened(self.aims, len(self.book), math.log(1 - self.gamma))

    def _choose_restarts(
        self, marginals: FloatArray, information: float, progress: float, waves: list[Wave]
    ) -> IntArray:
        count, weights = len(self.weights), self.weights
        if self.rounds == 0:
            return np.arange(count)
        eligible = self.ages >= self._pace.shield
        if not self.config.learn_prior:
            most = math.ceil(0.1 * count * (1 - progress / _RECYCLE_UNTIL))
            return weakest_skills(marginals, weights, eligible, most)
        spare = eligible & ~self._outposts(marginals)
        most = math.ceil(self._pace.restarts * count)
        if self.stochastic:
            # A skill judged on a handful of episodes looks far more distinct than it is.
            most = min(most, 4 + sum(len(wave.skills) for wave in waves) // _EPISODES_PER_RESTART)
        freed, _ = merge_skills(marginals, weights, spare, most, loss=_FREE_LOSS * information)
        if self._on_trial:
            drawn = np.argsort(weights * self.rng.random(count))[: math.ceil(count / 24)]
            return np.union1d(freed, drawn) if eligible.all() else freed[:0]
        # If none is spare, the least useful may still do better elsewhere.
        if len(freed) == 0 and eligible.all() and progress < _RECYCLE_UNTIL / 2:
            freed, _ = merge_skills(marginals, weights, eligible, math.ceil(count / 16), math.inf)
        return freed

    def _aim(self, skills: IntArray, marginals: FloatArray, information: float) -> None:
        rng, gamma, depths = self.rng, self.gamma, self.depths
        mean = self.weights @ marginals
        if self._on_trial:
            weight = 1 / len(self.weights)
            mean = np.maximum(mean - self.weights[skills] @ marginals[skills], 0)
            targets = promising_targets(len(skills), mean, depths, weight, gamma, rng)
            mean += weight * (1 - gamma) * gamma**depths
        else:
            targets = choose_targets(mean, len(skills), rng)
        aims = aim_at_states(targets, mean, depths, information, gamma, rng)
        aims += self._pace.noise * rng.random((len(aims), 1)) * rng.standard_normal(aims.shape)
        self.aims[:, skills] = aims.T
        self.ages[skills] = 0

    def _learn(self, waves: list[Wave], marginals: FloatArray, restarted: IntArray) -> None:
        terminal = self.book.terminal
        rewards = self.counts.rewards(self.weights)
        levels = np.einsum("zs,zs->z", marginals, rewards)  # what each skill can expect per step
        aimed = (self.ages < _AIMED_ROUNDS) & bool(self.config.recycle)
        rewards[aimed] = self.aims[:, aimed].T
        levels[aimed] = rewards[aimed].max(axis=1)
        if self.config.absorbing:
            # A constant changes no policy here, and taking it out keeps old values nearly right.
            # A terminal state is paid the entropy bonus of acting at random.
            bonus = self.values.temperature * math.log(self.num_actions)
            rewards -= levels[:, None] + bonus * ~terminal
            levels[:] = 0
        rewards[:, terminal] *= self.discounting(self.horizon).terminal_pay

        # Values start at those of passing through states for ever. Higher ones would take many
        # samples of every action to wear off, and far from the start there are few.
        initial = (levels + math.log(1 - self.gamma)) / (1 - self.gamma)
        self.values.widen(len(self.book), initial)
        self.values.table[:, :, restarted] = initial[restarted]
        self.values.next_round()
        remembered = np.clip(self.ages - _AIMED_ROUNDS, 0, _REMEMBERED_ROUNDS).astype(float)
        self.values.learn(self.replayed(waves), rewards, terminal, remembered, _PATIENCE)
        settled = self._on_trial & (self.ages >= self._pace.shield)
        self.held = (self._outposts(marginals) | settled) & ~aimed & (not self.stochastic)
        self.ages += 1

    def _outposts(self, marginals: FloatArray) -> BoolArray:
        return outposts(marginals, self.weights) & bool(self.config.far_states)
