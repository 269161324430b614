"""Each objective's reward and loss, on cases small enough to work out by hand."""

import math

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

from skillgeo.agents.config import objective_settings
from skillgeo.agents.networks.config import NetworkConfig
from skillgeo.agents.networks.features import make_features
from skillgeo.agents.objectives.base import Batch, Context, build_objective
from skillgeo.agents.objectives.dads import log_ratio
from skillgeo.envs.simulator import Simulator
from skillgeo.errors import UserError

PLANE = spaces.Box(-1, 1, (2,))  # its features are the observations themselves
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def build(name, space=PLANE, num_skills=2, **settings):
    simulator = Simulator(space, spaces.Discrete(2), None)
    features = make_features(simulator, NetworkConfig(features="observation"), CPU)
    return build_objective(objective_settings(name) | settings, Context(features, num_skills), CPU)


def linear(rows):
    layer = nn.Linear(len(rows[0]), len(rows), bias=False)
    layer.weight.data = torch.tensor(np.array(rows), dtype=torch.float32)
    return layer


def batch(states, next_states, skills):
    return Batch(*map(torch.tensor, (states, next_states, skills)), torch.ones(len(states)))


def reward(objective, steps):
    with torch.no_grad():
        return objective.reward(steps.states, steps.next_states, steps.skills).tolist()


class Believes(nn.Module):
    def __init__(self, *chances):
        super().__init__()
        self.logits = torch.tensor(chances).log()

    def forward(self, states):
        return self.logits.expand(len(states), -1)


# With phi(x, y) = (2x, y), these two steps move by (1, 0.25) and (-2, 0).
STEPS = ([[0.0, 0.0], [0.5, 0.5]], [[0.5, 0.25], [-0.5, 0.5]], [[0.6, 0.8], [1.0, 0.0]])


@pytest.mark.parametrize("name", ["lsd", "metra", "contrastive"])
def test_a_move_pays_its_length_along_the_skill(name):
    objective = build(name)
    objective.phi = linear([[2, 0], [0, 1]])
    assert reward(objective, batch(*STEPS)) == pytest.approx([0.6 + 0.2, -2.0])


def test_discrete_directions_are_centred():
    objective = build("metra", num_skills=3, skills="discrete")
    objective.phi = linear([[1, 0], [0, 1], [0, 0]])
    steps = batch([[0.0, 0.0]] * 3, [[1.0, 0.5]] * 3, [0, 1, 2])
    # The move is (1, 0.5, 0), and the first skill is (1, -0.5, -0.5).
    assert reward(objective, steps) == pytest.approx([0.75, 0.0, -0.75])


def test_metra_penalises_only_the_step_that_is_too_long():
    objective = build("metra")
    objective.phi = linear([[2, 0], [0, 1]])
    loss, logged = objective.loss(batch(*STEPS))
    room = (0.001 + (1 - 4 / 2)) / 2
    assert logged["loss/representation"].item() == pytest.approx(0.6 - 30 * room)
    assert logged["constraint/stretch"].item() == pytest.approx(math.sqrt(2))
    loss.backward()
    assert objective.log_multiplier.grad.item() == pytest.approx(room)  # so the multiplier grows


def test_contrastive_loss_on_the_line():
    objective = build("contrastive", dimension=1, negatives=4096)
    objective.phi = linear([[1, 0]])
    loss, _ = objective.loss(batch([[0.0, 0.0]], [[0.5, 0.0]], [[1.0]]))
    # Fresh skills are 1 or -1, so the sum of exp(d z') is close to 4096 cosh(d).
    assert loss.item() == pytest.approx(5 * math.log(4096 * math.cosh(0.5)) - 0.5, abs=0.1)


@pytest.mark.parametrize("space", [spaces.Discrete(2), spaces.Box(0, 1, (1,))])
def test_disdain_adds_the_disagreement_to_a_clipped_reward(space):
    objective = build("disdain", space)
    objective.discriminators = nn.ModuleList([Believes(0.9, 0.1), Believes(0.7, 0.3)])

    def entropy(p):
        return -p * math.log(p) - (1 - p) * math.log(1 - p)

    bonus = 20 * (entropy(0.8) - (entropy(0.9) + entropy(0.7)) / 2)
    paid = reward(objective, batch([[0.0]] * 2, [[1.0]] * 2, [0, 1]))
    assert paid == pytest.approx([math.log(0.8 / 0.5) + bonus, bonus], rel=1e-4)


