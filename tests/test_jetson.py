"""What can be checked of the Jetson files without Docker or a Jetson. docs/jetson.md lists the checks made by hand."""

import configparser
import json
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile
from fnmatch import fnmatch
from pathlib import Path

import pytest
from typer.main import get_command

from robotnav.cli.main import app
from robotnav.state_folder import VARIABLE

ROOT = Path(__file__).parents[1]
INSTRUCTIONS = [
    line.split(maxsplit=1) for line in (ROOT / "Dockerfile.jetson").read_text().splitlines() if line[:1].isupper()
]
COPIED = [source for word, rest in INSTRUCTIONS if word == "COPY" for source in rest.split()[:-1]]
SHIPPED = {f"robotnav/shipped/models/{path.name}" for path in (ROOT / "models").glob("*.onnx")} | {
    f"robotnav/shipped/profiles/{path.name}" for path in (ROOT / "firmware_config" / "profiles").glob("*.toml")
}


def build(source, target, out):
    pytest.importorskip("hatchling")
    command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", out]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    return next(out.iterdir())


def test_the_image_gets_the_runtime_with_its_policies_and_no_trainer(tmp_path):
    for name in COPIED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, tmp_path / "src" / name, symlinks=True)
        else:
            (tmp_path / "src").mkdir(exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "src" / name)
    names = set(zipfile.ZipFile(build(tmp_path / "src", "wheel", tmp_path / "wheel")).namelist())
    assert names >= SHIPPED | {"robotnav/service/supervisor_process.py"}
    assert not any(name.startswith("robotnav_trainer") for name in names)


def test_a_wheel_built_from_the_sdist_has_the_policies_and_profiles(tmp_path):
    shutil.unpack_archive(build(ROOT, "sdist", tmp_path / "sdist"), tmp_path / "src")
    wheel = build(next((tmp_path / "src").iterdir()), "wheel", tmp_path / "wheel")
    assert set(zipfile.ZipFile(wheel).namelist()) >= SHIPPED


def test_the_build_context_holds_all_that_the_image_copies():
    let_in = [line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    assert [name for name in COPIED if not any(fnmatch(name, pattern) for pattern in let_in)] == []


def test_robotnav_itself_is_process_1_and_its_state_is_on_a_volume():
    image = dict(INSTRUCTIONS)
    assert json.loads(image["ENTRYPOINT"]) == list(
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    )
    assert f"{VARIABLE}={image['VOLUME']}" in image["ENV"].split()


def test_the_unit_starts_a_service_without_a_goal_and_spares_its_supervisor():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "firmware_config" / "robotnav@.service")
    _, name, *arguments = shlex.split(unit["Service"]["ExecStart"])
    parsed = get_command(app).commands[name].make_context(name, arguments).params
    assert (name, parsed["robot"], bool(parsed["goal"])) == ("deploy", "robot.toml", False)
    assert unit["Service"]["KillMode"] == "control-group"
