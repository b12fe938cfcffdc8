"""What the thesis's rewards share. The constants are those of its Table 5.1, where K = alpha = 1."""

import numpy as np

from robotnav.geometry import Floats
from robotnav_trainer.rewards import State, Transition

ARRIVAL = 100.0
COLLISION = -200.0
TIMEOUT = -200.0


def unless_ended(step: Transition, otherwise: Floats | float) -> Floats:
    return np.select([step.arrived, step.collided, step.timed_out], [ARRIVAL, COLLISION, TIMEOUT], otherwise)


def closeness(state: State) -> Floats:
    """Eq. 4.5's potential."""
    return 1 / np.maximum(state.distance_m, 1e-3)


def information(state: State) -> Floats:
    """Eq. 4.7's potential: below 1, with no lower bound."""
    return 1 - (state.earlier_new_cells + 1) / (state.new_cells + 1)


def information_per_distance(step: Transition) -> Floats:
    """Eq. 4.25."""
    return information(step.after) * closeness(step.before)
