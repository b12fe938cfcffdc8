"""The default: the thesis's two ingredients, distance and information gain, each applied as a difference."""

import numpy as np

from robotnav.geometry import Floats
from robotnav_trainer.rewards import State, Transition, progress, shaping
from robotnav_trainer.rewards._thesis import information

INFORMATION_WEIGHT = 0.2


def reward(step: Transition, discount: float) -> Floats:
    return progress.reward(step, discount) + INFORMATION_WEIGHT * shaping(bounded_information, step, discount)


def bounded_information(state: State) -> Floats:
    return np.maximum(information(state), -1)
