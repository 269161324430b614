import numpy as np
import pytest
from gymnasium import spaces
from scipy.special import rel_entr

from skillgeo.agents.aids.aims import choose_targets
from skillgeo.agents.aids.counts import VisitCounts
from skillgeo.agents.aids.prior import fit_prior, skill_divergences, step_prior
from skillgeo.agents.aids.restarts import merge_skills, weakest_skills
from skillgeo.agents.codes import UNSEEN, Codebook
from skillgeo.envs.horizon import Discounting, default_horizon
from skillgeo.envs.spaces import key_function, stack
from skillgeo.errors import RunError
from skillgeo.geometry.channel import channel_capacity


def information(marginals, weights):
    return weights @ rel_entr(marginals, weights @ marginals).sum(axis=1)


@pytest.mark.parametrize("seed", range(5))
def test_the_prior_climbs_to_the_channel_capacity(seed):
    marginals = np.random.default_rng(seed).dirichlet(np.full(6, 0.3), size=20)
    uniform = np.full(20, 1 / 20)
    stepped = step_prior(uniform, skill_divergences(marginals, uniform), 0.5)
    assert information(marginals, stepped) > information(marginals, uniform)
    fitted = fit_prior(marginals, uniform, 500)
    capacity = channel_capacity(marginals).lower
    assert information(marginals, fitted) == pytest.approx(capacity, abs=1e-4)


@pytest.mark.parametrize("discount_data", [True, False])
@pytest.mark.parametrize("length", [1, 4, 10])
def test_a_terminal_state_weighs_as_much_as_staying_there(discount_data, length):
    rule = Discounting(0.8, 10, discount_data)
    staying = rule.weights(np.arange(11), np.zeros(11, bool))
    ending = rule.weights(np.arange(length + 1), np.arange(length + 1) == length)
    assert staying.sum() == pytest.approx(1)
    assert staying[:10] == pytest.approx(0.2 * 0.8 ** np.arange(10) if discount_data else 1 / 11)
    assert ending == pytest.approx([*staying[:length], staying[length:].sum()])


def test_without_absorbing_a_terminal_state_counts_and_pays_once():
    rule = Discounting(0.5, 10, absorbing=False)
    assert rule.weights(np.array([2]), np.array([True])) == pytest.approx([0.125])
    assert (rule.terminal_pay, Discounting(0.5, 10).terminal_pay) == (1, 2)


@pytest.mark.parametrize("gamma", [0.01, 0.5, 0.9, 0.999])
def test_the_default_horizon_leaves_little_mass(gamma):
    assert gamma ** default_horizon(gamma) <= 0.005


def test_count_rewards_are_the_log_ratio_of_posterior_to_prior():
    counts = VisitCounts(3)
    counts.add(np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1]), np.array([3.0, 1.0, 1.0, 1.0]))
    rewards = counts.rewards(np.array([0.5, 0.5, 0.0]), smoothing=1e-9)
    # State 1 has masses 1/4 and 1, so the posterior there is (1/5, 4/5).
    assert rewards[:2, 1] == pytest.approx(np.log([0.2 / 0.5, 0.8 / 0.5]))
    assert -np.inf < rewards[1, 0] < -20
    assert rewards[2].tolist() == [0, 0]


@pytest.mark.parametrize("seed", range(5))
def test_merging_frees_copies_and_dead_skills_at_no_loss(seed):
    rng = np.random.default_rng(seed)
    distinct = rng.dirichlet(np.full(8, 0.2), size=5)
    marginals = np.vstack([distinct, distinct[:3]])
    weights = np.array([0.2, 0.2, 0.2, 0.1, 1e-9, 0.1, 0.1, 0.1])
    freed, merged = merge_skills(marginals, weights, np.arange(8) != 7, most=8)
    assert sorted(freed) == [4, 5, 6]
    assert information(marginals, merged) == pytest.approx(information(marginals, weights))
    assert len(merge_skills(marginals, weights, np.ones(8, bool), most=2)[0]) == 2


def test_under_a_fixed_prior_the_crowded_skills_are_weakest():
    marginals = np.eye(3)[[0, 0, 0, 1, 2]]
    assert weakest_skills(marginals, np.full(5, 0.2), np.arange(5) > 0, 5).tolist() == [1, 2]


def test_targets_start_with_unvisited_states_and_favour_rare_ones():
    rng = np.random.default_rng(0)
    draws = np.array([choose_targets(np.array([0.9, 0.0, 0.1]), 4, rng) for _ in range(200)])
    assert (draws[:, [0, 3]] == 1).all()
    assert 0.75 < (draws[:, 1] == 2).mean() < 1


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(5, start=-2),
        spaces.MultiDiscrete([[2, 3], [2, 2]], start=[[1, -1], [0, 7]]),
        spaces.Tuple([spaces.Discrete(3), spaces.MultiBinary(2)]),
        spaces.Dict(b=spaces.Discrete(2), a=spaces.Box(-1, 1, (2,), np.int8)),
        spaces.Box(0, 255, (3, 3), np.uint8),
    ],
    ids=lambda space: type(space).__name__,
)
def test_codes_are_equal_exactly_when_observation_and_flag_are(space):
    space.seed(0)
    rng, key, book = np.random.default_rng(0), key_function(space), Codebook(space)
    pool = [space.sample() for _ in range(20)]
    assert (book.lookup(stack(space, pool)) == UNSEEN).all()
    pairs = set()
    for _ in range(4):
        elements, flags = [pool[i] for i in rng.integers(20, size=15)], rng.random(15) < 0.3
        codes = book.encode(stack(space, elements), flags)
        assert (book.terminal[codes] == flags).all()
        pairs |= set(zip(zip(map(key, elements), flags, strict=True), codes, strict=True))
    assert sorted(code for _, code in pairs) == list(range(len(book)))
    assert len({state for state, _ in pairs}) == len(book)

    restored = Codebook(space)
    restored.load_state_dict(book.state_dict())
    assert (restored.lookup(stack(space, pool)) == book.lookup(stack(space, pool))).all()
    assert book.is_batch(stack(space, pool)) and not book.is_batch(pool[0])


@pytest.mark.parametrize("observation", [-1, 3, np.nan])
def test_an_observation_outside_its_space_is_an_error(observation):
    with pytest.raises(RunError, match="observation"):
        Codebook(spaces.Discrete(3)).encode(np.array([0, observation]))
