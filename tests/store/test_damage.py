"""Every file of a run is damaged in every way, and given to each command that reads it.

The command must name the file or give the right result, lose nothing, and touch nothing outside.
"""

import io
import json
import os
import shutil
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml
from runs import contents

import skillgeo
from skillgeo.agents import loader
from skillgeo.conf.evaluation import EvaluationConfig
from skillgeo.errors import UserError
from skillgeo.evaluation import guarantees
from skillgeo.report.figures import style
from skillgeo.store import files
from skillgeo.store.folder import LOCK, RunFolder
from skillgeo.store.summary import summarize
from skillgeo.workflows import compare as comparing
from skillgeo.workflows import conclusion
from skillgeo.workflows.analyze import analyze_run

STORED = Path(__file__).parents[1] / "stored"
QUICK = {"wandb": {"mode": "disabled"}, "report": False, "animate": False, "logs": 2, "gamma": 0.7}
BEST_SKILL = EvaluationConfig(methods=["best_skill"], tasks=["goals"], episodes=2)
# The field that gets the wrong type
FIELDS = {
    "run.json": "steps",
    "config.yaml": "gamma",
    "analysis.json": "information",
    "behaviour.json": "information",
    "evaluation.json": "summary",
    "metrics.jsonl": "step",
    "model.npz": "successors",
    "optimum.npz": "weights",
    "skills.npz": "weights",
    "geometry.npz": "distinct",
    "behaviour.npz": "weights",
    "checkpoint": "tree",
}


def cut(path):
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[: 2 * len(lines) // 3]))


def flip(path):
    data = np.frombuffer(path.read_bytes(), np.uint8).copy()
    data[len(data) // 2 :][:8] ^= 0xFF
    path.write_bytes(data.tobytes())


def link(path):
    """To a whole copy, so that following it would go unnoticed but for the message."""
    path.symlink_to(path.rename(Path("outside", path.name).absolute()))


def mistype(path):
    wrong = {FIELDS.get(path.name) or FIELDS[path.parent.name]: "x/../../outside/mine"}
    if path.suffix == ".npz":
        with np.load(path) as archive:
            arrays = dict(archive)
        np.savez(path, **arrays | wrong)
    elif path.suffix == ".yaml":
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | wrong))
    elif path.suffix == ".json":
        path.write_text(json.dumps(json.loads(path.read_text()) | wrong))
    else:
        rows = path.read_text().splitlines()
        path.write_text("".join(f"{json.dumps(json.loads(row) | wrong)}\n" for row in rows))


DAMAGES = {
    "missing": Path.unlink,
    "empty": lambda path: path.write_bytes(b""),
    "cut": cut,
    "flipped": flip,
    "link": link,
    "mistyped": mistype,
}


def acted():
    agent = skillgeo.load("run")
    space = agent.simulator.observation_space
    space.seed(0)
    return [agent.predict(space.sample(), 1, deterministic=True)[0] for _ in range(4)]


def resumed():
    run = skillgeo.train(resume="run", steps=1 + RunFolder("good").record()["steps"])
    rows = [(row["step"], row.get("information")) for row in RunFolder("run").metrics()]
    return run.agent.steps, run.agent.weights, rows


def analysed():
    analyze_run("run")
    return RunFolder("run").read_json("analysis.json")


def compared():
    return skillgeo.compare("run", "summary").groups[0].runs[0].summary


def opened():
    run = skillgeo.open("run")
    return run.analysis and run.analysis.to_json(), run.figures


def watched():
    return skillgeo.watch("run", "summary/film.gif", skills=2, steps=3, size=64).read_bytes()


COMMANDS = {
    "analyze": analysed,
    "evaluate": lambda: skillgeo.evaluate("run", BEST_SKILL)["summary"],
    "compare": compared,
    "resume": resumed,
    "load": acted,
    "open": opened,
    "watch": watched,
}


def once(function):
    results = []

    def remembered(*given, **named):
        if not results:
            results.append(function(*given, **named))
        return results[0]

    return remembered


@pytest.fixture(autouse=True)
def quicker(monkeypatch):
    """Pages are filled in, but no figure is drawn. Slow steps that read no file are done once."""
    for module, name in ((conclusion, "count_visits"), (guarantees, "vertices")):
        monkeypatch.setattr(module, name, once(getattr(module, name)))
    for module, name in ((files, "from_yaml"), (loader, "objective_settings")):
        monkeypatch.setattr(module, name, cache(getattr(module, name)))
    monkeypatch.setattr(style.Picture, "png", b"")
    monkeypatch.setattr(comparing, "draw_comparison", lambda *_: {})


def make_good_run(kind):
    if kind == "new":
        skillgeo.train("skillgeo/ThreeState-v0", num_skills=3, steps=2000, out="good", **QUICK)
        skillgeo.evaluate("good", BEST_SKILL)
    else:
        shutil.copytree(STORED / "format1" / kind, "good")


