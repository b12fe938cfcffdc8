"""The thesis's eq. 4.3: only the end of an episode counts."""

from robotnav.geometry import Floats
from robotnav_trainer.rewards import Transition
from robotnav_trainer.rewards._thesis import unless_ended


def reward(step: Transition, discount: float) -> Floats:
    return unless_ended(step, 0.0)
