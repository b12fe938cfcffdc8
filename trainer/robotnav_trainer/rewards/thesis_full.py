"""The thesis's eq. 6.1, as printed: eq. 4.24, plus the free distance ahead, plus speed less turning."""

import numpy as np

from robotnav.geometry import Floats
from robotnav_trainer.rewards import Transition
from robotnav_trainer.rewards._thesis import information_per_distance, unless_ended


def reward(step: Transition, discount: float) -> Floats:
    after = step.after
    ahead_m = after.sectors_m[:, after.sectors_m.shape[1] // 2]  # beams 336 to 348 of 684
    return unless_ended(step, information_per_distance(step) + ahead_m + after.speed_m_s - np.abs(after.turn_rad_s))
