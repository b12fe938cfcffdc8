"""How every kernel of the simulator is compiled."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit

Record = Any
"""One element of a structured array, whose fields a kernel reads and writes as attributes."""


def _drop_stale_caches(folder: Path) -> None:
    """Numba checks only a kernel's own file, and would go on using an old copy of one that it calls."""
    edited_s = max(source.stat().st_mtime for source in folder.glob("*.py"))
    for index in folder.glob("__pycache__/*.nbi"):
        with suppress(OSError):  # another process got there first
            if index.stat().st_mtime < edited_s:
                index.unlink()


_drop_stale_caches(Path(__file__).parent)

# Infinity and NaN carry meaning in ranges and route lengths, so the flags that assume them away stay off.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "arcp", "nsz", "reassoc"})
