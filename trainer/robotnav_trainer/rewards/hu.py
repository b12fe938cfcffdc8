"""Hu et al. (2020), with the constants of the thesis's Table 6.2, which has no cost for a collision."""

import numpy as np

from robotnav.geometry import Floats
from robotnav_trainer.rewards import Transition

_LIDAR_BEAMS = 24
_LIDAR_RANGE_M = 3.5


def reward(step: Transition, discount: float) -> Floats:
    after = step.after
    closing_m_s = (step.before.distance_m - after.distance_m) / step.period_s
    clearance = _LIDAR_BEAMS * (np.minimum(after.sectors_m / _LIDAR_RANGE_M, 1).mean(axis=1) - 1)
    faults = [
        after.sectors_m.min(axis=1) < 0.5,
        np.abs(after.turn_rad_s) > 0.8,
        after.speed_m_s < 0.2 * step.max_speed_m_s,
    ]
    return 42 * closing_m_s + 40 * step.arrived + clearance - np.sum(faults, axis=0)
