"""The thesis's eq. 4.24, as printed."""

from robotnav.geometry import Floats
from robotnav_trainer.rewards import Transition
from robotnav_trainer.rewards._thesis import information_per_distance, unless_ended


def reward(step: Transition, discount: float) -> Floats:
    return unless_ended(step, information_per_distance(step))
