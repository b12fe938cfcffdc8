"""Arrival, collision and time, plus the thesis's two potentials, each applied as a difference."""

import numpy as np

from robotnav.geometry import Floats
from robotnav_trainer.rewards import Transition
from robotnav_trainer.rewards._terms import information_shaping, progress

ARRIVAL = 20.0
COLLISION = -35.0
PER_STEP = -0.2
NEAR_MISS = -1.0
NEAR_MISS_M = 0.15
INFORMATION_WEIGHT = 0.2


def reward(step: Transition, discount: float) -> Floats:
    task = ARRIVAL * step.arrived + COLLISION * step.collided + PER_STEP
    task += NEAR_MISS * np.maximum(1 - step.gap_m / NEAR_MISS_M, 0) ** 2
    return task + progress(step) + INFORMATION_WEIGHT * information_shaping(step, discount)
