"""Where a running `deploy` meets its clients and keeps its recordings."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

VARIABLE = "ROBOTNAV_STATE_DIR"
SOCKET_NAME = "deploy.sock"
SPARE_SOCKETS = "deploy-*.sock"
"""Of fixed runs, as with --goal, that found the folder held by another deploy. Only `stop` looks for them."""
_MAX_ADDRESS_BYTES = 100


def state_folder(chosen: Path | None = None) -> Path:
    if folder := chosen or os.environ.get(VARIABLE):
        return Path(folder).absolute()
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")) / "robotnav"


def recordings_folder(chosen_state_folder: Path | None = None) -> Path:
    return state_folder(chosen_state_folder) / "recordings"


@contextlib.contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """A Unix socket's address has to be short, so a deep folder is reached through a descriptor."""
    if len(os.fsencode(path)) <= _MAX_ADDRESS_BYTES:
        yield str(path)
        return
    fd = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{fd}/{path.name}"
    finally:
        os.close(fd)