def outcome(command, name=None, damage=None):
    """What `command` returns or raises on a fresh copy of the run, and the files before it."""
    for folder in ("run", "outside", "summary"):
        shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree("good", "run")
    Path("outside").mkdir()
    Path("outside/mine.json").write_text("mine")
    if damage:
        DAMAGES[damage](Path("run", name))
    before, outside = contents("run"), contents("outside")
    try:
        result = COMMANDS[command]()
    except UserError as error:
        result = error
    assert contents("outside") == outside
    assert {path.name for path in Path().iterdir()} <= {"good", "run", "outside", "summary"}
    return result, before


def files_read_by(command, monkeypatch):
    read, inside = set(), RunFolder.inside
    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "inside", lambda self, name: read.add(name) or inside(self, name))
        right, _ = outcome(command)
    assert not isinstance(right, UserError), right
    return right, sorted(name for name in read - {LOCK} if Path("good", name).is_file())


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("kind", ["new", "tabular", "sac"])
def test_damage_is_named_or_harmless(kind, command, monkeypatch, caplog):
    make_good_run(kind)
    right, names = files_read_by(command, monkeypatch)
    assert "run.json" in names and len(names) >= 3
    for name, damage in [(name, damage) for name in names for damage in DAMAGES]:
        caplog.clear()
        result, before = outcome(command, name, damage)
        case = f"{name}, {damage}: {result}"
        if not isinstance(result, UserError):
            if (name, damage) != ("evaluation.json", "missing"):  # a user may delete that
                np.testing.assert_equal(result, right, case)
            continue
        names_it = (Path(name).name, f"saved {Path(name).stem}", "no runs")
        assert any(words in f"{result} {caplog.text}" for words in names_it), case
        assert "\n" not in str(result), case
        after = contents("run")
        rewritten = {path.name for path in before if after.get(path) != before[path]}
        # Evaluating may succeed, and drawing the report then fail.
        assert rewritten <= ({"run.json", "evaluation.json"} if command == "evaluate" else set()), (
            case
        )


@pytest.mark.parametrize("name", ["config.yaml", "analysis.json", "metrics.jsonl", "run.json"])
def test_one_changed_digit_is_found_and_a_deliberate_change_can_be_kept(name):
    make_good_run("new")
    path, folder = Path("good", name), RunFolder("good")
    text = path.read_text()
    path.write_text(
        text.replace("2000", "2001", 1) if "2000" in text else text.replace("3", "4", 1)
    )
    with pytest.raises(UserError, match=f"{name} is damaged.*checksums"):
        folder.config(), summarize(folder)
    record = json.loads(Path("good/run.json").read_text())
    del record["checksums"][name]
    Path("good/run.json").write_text(json.dumps(record))
    assert folder.config() and summarize(folder)


def test_a_config_without_a_checksum_is_whole_only_with_every_line():
    make_good_run("tabular")
    path = Path("good/config.yaml")
    whole = path.read_text()
    lines = whole.splitlines(keepends=True)
    for text in ["".join(lines[:end]) for end in range(len(lines))] + [whole.replace("0.7", "0.6")]:
        path.write_text(text)
        with pytest.raises(UserError, match=r"config\.yaml is damaged"):
            RunFolder("good").config()


def test_any_flipped_bit_of_an_npz_is_named_or_harmless():
    rng, folder = np.random.default_rng(0), RunFolder("run")
    arrays = {"weights": rng.random(3), "labels": np.array(["a", "bc"])}
    folder.write_arrays("a.npz", arrays)
    whole = Path("run/a.npz").read_bytes()
    for at in range(len(whole)):
        data = bytearray(whole)
        data[at] ^= 1 << rng.integers(8)
        Path("run/a.npz").write_bytes(data)
        with suppress(UserError):
            for name, array in folder.read_arrays("a.npz").items():
                np.testing.assert_array_equal(array, arrays[name])


def test_oversized_files_are_refused_before_they_are_read():
    make_good_run("tabular")
    folder, header = RunFolder("good"), io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (5 * 10**10,)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile("good/model.npz", "w") as archive:
        archive.writestr("probabilities.npy", header.getvalue())
    with pytest.raises(UserError, match="claims 400,000,000,000 bytes"):
        folder.model()
    np.savez_compressed("good/skills.npz", policies=np.zeros(70_000_000, bool))
    with pytest.raises(UserError, match="would take 560 MB"):
        folder.read_arrays("skills.npz")
    Path("good/config.yaml").write_text("a: &a [x, x]\nb: [*a, *a]\n")
    with pytest.raises(UserError, match="alias"):
        folder.config()
    Path("good/metrics.jsonl").unlink()
    os.mkfifo("good/metrics.jsonl")
    with pytest.raises(UserError, match="not a plain file"):
        folder.metrics()
