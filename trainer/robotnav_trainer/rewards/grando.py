"""Grando et al. (2021), with the constants of the thesis's Table 6.2."""

from robotnav.geometry import Floats
from robotnav_trainer.rewards import Transition


def reward(step: Transition, discount: float) -> Floats:
    return 100.0 * step.arrived - 10.0 * step.collided
