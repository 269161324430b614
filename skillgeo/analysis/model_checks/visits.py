"""Rollouts on the real environment, set against the model's polytope and its exact marginals."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from skillgeo.analysis.skills import SkillSet
from skillgeo.arrays import Array, BoolArray, FloatArray, in_use
from skillgeo.geometry.budget import Budget
from skillgeo.geometry.checks import as_floats
from skillgeo.geometry.information import total_variation
from skillgeo.geometry.polytope.projection import project

if TYPE_CHECKING:
    from skillgeo.envs.rollouts.visits import Visits

FALSE_ALARM = 1e-5  # the chance, at most, that a right model is called wrong


def check_visits(
    skills: SkillSet, visits: "Visits", seconds: float
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Compare discounted visit counts with the model; return the figures and the arrays.

    Three distances are tested, as each sees faults that the others miss: every skill's, their
    weighted mean, and that of all the counts pooled. With a right model, none exceeds the bias
    of cutting episodes short, gamma^H, plus the noise of sampling.
    """
    marginals, weights = skills.marginals, skills.weights
    counts = as_floats("visits.counts", visits.counts, marginals.shape)
    episodes = np.broadcast_to(visits.episodes, weights.shape).astype(np.float64)
    truncation = skills.mdp.gamma ** int(visits.horizon) + 1e-9
    noise = np.where(_repeats_itself(skills), 0, 1 / episodes)

    # An episode's share of time in a state lies in [0, 1], which bounds its variance, and one
    # episode moves a distance by at most its weight, which bounds the tail (McDiarmid).
    shares = np.minimum(marginals / max(1 - truncation, 1e-9), 0.5)
    variances = shares * (1 - shares) * noise[:, None]
    usual = np.sqrt(variances).sum(axis=1) / 2
    joint_tail = math.sqrt(math.log(3 / FALSE_ALARM) * float(weights**2 @ noise) / 2)

    distances = total_variation(counts, marginals)
    allowances = truncation + usual + np.sqrt(math.log(3 * len(weights) / FALSE_ALARM) * noise / 2)
    worst = int(np.argmax(distances - allowances))
    tests = {
        "worst_skill": (distances[worst], allowances[worst]),
        "mean": (weights @ distances, truncation + weights @ usual + joint_tail),
        "pooled": (
            total_variation(weights @ counts, skills.prior),
            truncation + np.sqrt(weights**2 @ variances).sum() / 2 + joint_tail,
        ),
    }
    chosen, projected, divergences, gap = _project_heaviest(skills, counts, seconds)
    share = weights[chosen] / weights[chosen].sum()
    figures = {
        "episodes": int(episodes.min()),
        "horizon": int(visits.horizon),
        "truncation": truncation,
        "agrees": all(bool(distance <= allowed) for distance, allowed in tests.values()),
        "distances": {
            name: {"value": float(distance), "allowed": float(allowed)}
            for name, (distance, allowed) in tests.items()
        },
        "projection": {
            "skills": len(chosen),
            "divergence": float(share @ divergences),
            "gap": gap,
            "moved": float(share @ total_variation(projected, counts[chosen])),
            "from_exact": float(share @ total_variation(projected, marginals[chosen])),
        },
    }
    return figures, {"projected_skills": chosen, "projected_marginals": projected}


def _repeats_itself(skills: SkillSet) -> BoolArray:
    """(K,): whether all of a skill's episodes are alike in the model, which leaves no noise."""
    mdp = skills.mdp
    certain = (np.count_nonzero(skills.policies, axis=-1) == 1) | (skills.marginals == 0)
    return np.asarray(
        certain.all(axis=1) & mdp.deterministic & (np.count_nonzero(mdp.initial) == 1)
    )


def _project_heaviest(
    skills: SkillSet, counts: FloatArray, seconds: float
) -> tuple[Array, FloatArray, FloatArray, float]:
    """Project the counts of the skills in use onto the polytope in KL, while time lasts."""
    budget = Budget(seconds)
    # Counts off the model's states have no projection; the distances above already show them.
    inside = np.where(skills.mdp.reachable, counts, 0) + 1e-300 * skills.mdp.initial
    inside /= inside.sum(axis=1, keepdims=True)
    order, parts = in_use(skills.weights), []
    for skill in order:
        parts.append(project(skills.mdp, inside[skill], "kl", seconds))
        if budget.spent:
            break
    projected = np.array([part.marginal for part in parts])
    divergences = np.array([part.distance for part in parts])
    return order[: len(parts)], projected, divergences, max(float(part.gap) for part in parts)
