"""Arrival, collision and time, plus the thesis's two potentials, each applied as a difference."""

from robotnav.geometry import Floats
from robotnav_trainer.rewards import Transition
from robotnav_trainer.rewards._terms import information_shaping, progress

ARRIVAL = 100.0
COLLISION = -100.0
PER_STEP = -0.2
INFORMATION_WEIGHT = 0.2


def reward(step: Transition, discount: float) -> Floats:
    task = ARRIVAL * step.arrived + COLLISION * step.collided + PER_STEP
    return task + progress(step) + INFORMATION_WEIGHT * information_shaping(step, discount)
