"""The learned prior over skills, p(z)."""

import numpy as np

from skillgeo.arrays import FloatArray

# No weight reaches zero, so that log p(z) stays finite and a skill that improves can come back.
SMALLEST_WEIGHT = 1e-30
_TINY = np.finfo(np.float64).tiny
_EVEN_SHARE = 1e-4


def step_prior(weights: FloatArray, divergences: FloatArray, step: float = 1.0) -> FloatArray:
    """One damped Blahut-Arimoto step: log p(z) += step * KL(rho_z || rho).

    Any estimate of the divergences will do, such as each skill's mean DIAYN reward.

    >>> step_prior(np.array([0.5, 0.5]), np.log([1.0, 3.0])).round(2).tolist()
    [0.25, 0.75]
    """
    scaled = weights * np.exp(step * (divergences - divergences.max()))
    return np.asarray(np.maximum(scaled / scaled.sum(), SMALLEST_WEIGHT))


def bounded_prior(weights: FloatArray) -> FloatArray:
    """The prior as it enters a reward: an even share bounds what a dead skill is paid."""
    return (1 - _EVEN_SHARE) * weights + _EVEN_SHARE / len(weights)


def skill_divergences(marginals: FloatArray, weights: FloatArray) -> FloatArray:
    """(K,): KL(rho_z || rho), from (K, S) marginals. Their mean under `weights` is I(s; z)."""
    return _mean_log(marginals, marginals) - marginals @ _log(weights @ marginals)


def fit_prior(marginals: FloatArray, weights: FloatArray, iterations: int) -> FloatArray:
    """Take up to `iterations` steps on fixed marginals, each as long as still gains information.

    A step of 1 always gains, but crawls where skills overlap, so longer ones are tried first.
    """
    negative_entropy = _mean_log(marginals, marginals)
    divergences = negative_entropy - marginals @ _log(weights @ marginals)
    step = 1.0
    for _ in range(iterations):
        information = weights @ divergences
        if divergences.max() <= information * (1 + 1e-6):
            break
        trial = step_prior(weights, divergences, step)
        trial_divergences = negative_entropy - marginals @ _log(trial @ marginals)
        if step == 1 or trial @ trial_divergences > information:
            weights, divergences, step = trial, trial_divergences, step * 1.5
        else:
            step = max(1.0, step / 4)
    return weights


def _log(masses: FloatArray) -> FloatArray:
    return np.asarray(np.log(np.maximum(masses, _TINY)))


def _mean_log(marginals: FloatArray, masses: FloatArray) -> FloatArray:
    return np.asarray(np.einsum("zs,zs->z", marginals, _log(masses)))
