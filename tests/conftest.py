import gc
import os

import pytest

os.environ["WANDB_ERROR_REPORTING"] = "false"
os.environ.pop("WANDB_MODE", None)  # it would beat the offline default
os.environ["SDL_VIDEODRIVER"] = "dummy"
# The suite runs one worker per core.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
gc.set_threshold(20_000)  # as the command does


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """Nothing that a test runs writes to the checkout or to the user's own wandb folders."""
    monkeypatch.chdir(tmp_path)
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path.parent / "wandb"))


@pytest.fixture(autouse=True)
def figures_drawn_once(request, monkeypatch):
    """Outside the tests of pages and of the manual, figures are drawn as PNG alone."""
    if not {"benchmark", "paper", "report", "test_docs.py"} & set(request.path.parts[-2:]):
        monkeypatch.setattr("skillgeo.report.figures.style.Picture.pdf", b"")
