import os
import select
import subprocess
import sys
import time

import pytest

from robotnav.service.supervisor import Supervisor

STOP_BYTES = b"halt"


@pytest.fixture
def wire():
    base_end, host_end = os.pipe()
    yield base_end, host_end
    os.close(base_end)
    os.close(host_end)


def heard(fd, within_s):
    return os.read(fd, 4096) if select.select([fd], [], [], within_s)[0] else b""


def test_it_writes_the_stop_when_beats_end_and_nothing_once_released(wire):
    base_end, host_end = wire
    with Supervisor() as supervisor:
        supervisor.guard(host_end, STOP_BYTES)
        assert heard(base_end, 10).startswith(STOP_BYTES)
        supervisor.release()
        while heard(base_end, 0.3):
            supervisor.beat(time.monotonic())
    assert heard(base_end, 0) == b""


def test_a_crash_in_native_code_is_explained_and_the_socket_removed(tmp_path):
    litter = tmp_path / "deploy.sock"
    litter.touch()
    script = f"""
import os, pathlib, signal
from robotnav.service.supervisor import Supervisor
supervisor = Supervisor()
with supervisor.removing_after_a_crash(pathlib.Path({str(litter)!r})), supervisor.explaining_a_crash():
    os.abort()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path, timeout=30)
    assert "onnxruntime" in result.stderr
    assert not litter.exists()
