"""Rewards, chosen by name. Each module here has one function, `reward(step, discount)`.

One that a learner goes on to shape also lists the `LEARNERS` that can.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotnav.errors import InputError
from robotnav.geometry import Floats
from robotnav.own_code import load_own
from robotnav_trainer.plugins import choose


class State(NamedTuple):
    """Every robot at one moment. Arrays are (robots,)."""

    distance_m: Floats
    """To the goal in a straight line."""
    route_m: Floats
    """To the goal along the true route, where a metre that grazes a wall counts up to double."""
    new_cells: Floats
    """Map cells that the last scan added: G of the thesis's eq. 4.6."""
    earlier_new_cells: Floats
    """Those that the scan before it added."""
    gap_m: Floats
    """From the outline to the nearest wall, at most 0.3."""
    speed_m_s: Floats
    turn_rad_s: Floats
    sectors_m: Floats
    """(robots, 57), right to left."""


class Transition(NamedTuple):
    """One step of every robot."""

    before: State
    after: State
    restarted: NDArray[np.bool_]
    """This step only began a new episode; its reward is never used."""
    arrived: NDArray[np.bool_]
    collided: NDArray[np.bool_]
    timed_out: NDArray[np.bool_]
    period_s: float
    max_speed_m_s: float

    @property
    def terminated(self) -> NDArray[np.bool_]:
        """A true ending. A timeout is not one: the critic bootstraps through it."""
        return self.arrived | self.collided


Reward = Callable[[Transition, float], Floats]
Potential = Callable[[State], Floats]


def shaping(potential: Potential, step: Transition, discount: float) -> Floats:
    """The thesis's eq. 4.10. A true ending has zero potential, or the best policy would change (Ng et al., 1999)."""
    return discount * np.where(step.terminated, 0, potential(step.after)) - potential(step.before)


def reward_named(name: str, potential: str | None = None, learner: str | None = None) -> Reward:
    """A shipped reward or the user's own, shaped by the user's own potential if one is named."""
    reward = _own_function(name, "reward") if ":" in name else _shipped(name, learner)
    if potential is None:
        return reward
    own = _own_function(potential, "potential")
    return lambda step, discount: reward(step, discount) + shaping(own, step, discount)


def reward_defaults(name: str) -> dict[str, Any]:
    """The training settings in which this reward's module departs from the usual defaults."""
    return {} if ":" in name else getattr(choose(__name__, "reward", name), "DEFAULTS", {})


def _shipped(name: str, learner: str | None) -> Reward:
    module = choose(__name__, "reward", name)
    if learner not in getattr(module, "LEARNERS", [learner]):
        raise InputError(f"The reward {name} is worked out while learning. Use --algo {' or '.join(module.LEARNERS)}.")
    return module.reward


def _own_function(reference: str, kind: str) -> Callable[..., Floats]:
    function = load_own(reference, kind) if ":" in reference else None
    if not callable(function):
        raise InputError(f"There is no {kind} function '{reference}'. Give file.py:function or module:function.")

    def checked(subject: State | Transition, *rest: Any) -> Floats:
        robots = len((subject.after if isinstance(subject, Transition) else subject).distance_m)
        try:
            values = np.asarray(function(subject, *rest), dtype=np.float64)
        except Exception as error:  # the user's code may raise anything
            raise InputError(f"The {kind} {reference} failed: {error!r}. Correct it.") from error
        if values.shape != (robots,) or not np.isfinite(values).all():
            raise InputError(f"The {kind} {reference} must return one finite number for each robot. Correct it.")
        return values

    return checked
