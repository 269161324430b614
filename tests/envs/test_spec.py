import shutil
import sys
from dataclasses import asdict
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from omegaconf import OmegaConf

from skillgeo.envs.models.extract import build_model, extract_mdp
from skillgeo.envs.spec import EnvSpec
from skillgeo.errors import UserError

ROOT = Path(__file__).parents[2]


def through_yaml(spec):
    text = OmegaConf.to_yaml(OmegaConf.create(asdict(spec)))
    return EnvSpec(**OmegaConf.to_container(OmegaConf.create(text), resolve=True))


@pytest.mark.parametrize(("key", "name"), [("map", "maze.txt"), ("table", "machine.csv")])
def test_a_frozen_spec_outlives_its_file(key, name):
    shutil.copy(ROOT / "docs/examples" / name, name)
    spec = EnvSpec(**{key: name})
    before, frozen = build_model(spec), spec.frozen()
    assert frozen == spec.frozen() == frozen.frozen()
    Path(name).unlink()
    np.testing.assert_equal(build_model(through_yaml(frozen)).to_arrays(), before.to_arrays())
    assert frozen.name == name


@pytest.mark.parametrize("nothing", [None, "None"])
def test_a_random_lake_is_drawn_once(nothing):
    def lake(seed):
        spec = EnvSpec(id="FrozenLake-v1", kwargs={"map_name": nothing}, layout_seed=seed)
        return spec.make().unwrapped.desc.tobytes()

    assert lake(None) == lake(None) != lake(1) == lake(1)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"id": "FrozenLak-v1"}, "Did you mean FrozenLake-v1"),
        ({"id": "Taxi-v3"}, "Use Taxi-v4"),
        ({"id": "nowhere:Env-v0"}, "Importing nowhere failed"),
        ({"id": "Taxi-v4", "map": "a.txt"}, "give only one"),
        ({"id": "FrozenLake-v1", "kwargs": {"is_slippery": "no"}}, "is_slippery .* true or false"),
        ({"id": "FrozenLake-v1", "kwargs": {"success_rate": "1/2"}}, "must be a number"),
        ({"id": "FrozenLake-v1", "kwargs": {"slippery": True}}, "unexpected .* 'slippery'$"),
        ({"map": "absent.txt"}, "absent.txt cannot be read"),
        ({"wrappers": ["os.getcwd"]}, "no Gymnasium wrapper"),
        ({"wrappers": ["Flatten"]}, "class path"),
        ({"layout_seed": -2}, "layout_seed"),
    ],
)
def test_mistakes(fields, message):
    with pytest.raises(UserError, match=message):
        EnvSpec(**fields).make()


def test_a_module_in_the_working_folder(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("local_lake.py").write_text(
        "import gymnasium\ngymnasium.register('Local-v2', 'gymnasium.envs.toy_text:FrozenLakeEnv')"
    )
    wrapper = {"name": "gymnasium.wrappers.ClipReward", "kwargs": {"min_reward": 0.5}}
    spec = EnvSpec(id="local_lake:Local", wrappers=[wrapper])
    assert spec.needs_trust() == ["import local_lake"]
    assert "local_lake" not in sys.modules
    assert spec.frozen().id == "local_lake:Local-v2"
    env = spec.make()
    env.reset(seed=0)
    assert env.step(0)[1] == 0.5


def test_a_horizon_replaces_the_time_limit():
    env = EnvSpec(id="FrozenLake-v1", kwargs={"is_slippery": False}).make(horizon=150)
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(150)].index(True) == 149


@pytest.mark.parametrize("path", sorted((ROOT / "conf/env").glob("*.yaml")), ids=lambda p: p.stem)
def test_every_shipped_config_builds(path):
    fields = OmegaConf.to_container(OmegaConf.load(path))
    del fields["defaults"]
    env = EnvSpec(**fields).make()
    assert env.reset(seed=0)[0] in env.observation_space


def test_an_environment_can_still_be_copied_after_its_mdp_was_extracted():
    env = gymnasium.make("skillgeo/RandomMaze-v0", size=4, seed=71)
    extract_mdp(env, gamma=0.9)
    assert EnvSpec.of(env).kwargs == {"size": 4, "seed": 71}
