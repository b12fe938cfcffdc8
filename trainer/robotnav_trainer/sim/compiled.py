"""How every kernel of the simulator is compiled."""

from numba import njit

# Infinity and NaN carry meaning in ranges and route lengths, so the flags that assume them away stay off.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "arcp", "nsz", "reassoc"})
