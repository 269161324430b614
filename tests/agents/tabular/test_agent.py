import subprocess
import sys
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from tabular_worlds import lake
from toy_envs import registered

from skillgeo.agents.config import objective_settings
from skillgeo.agents.loader import build_agent
from skillgeo.envs.simulators.choice import make_simulator
from skillgeo.envs.spec import EnvSpec
from skillgeo.errors import RunError, UserError
from skillgeo.store.checkpoints import load_checkpoint, save_checkpoint
from skillgeo.store.folder import RunFolder


class Fork(gymnasium.Env):
    """One step to the left or right ends the episode, but shows the start's own observation."""

    observation_space = spaces.Dict(side=spaces.Discrete(2, start=5), lamp=spaces.MultiBinary(30))
    action_space = spaces.Discrete(2, start=-1)
    pay = 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return {"side": 5, "lamp": np.zeros(30, np.int8)}, {}

    def step(self, action):
        assert action in (-1, 0)
        return {"side": 6 + action, "lamp": np.zeros(30, np.int8)}, self.pay, True, False, {}


def fork_agent(**settings):
    return build_agent("tabular", make_simulator(registered(Fork)), 0.8, **settings)


def test_structured_observations_shifted_actions_and_terminal_twins():
    agent = fork_agent(num_skills=2).learn(4000)
    start = Fork().reset()[0]
    assert sorted(agent.predict(start, skill)[0] for skill in (0, 1)) == [-1, 0]
    assert agent.metrics["states_seen"] == 3
    assert agent.metrics["information_estimate"] == pytest.approx(0.8 * np.log(2))


@pytest.mark.parametrize(
    ("slippery", "settings"),
    [
        (False, {}),
        (True, {}),
        (False, {"num_skills": 4}),
        (True, {"kind": "gymnasium", "entropy_weight": 0.1}),
        (False, {"objective": "vertex_search"}),
    ],
)
def test_a_resumed_run_equals_the_unbroken_one(slippery, settings, tmp_path):
    world, folder = lake(slippery), RunFolder(tmp_path)
    steps = 2e4 if "kind" in settings else 1e5

    def save_and_act(agent):
        agent.predict(0, 0)
        if agent.progress < 0.5:
            save_checkpoint(folder, agent.state_dict())

    unbroken = world.agent(**settings).learn(steps, callback=save_and_act)
    resumed = world.agent(seed=9, **settings)
    resumed.load_state_dict(load_checkpoint(folder))
    assert 0 < resumed.steps < steps / 2
    resumed.learn(steps)
    np.testing.assert_equal(resumed.state_dict()["learner"], unbroken.state_dict()["learner"])


def test_a_saved_agent_acts_without_its_environment():
    trained = lake().agent().learn(2e4)
    simulator = replace(lake().simulator(), make=None, size=None)
    loaded = build_agent("tabular", simulator, 0.9, num_skills=trained.config.num_skills)
    loaded.load_state_dict(trained.state_dict())
    assert (lake().policies(loaded) == lake().policies(trained)).all()


@pytest.mark.parametrize("objective", ["diayn", "vertex_search"])
@pytest.mark.parametrize("slippery", [False, True])
@pytest.mark.parametrize("steps", [1, 17, 777, 20_001])
def test_any_budget_is_kept_exactly_and_gives_valid_skills(objective, slippery, steps):
    agent = lake(slippery).agent(objective=objective).learn(steps)
    assert agent.steps == steps
    assert agent.weights.sum() == pytest.approx(1) and agent.weights.min() >= 0
    assert lake().policies(agent).sum(axis=2) == pytest.approx(1)


def test_one_skill_carries_no_information():
    assert lake().information(lake().agent(num_skills=1).learn(2e4)) == pytest.approx(0)


def test_predict_follows_the_action_probabilities():
    agent = lake().agent(entropy_weight=5.0).learn(2e4)
    chances = agent.action_probabilities(np.array([0]), agent.skills)[:, 0]
    drawn = agent.predict(np.zeros(8000, dtype=int), 2)[0]
    assert np.bincount(drawn, minlength=4) / 8000 == pytest.approx(chances[2], abs=0.02)
    greedy = agent.predict(np.zeros(len(chances), dtype=int), agent.skills, deterministic=True)[0]
    assert (greedy == chances.argmax(axis=1)).all()


@pytest.mark.parametrize(
    ("observation", "skill"), [(0, -1), (0, 32), (0, 0.5), (16, 0), ([0, 1, 2], [0, 1])]
)
def test_predict_refuses_what_is_out_of_range(observation, skill):
    with pytest.raises(UserError):
        lake().agent().predict(observation, skill)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_skills": 0}, "num_skills"),
        ({"horizon": 0}, "horizon"),
        ({"entropy_weight": -1.0}, "entropy_weight"),
        ({"num_skills": 10**9}, "1,000,000,000 skills x 16 states x 4 actions"),
        ({"objective": "metra"}, "agent=ppo"),
        ({"objective": {"name": "diayn", "_target_": "mine.Own"}}, "mine.Own"),
        ({"objective": "vertex_search", "entropy_weight": 0.1}, "entropy_weight"),
        ({"objective": objective_settings("vertex_search") | {"min_regret": 0}}, "min_regret"),
        ({"objective": objective_settings("vertex_search") | {"typo": 1}}, "typo"),
    ],
)
def test_bad_settings_are_refused_before_training(settings, message):
    with pytest.raises(UserError, match=message):
        lake().agent(**settings)


def test_tables_that_outgrow_the_limit_stop_the_run():
    simulator = make_simulator(EnvSpec(id="Taxi-v4"))
    agent = build_agent("tabular", simulator, 0.9, num_skills=50, max_gigabytes=1e-3)
    with pytest.raises(UserError, match="max_gigabytes"):
        agent.learn(1e5)


def test_a_nan_reward_stops_a_specialist(monkeypatch):
    monkeypatch.setattr(Fork, "pay", np.nan)
    agent = fork_agent(num_skills=2)
    with pytest.raises(RunError, match="NaN"):
        agent.specialise(0, agent.simulator, 0).learn(100)


def test_training_does_not_import_torch():
    code = (
        "import sys, skillgeo; skillgeo.make_agent('tabular', 'FrozenLake-v1').learn(1000);"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
