from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import VectorWrapper
from toy_envs import Corridor, corridor, registered

from skillgeo.envs.horizon import Discounting
from skillgeo.envs.models.config import ModelConfig
from skillgeo.envs.models.extract import build_model
from skillgeo.envs.rollouts.coverage import cover
from skillgeo.envs.rollouts.episodes import gathered, play
from skillgeo.envs.rollouts.samples import DRAWS, features_of, sample_states
from skillgeo.envs.rollouts.visits import Follower, count_visits, discounted_shares
from skillgeo.envs.simulators.choice import make_simulator
from skillgeo.envs.spec import EnvSpec
from skillgeo.errors import RunError
from skillgeo.geometry.occupancy import state_marginals

MAZE = EnvSpec(id="skillgeo/PointMaze-v0", kwargs={"map": [".......", "..GS..."], "speed": 0.5})


def heading(observations, skills):
    return np.array([[-1, 0], [1, 0]], np.float32)[skills]


def test_counts_approach_the_exact_marginals():
    spec = EnvSpec(id="FrozenLake-v1")
    model = build_model(spec)
    policies = np.random.default_rng(0).dirichlet(np.ones(4), (2, 16))
    visits = count_visits(spec, model, policies, 0.9, seed=0, steps=200_000)
    assert visits.counts.sum(axis=1) == pytest.approx(1)
    assert visits.counts == pytest.approx(state_marginals(model.mdp(0.9), policies), abs=0.025)


@pytest.mark.parametrize("name", ["CliffWalking-v1", "MiniGrid-DoorKey-5x5-v0"])
def test_deterministic_episodes_outlast_time_limits_and_see_through_aliasing(name):
    spec = EnvSpec(id=name)
    model = build_model(spec)
    actions = np.random.default_rng(0).integers(3, size=(4, model.num_states))
    policies = np.eye(model.num_actions)[actions]
    visits = count_visits(spec, model, policies, 0.98, seed=0, steps=1)
    assert visits.horizon == 342
    assert visits.counts == pytest.approx(state_marginals(model.mdp(0.98), policies), abs=1e-3)


def test_a_rollout_exposes_a_wrong_model():
    short = corridor(lambda self, target, _: min(target, 3))
    model = build_model(registered(short), ModelConfig(check_steps=1000))
    with pytest.raises(RunError, match="model is wrong"):
        count_visits(registered(Corridor), model, np.tile([0.0, 1, 0], (1, 4, 1)), 0.9, seed=0)


def walkers(**more):
    """Two skills of the maze: one walks left into the goal, and the other right."""

    def predict(observations, skills, deterministic):
        assert deterministic
        return heading(observations, skills), None

    return SimpleNamespace(skills=np.arange(2), weights=np.full(2, 0.5), predict=predict, **more)


@pytest.mark.parametrize("kind", ["batched", "gymnasium"])
def test_every_episode_is_played_once_and_whole(kind):
    skills = np.random.default_rng(0).integers(2, size=1100 if kind == "batched" else 100)
    (steps,) = gathered(play(make_simulator(MAZE, kind=kind), heading, skills, 6, seed=0))
    lengths = np.bincount(steps.episodes)
    assert set(lengths[skills == 0]) == {1, 2} and set(lengths[skills == 1]) == {6}
    assert np.array_equal(steps.ended, steps.times == lengths[steps.episodes] - 1)
    assert np.array_equal(steps.terminated, steps.ended & (skills[steps.episodes] == 0))
    moved = 3.5 * (steps.next_observations - steps.observations)[:, 0]
    assert moved == pytest.approx(skills[steps.episodes] - 0.5, abs=1e-5)


def test_a_policy_with_memory_plays_alone_and_is_told_of_each_start():
    calls = []

    def act(observations, skills):
        calls.append(skills.tolist())
        return np.ones(1, int)

    simulator = make_simulator(registered(Corridor))
    list(play(simulator, act, np.array([5, 7]), 2, seed=0, on_start=lambda: calls.append("reset")))
    assert calls == ["reset", [5], [5], "reset", [7], [7]]


