"""Arrival, collision, time and near misses, plus progress along the true route."""

import numpy as np

from robotnav.geometry import Floats
from robotnav_trainer.rewards import Transition

ARRIVAL = 20.0
COLLISION = -35.0
PER_STEP = -0.2
NEAR_MISS = -1.0
NEAR_MISS_M = 0.15


def reward(step: Transition, discount: float) -> Floats:
    task = ARRIVAL * step.arrived + COLLISION * step.collided + PER_STEP
    task += NEAR_MISS * np.maximum(1 - step.after.gap_m / NEAR_MISS_M, 0) ** 2
    return task + route_gained(step)


def route_gained(step: Transition) -> Floats:
    """In steps at top speed."""
    return (step.before.route_m - step.after.route_m) / (step.max_speed_m_s * step.period_s)
