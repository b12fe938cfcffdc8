"""A stuck robot may creep closer to what it sees right now than the guard otherwise allows."""

from robotnav.geometry import Twist
from robotnav.profile import Body

SPEED_M_S = 0.07
LENIENCE_M = 0.015
"""Of the guard's margin. What is only remembered keeps all of it."""
TIME_SHARE = 0.3
"""Inching is slow, so only this share of its time counts as being stalled."""


def slowed(wanted: Twist, body: Body) -> Twist:
    return Twist(
        *(rate / max(abs(rate) * lever / SPEED_M_S, 1.0) for rate, lever in zip(wanted, _levers(body), strict=True))
    )


def outline_speed_m_s(twist: Twist, body: Body) -> float:
    return sum(abs(rate) * lever for rate, lever in zip(twist, _levers(body), strict=True))


def _levers(body: Body) -> tuple[float, float]:
    """How fast the outline moves for each m/s and each rad/s. A disc that turns covers no new ground."""
    return 1.0, body.corner_m
