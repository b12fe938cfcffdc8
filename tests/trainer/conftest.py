import pytest
import torch

from robotnav_trainer.training import run
from trainer.runs import SMALL, robotnav


@pytest.fixture(autouse=True)
def _seeded_on_one_thread():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "_VALIDATE_AT", (1.0,))
    (tmp_path / "small.toml").write_text(SMALL)

    def run_in(name, *options):
        result = robotnav("train", "--out", tmp_path / name, "--settings", tmp_path / "small.toml", *options)
        assert result.exit_code == 0, result.output
        return tmp_path / name

    return run_in
