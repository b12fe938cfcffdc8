"""Rewards, chosen by name. Each module here has one function, `reward(transition, discount)`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotnav.geometry import Floats
from robotnav_trainer.plugins import choose


class Transition(NamedTuple):
    """One step of every robot. Arrays are (robots,); tuples run from the earliest to the latest."""

    restarted: NDArray[np.bool_]
    """This step only began a new episode; its reward is never used."""
    arrived: NDArray[np.bool_]
    collided: NDArray[np.bool_]
    timed_out: NDArray[np.bool_]
    distance_m: tuple[Floats, Floats]
    """To the goal in a straight line."""
    route_m: tuple[Floats, Floats]
    """To the goal along the true route, where a metre that grazes a wall counts up to double."""
    new_cells: tuple[Floats, Floats, Floats]
    """Map cells that each of the last three scans added: G of the thesis's eq. 4.6."""
    gap_m: Floats
    """From the outline to the nearest wall after the step, at most 0.3."""
    full_step_m: float
    """Ground covered in one step at top speed."""

    @property
    def terminated(self) -> NDArray[np.bool_]:
        """A true ending. A timeout is not one: the critic bootstraps through it."""
        return self.arrived | self.collided


Reward = Callable[[Transition, float], Floats]


def reward_named(name: str) -> Reward:
    return choose(__name__, "reward", name).reward
