"""From a bumper switch to faults: one bump is a pause and an obstacle, bumping on and on is a latch."""

import math
from collections import deque

from robotnav.faults import Fault

HOLD_S = 0.5
"""Presses within this time are one bump, as a switch chatters."""
MAX_CONTACT_S = 6.0
MAX_BUMPS = 3
BUMP_WINDOW_S = 60.0


class Bumper:
    def __init__(self) -> None:
        self.contact_rad: float | None = None
        """The bearing of the press, while it lasts."""
        self._pressed_s = -math.inf
        self._bumps_s: deque[float] = deque(maxlen=MAX_BUMPS)

    def note(self, now_s: float, contact_rad: float | None) -> bool:
        """Returns whether this is a new bump."""
        pressed_now = contact_rad is not None and self.contact_rad is None
        self.contact_rad = contact_rad
        if not pressed_now or now_s - self._pressed_s < HOLD_S:
            return False
        self._pressed_s = now_s
        self._bumps_s.append(now_s)
        return True

    def faults(self, now_s: float) -> set[Fault]:
        since_s = now_s - self._pressed_s
        if since_s < HOLD_S:
            repeated = len(self._bumps_s) == MAX_BUMPS and now_s - self._bumps_s[0] < BUMP_WINDOW_S
            return {Fault.BUMP_PERSISTS if repeated else Fault.BUMP}
        return {Fault.BUMP_PERSISTS} if self.contact_rad is not None and since_s > MAX_CONTACT_S else set()

    def forgive(self, now_s: float) -> None:
        """Give the operator time to back the robot off."""
        self._bumps_s.clear()
        self._pressed_s = now_s - HOLD_S
