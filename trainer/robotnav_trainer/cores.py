"""How many cores to use."""

import os


def usable_cores() -> int:
    """On Linux, only those that `taskset`, a container or a batch system allows."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
