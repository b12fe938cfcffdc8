"""The thesis's eq. 4.4 and 4.5: the sparse reward, shaped by the potential 1 / distance."""

from robotnav.geometry import Floats
from robotnav_trainer.rewards import Transition, shaping, sparse
from robotnav_trainer.rewards._thesis import closeness


def reward(step: Transition, discount: float) -> Floats:
    return sparse.reward(step, discount) + shaping(closeness, step, discount)
