import os
import signal
from pathlib import Path

import pytest


def pytest_configure():
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the answers are those of the CPU's defaults
    # Under `nohup` or `&` these arrive ignored, and the commands under test would inherit that.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party maps, logs and captures, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the third-party reference data in ../shared")
    return folder


@pytest.fixture
def ros_map(tmp_path):
    """Writes a map from rows of text, top row first, where `#` is a wall and `?` is unknown."""

    def write(rows, resolution=0.5, origin="[0, 0, 0]", name="floor"):
        pixels = " ".join({"#": "0", "?": "205"}.get(cell, "254") for row in rows for cell in row)
        (tmp_path / f"{name}.pgm").write_text(f"P2 {len(rows[0])} {len(rows)} 255 {pixels}\n")
        description = f"image: {name}.pgm\nresolution: {resolution}\norigin: {origin}\nfree_thresh: 0.196\n"
        (tmp_path / f"{name}.yaml").write_text(description, encoding="utf-8")
        return tmp_path / f"{name}.yaml"

    return write
