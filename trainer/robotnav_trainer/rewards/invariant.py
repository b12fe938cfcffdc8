"""The thesis's eq. 4.10 exactly, with both of its potentials, so the best policy is that of the sparse reward."""

from robotnav.geometry import Floats
from robotnav_trainer.rewards import Transition, distance, shaping
from robotnav_trainer.rewards._thesis import information


def reward(step: Transition, discount: float) -> Floats:
    return distance.reward(step, discount) + shaping(information, step, discount)
