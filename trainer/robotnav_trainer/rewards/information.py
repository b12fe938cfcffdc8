"""The thesis's eq. 5.3, which pays the information potential itself, not a difference."""

from robotnav.geometry import Floats
from robotnav_trainer.rewards import Transition
from robotnav_trainer.rewards._thesis import information, unless_ended


def reward(step: Transition, discount: float) -> Floats:
    return unless_ended(step, information(step.after))