def test_any_policy_is_followed_through_a_model():
    spec = EnvSpec(id="FrozenLake-v1", kwargs={"is_slippery": False})
    model = build_model(spec)
    simulator = make_simulator(spec, model, "gymnasium")
    follower = Follower(model, 2, 4)
    for steps in play(simulator, lambda _, skills: skills, np.array([1, 2]), 4, seed=0):
        follower.note(steps)
    paths = follower.paths
    assert model.states[paths].tolist() == [[0, 4, 8, 12, 12], [0, 1, 2, 3, 3]]
    exact = state_marginals(model.mdp(0.9), np.eye(4)[[[1], [2]]].repeat(16, axis=1))
    assert discounted_shares(paths[:, None], 16, 0.9) == pytest.approx(exact)


def test_samples_follow_the_discounted_marginal_and_stay_in_terminal_states():
    spec = EnvSpec(id="FrozenLake-v1")
    model = build_model(spec)
    found = sample_states(
        make_simulator(spec, model), lambda _, z: z, np.arange(4), 2000, Discounting(0.8, 30), 0
    )
    assert found.features.shape == (4, 2000, DRAWS, 16)
    exact = state_marginals(model.mdp(0.8), np.eye(4)[:, None].repeat(16, axis=1))
    assert found.features.mean(axis=(1, 2)) == pytest.approx(exact, abs=0.02)
    rows, columns = np.divmod(found.features.argmax(axis=-1), 4)
    assert np.array_equal(found.positions, np.stack([columns + 0.5, -rows - 0.5], axis=-1))


def test_thinning_keeps_every_pixel_channel_and_category_apart():
    image = spaces.Box(0, 255, (32, 32, 3), np.uint8)
    lit = np.eye(3073, 3072, dtype=np.uint8).reshape(-1, 32, 32, 3)  # and one dark picture
    for space, batch in [(image, lit), (spaces.Discrete(3073), np.arange(3073))]:
        features = features_of(space)(batch)
        assert features.shape == (3073, 256) and len(np.unique(features, axis=0)) == 3073

    both = spaces.Dict(image=image, xy=spaces.Box(0, 28, (2,)))
    batch = {"image": lit[:2], "xy": np.float32([[1, 2], [3, 4]])}
    for dimensions in ([3072, 3073], ["xy"]):
        assert np.array_equal(features_of(both, dimensions)(batch), batch["xy"])
    assert np.array_equal(features_of(both)(batch)[:, 256:], batch["xy"])


@pytest.mark.parametrize("kind", ["batched", "gymnasium"])
def test_a_tour_stays_where_it_ends_and_counts_the_cells_of_a_fixed_grid(kind):
    skills = walkers(represent=lambda observations: -observations)
    tour = cover(skills, make_simulator(MAZE, kind=kind), horizon=6, episodes=70)
    assert tour.paths.shape == (70, 7, 2) and tour.skills.tolist() == [0] * 35 + [1] * 35
    x = tour.paths[..., 0] * 3.5
    assert (x[:35, 2:] == x[:35, 2:3]).all() and (x[:35, 2] < -0.5).all()
    assert np.diff(x[35:]) == pytest.approx(0.5, abs=1e-5)
    assert np.array_equal(tour.phi, -tour.paths)
    thirds = np.floor((tour.paths * 3.5 + [3.5, 1]) * 3).reshape(-1, 2)
    assert tour.cells == len(set(map(tuple, thirds))) > 10


def test_a_tour_leaves_out_unused_skills():
    skills = walkers()
    skills.weights = np.array([0.0, 1.0])
    assert cover(skills, make_simulator(MAZE), 6, episodes=3).skills.tolist() == [1, 1, 1]


def test_final_observations_are_read_only_where_an_episode_ended():
    class Blanked(VectorWrapper):
        def step(self, actions):
            *outcome, info = self.env.step(actions)
            return *outcome, {"final_obs": info["final_obs"] * info["_final_obs"][:, None]}

    plain = make_simulator(MAZE)
    blanked = replace(plain, make=lambda *sizes: Blanked(plain.make(*sizes)))
    expected, found = (
        next(gathered(play(simulator, heading, np.arange(2), horizon=6, seed=0)))
        for simulator in (plain, blanked)
    )
    assert np.array_equal(found.next_observations, expected.next_observations)


@pytest.mark.parametrize("spec", [EnvSpec(id="Blackjack-v1"), registered(Corridor)])
def test_there_is_no_tour_without_a_true_position(spec):
    assert cover(walkers(), make_simulator(spec), 6) is None
