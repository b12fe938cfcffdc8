"""Cimurs et al. (2021), with the constants of the thesis's Table 6.2."""

import numpy as np

from robotnav.geometry import Floats
from robotnav_trainer.rewards import Transition


def reward(step: Transition, discount: float) -> Floats:
    after = step.after
    crowding = np.maximum(1 - after.sectors_m.min(axis=1), 0)
    moving = (after.speed_m_s - np.abs(after.turn_rad_s) - crowding) / 2
    return np.select([step.arrived, step.collided], [80.0, -100.0], moving)
