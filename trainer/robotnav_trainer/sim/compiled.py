"""How every kernel of the simulator is compiled."""

from typing import Any

from numba import njit

Record = Any
"""One element of a structured array, whose fields a kernel reads and writes as attributes."""

# Infinity and NaN carry meaning in ranges and route lengths, so the flags that assume them away stay off.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "arcp", "nsz", "reassoc"})
