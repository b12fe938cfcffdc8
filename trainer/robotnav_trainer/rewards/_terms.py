"""The ingredients of rewards. Every array is (robots,)."""

import numpy as np

from robotnav.geometry import Floats
from robotnav_trainer.rewards import Transition


def progress(step: Transition) -> Floats:
    """Route length gained, in steps at top speed."""
    before_m, after_m = step.route_m
    return (before_m - after_m) / step.full_step_m


def information_potential(previous_cells: Floats, new_cells: Floats) -> Floats:
    """The thesis's eq. 4.7 with K = alpha = 1. As printed it has no lower bound, so it is held to [-1, 1]."""
    return np.maximum(1 - (previous_cells + 1) / (new_cells + 1), -1)


def information_shaping(step: Transition, discount: float) -> Floats:
    """The thesis's eq. 4.10 for that potential, which is zero after a true ending (Ng et al., 1999)."""
    earlier, before, after = step.new_cells
    return discount * information_potential(before, after) * ~step.terminated - information_potential(earlier, before)
