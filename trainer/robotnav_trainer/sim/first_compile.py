"""Compiling the training kernels in a process of their own.

Just after it is compiled, a kernel calls other copies of its helpers than when it is loaded from the cache. Those round
differently, so the first run after an install would not repeat.
"""

import subprocess
import sys
from pathlib import Path

from robotnav.profile import load_profile
from robotnav_trainer.sim.batch import EXAM, BatchSimulator
from robotnav_trainer.sim.course import validation_course
from robotnav_trainer.sim.episodes import step_fleet


def fill_the_cache() -> None:
    if not any(Path(step_fleet.stats.cache_path).glob("episodes.step_fleet-*.nbi")):
        subprocess.run([sys.executable, "-P", "-m", __name__], capture_output=True)


if __name__ == "__main__":
    profile = load_profile("create2")
    BatchSimulator(profile, validation_course(profile.body, 1), 1, 0, EXAM)