@pytest.mark.parametrize(
    ("log_likelihoods", "expected"),
    [
        (np.log([0.4, 0.2, 0.1, 0.1]), math.log(2)),
        (np.log([0.3, 0.3, 0.3, 0.3]), 0.0),
        ([-1e4, -1e4, -1e4, -1e4], 0.0),
        ([0.0, -1e4, -1e4, -1e4], math.log(4)),
        ([-1e4, 0.0, -1e4, -1e4], math.log(4) - 50),
    ],
)
def test_dads_takes_the_log_of_a_mean_and_stays_finite(log_likelihoods, expected):
    paid = log_ratio(torch.tensor(np.array([log_likelihoods]), dtype=torch.float32))
    assert paid.item() == pytest.approx(expected, abs=1e-5)


def predicts(objective, outputs):
    """Make DADS's network give `outputs[z]` in every state."""
    objective.trunk = lambda_module(lambda states: torch.zeros(len(states), len(outputs)))
    objective.modulation = linear([*np.zeros((len(outputs),) * 2), *np.eye(len(outputs))])
    objective.head = linear(np.transpose(outputs))


def lambda_module(function):
    module = nn.Module()
    module.forward = function
    return module


def test_dads_compares_each_discrete_skill_with_all_the_others():
    objective = build("dads", spaces.Discrete(2), num_skills=4, skills="discrete")
    chances = np.array([0.4, 0.2, 0.1, 0.1])
    predicts(objective, np.log([1 - chances, chances]).T)
    paid = reward(objective, batch([[0.0]] * 4, [[1.0]] * 4, [0, 1, 2, 3]))
    assert paid == pytest.approx(np.log(chances / 0.2), abs=1e-5)


def test_dads_scores_continuous_steps_under_unit_gaussians():
    objective = build("dads", skills="discrete", components=1)
    predicts(objective, [[0, 1, 0], [0, -1, 0]])  # a mixture weight, then a mean step
    paid = reward(objective, batch([[-0.5, 0.0]] * 2, [[0.5, 0.0]] * 2, [0, 1]))
    mean = (1 + math.exp(-2)) / 2
    assert paid == pytest.approx([math.log(1 / mean), math.log(math.exp(-2) / mean)], abs=1e-5)


def wandering(count):
    """Steps of length 0.1 on the plane, each in the direction of its skill."""
    states, skills = (
        1.8 * torch.rand(count, 2) - 0.9,
        nn.functional.normalize(torch.randn(count, 2)),
    )
    return Batch(states, states + 0.1 * skills, skills, torch.ones(count))


def test_lsd_never_stretches_a_pair_after_training():
    objective = build("lsd", updates=60, learning_rate=0.02)
    logged = objective.train().update(wandering(2000))
    first, second = 2 * torch.rand(2, 1000, 2) - 1
    stretch = objective.eval().moves(first, second).norm(dim=1) / (first - second).norm(dim=1)
    assert 0.7 < stretch.max() <= 1 + 1e-5  # the bound is on, and the training pressed on it
    assert 0.7 < logged["constraint/stretch"] <= 1 + 1e-4


def test_metra_keeps_steps_near_unit_length_after_training():
    objective = build("metra", updates=300)
    objective.train().update(wandering(4000))
    steps = wandering(1000)
    lengths = objective.eval().moves(steps.states, steps.next_states).square().mean(1).sqrt()
    assert lengths.mean() > 0.7
    assert lengths.max() < 1.15


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("metra", {"skills": "ball"}, "objective.skills"),
        ("metra", {"dimension": 0}, "objective.dimension"),
        ("metra", {"multiplier": 0}, "objective.multiplier"),
        ("disdain", {"ensemble": 1}, "objective.ensemble"),
        ("disdain", {"bonus": "much"}, "objective.bonus"),
        ("dads", {"batch_size": 1}, "objective.batch_size"),
        ("contrastive", {"negatives": 1e9}, "objective.negatives"),
        ("lsd", {"space": spaces.Box(0, 255, (8, 8, 3), np.uint8)}, "images"),
        ("dads", {"space": spaces.Box(0, 255, (8, 8, 3), np.uint8)}, "images"),
    ],
)
def test_bad_settings_are_refused(name, settings, message):
    with pytest.raises(UserError, match=message):
        build(name, **settings)
