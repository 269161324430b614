"""What SAC's critics are given, against the same sums written out by hand."""

import numpy as np
import pytest
import torch

from skillgeo.agents.config import objective_settings
from skillgeo.agents.loader import build_agent
from skillgeo.agents.objectives.skills import Gaussian
from skillgeo.agents.sb3.learners.replay import nearby_skills
from skillgeo.agents.sb3.learners.sac_learner import weighed
from skillgeo.envs.simulators.choice import make_simulator
from skillgeo.envs.spec import EnvSpec
from skillgeo.errors import UserError

GAMMA, COPIES = 0.9, 4
SMALL = {"num_skills": 4, "num_envs": COPIES, "width": 16, "batch_size": 32}


def sac(objective, layout=(".H.", ".S.", "..."), changes=(), **settings):
    spec = EnvSpec(id="skillgeo/PointMaze-v0", kwargs={"map": list(layout), "speed": 0.5})
    chosen = objective_settings(objective) | dict(changes)
    return build_agent("sac", make_simulator(spec), GAMMA, 0, chosen, **SMALL | settings)


@pytest.mark.parametrize("objective", ["diayn", "metra"])
def test_a_stretch_stops_with_its_episode_and_at_the_newest_step(objective):
    agent = sac(
        objective, return_steps=3, horizon=7, buffer_size=200, objective_data="replay"
    ).learn(500)
    steps = agent.env.experience.latest(200)  # oldest first, though the ring has wrapped
    rewards, batch = agent.rewards(steps).numpy(), agent.learner.replay.sample(600)
    endings = set()
    for index, (row, action) in enumerate(
        zip(batch.rows.numpy(), batch.actions.numpy(), strict=True)
    ):
        (first,) = np.flatnonzero(
            (steps.states == row[:2]).all(1) & (steps.actions == action).all(1)
        )
        path = [first]
        while len(path) < 3 and path[-1] + COPIES < 200:
            if steps.terminated[path[-1]] or steps.truncated[path[-1]]:
                break
            path.append(path[-1] + COPIES)
        last, discounts = path[-1], GAMMA ** np.arange(len(path))
        if objective == "metra":
            discounts[:] = discounts.mean()
        assert batch.gains[index, 0] == pytest.approx(discounts @ rewards[path], abs=1e-4)
        assert batch.discounts[index, 0] == pytest.approx(
            0 if steps.terminated[last] else GAMMA ** len(path)
        )
        assert (batch.next_rows[index, :2].numpy() == steps.next_states[last]).all()
        if len(path) < 3:
            endings.add((bool(steps.terminated[last]), bool(steps.truncated[last])))
    assert endings == {(True, False), (False, True), (False, False)}


def test_a_relabelled_step_is_paid_under_its_new_skill():
    agent = sac("metra", relabel=0.5, successor_features=True).learn(200)
    batch, taken = agent.learner.replay.sample(1000), agent.env.experience.ring.skills
    skills = batch.rows[:, 2:]
    assert np.isin(skills[:, 0], taken[:, 0]).mean() == pytest.approx(0.5, abs=0.07)
    assert torch.equal(skills, batch.next_rows[:, 2:])
    paid = agent.objective.reward(batch.rows[:, :2], batch.next_rows[:, :2], skills).detach()
    assert torch.allclose((batch.gains * batch.directions).sum(1), paid, atol=1e-5)


def test_a_nearby_vector_keeps_its_length_and_its_side():
    unit = np.tile([[0.6, 0.8]], (200, 1))
    turned = nearby_skills(Gaussian(2), 9 * unit)
    assert np.allclose(np.linalg.norm(turned, axis=1), 9)
    assert ((turned * unit).sum(1) > 0).all()
    assert turned.std(0).min() > 0.1


@pytest.mark.parametrize(
    ("objective", "settings"),
    [
        ("metra", {"relabel": 0.5, "return_steps": 3, "critics": 1, "policy_delay": 2}),
        ("metra", {"optimizer": "soap", "weight_decay": 0.02, "weigh_errors": True}),
        ("contrastive", {"successor_features": True, "skill_input": "appended"}),
    ],
)
def test_skills_part_and_resume_exactly_with_the_settings_for_robots(objective, settings):
    robots = {"normalise_rewards": True, "reward_scale": 0.1, "layer_norm": True, "bfloat16": True}
    tuned = {"entropy_weight": 0.1, "target_entropy": -0.5, "exploration": 0, "learning_rate": 0.01}
    hall = ["." * 21] * 10 + ["." * 10 + "S" + "." * 10] + ["." * 21] * 10
    sizes = {"horizon": 12, "num_envs": 16, "replay_ratio": 4, "width": 32, "batch_size": 64}
    agent = sac(objective, hall, {"shortcut": 1}, **robots | tuned | sizes | settings).learn(4000)
    skills = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]], np.float32)
    moves = agent.predict(np.zeros((4, 2), np.float32), skills, deterministic=True)[0]
    assert (moves[:2] * moves[2:]).sum(1).max() < -0.5  # opposite skills run opposite ways

    twin = sac(objective, hall, {"shortcut": 1}, **robots | tuned | sizes | settings)
    twin.load_state_dict(agent.state_dict())
    assert twin.learn(4300).metrics == agent.learn(4300).metrics


def test_weighed_errors_find_the_mean_and_the_variance_of_a_target_with_rare_falls():
    targets = torch.tensor([10.0] * 19 + [-10.0])
    value, noise = (torch.zeros((), requires_grad=True) for _ in range(2))
    optimizer = torch.optim.Adam([value, noise], 0.1, betas=(0.9, 0.9))
    for step in range(400):
        optimizer.param_groups[0]["lr"] = 0.2 * (1 - step / 400)
        optimizer.zero_grad()
        weighed((value - targets).square(), noise).mean().backward()
        optimizer.step()
    assert value.item() == pytest.approx(9, abs=0.05)
    assert noise.exp().item() == pytest.approx(19, rel=0.05)


def test_the_entropy_weight_moves_toward_the_target():
    tuned = {"entropy_weight": 0.1, "exploration": 0}
    low, high = (sac("diayn", target_entropy=t, **tuned).learn(200) for t in (-10, 0.69))
    assert low.metrics["entropy_weight"] < 0.1 < high.metrics["entropy_weight"]


@pytest.mark.parametrize(
    ("objective", "settings", "message"),
    [
        ("diayn", {"successor_features": True}, "contrastive, metra or lsd"),
        ("metra", {"target_entropy": -1.0}, "must start above 0"),
        ("metra", {"relabel": 2}, "from 0 to 1"),
        ("metra", {"objective_data": "all"}, "recent or replay"),
        ("metra", {"optimizer": "sgd"}, "adam or soap"),
        ("lsd", {"changes": {"shortcut": 1}}, "no shortcut"),
    ],
)
def test_mistakes_are_refused(objective, settings, message):
    with pytest.raises(UserError, match=message):
        sac(objective, **settings)
