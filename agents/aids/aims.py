"""Where restarted skills are sent, and the rewards they follow until they have their own visits.

DIAYN's reward, log rho_z(s) - log rho(s), is very low wherever a skill has not been, so no skill
leaves its vertex unaided. An aim is the same reward with a guess in the place of rho_z.
"""

import math

import numpy as np

from skillgeo.arrays import FloatArray, IntArray

_SMALLEST_MASS = 1e-12
# A target nobody visits would pay without bound, and the path to it would cease to matter.
_LARGEST_EXCESS = 6.0


def choose_targets(mean_marginal: FloatArray, count: int, rng: np.random.Generator) -> IntArray:
    """A state for each of `count` restarted skills. Unvisited ones come first, then rare ones are
    likelier, and none comes twice until all have come once."""
    rarity = 1 / (mean_marginal + 0.1 / len(mean_marginal))
    order = np.argsort(rng.exponential(size=len(rarity)) / rarity)
    order = order[np.argsort(mean_marginal[order] > 0, kind="stable")]
    return np.resize(order, count)


def promising_targets(
    count: int,
    mean: FloatArray,
    depths: IntArray,
    weight: float,
    gamma: float,
    rng: np.random.Generator,
) -> IntArray:
    """The states where a skill of this `weight` would be easiest to tell apart, give or take.

    With too few skills to go round, these are near the start: a rare state is rare for being far.
    """
    masses = np.maximum(gamma**depths, _SMALLEST_MASS)
    gains = masses * np.log(masses / (mean + weight * masses))
    return np.resize(np.argsort(-gains * (1 + 0.2 * rng.gumbel(size=len(gains)))), count)


def aim_at_states(
    targets: IntArray,
    mean: FloatArray,
    depths: IntArray,
    information: float,
    gamma: float,
    rng: np.random.Generator,
) -> FloatArray:
    """(N, S): each guess hurries to its target and stays there.

    A state `depth` steps from the start can hold a mass of gamma^depth, and gets 1 - gamma of that
    from a skill passing through. Targets get a random bonus, for those where no skill can stay.
    """
    count = len(targets)
    staying = depths * math.log(gamma) - np.log(mean + _SMALLEST_MASS)
    passing = math.log(1 - gamma)
    goals = np.clip(staying[targets], information, information + _LARGEST_EXCESS)
    goals -= passing * rng.random(count)
    rewards = np.minimum(staying, goals[:, None]) + passing
    rewards[np.arange(count), targets] = goals
    return np.asarray(rewards)
