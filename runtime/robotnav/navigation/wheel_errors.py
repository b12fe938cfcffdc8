"""What comparing the wheels with the lidar reveals: steady errors to correct, and contradictions to report."""

import cmath
import math
from collections import deque
from typing import NamedTuple

import numpy as np

from robotnav.geometry import ORIGIN, Floats, Pose, Twist, wrap_angle

HEADING_NOISE_RAD2_PER_M = 0.03**2


class Move(NamedTuple):
    """The wheels' account of the way from one match to the next."""

    end: Pose
    twist_before: Twist
    twist_after: Twist


class WheelModel:
    """Learns the wheels' steady errors while the lidar can tell, and how far to trust their heading.

    One of those errors is a lead: a scan is older than the wheels' report, and a Create 1 reports turns as they are
    commanded, before it makes them.
    """

    def __init__(self) -> None:
        self.turning = _Regression(prior=(0.02, 0.1, 0.1), wander=(1e-4, 1e-3, 1e-3))
        """Veer in rad/m, relative error of a turn, lead in s."""
        self.rolling = _Regression(prior=(0.02, 0.1), wander=(1e-4, 1e-3))
        """Relative error of a distance, lead in s."""
        self._surprise_rad2 = 0.0

    def corrected(self, move: Move) -> Pose:
        veer_rad_m, turn_error, turn_lead_s = self.turning.values.tolist()
        distance_error, roll_lead_s = self.rolling.values.tolist()
        extra_rad = veer_rad_m * move.end.x_m + turn_error * move.end.heading_rad
        position = move.end.position * cmath.rect(1 + distance_error, extra_rad / 2)
        start, end = (
            pose.along_arc(-roll_lead_s * twist.speed_m_s, -turn_lead_s * twist.turn_rad_s)
            for pose, twist in (
                (ORIGIN, move.twist_before),
                (Pose(position.real, position.imag, move.end.heading_rad + extra_rad), move.twist_after),
            )
        )
        return end.relative_to(start)

    def noise(self, move: Move, heading_rad: float) -> Floats:
        """(3, 3) covariance of the error in one move, made while facing `heading_rad`."""
        distance_m, turn_rad = abs(move.end.position), abs(move.end.heading_rad)
        turn_causes, roll_causes = _causes(move)
        skid_m2 = 0.003**2 + (0.05 * turn_rad) ** 2
        along_m2 = skid_m2 + (0.1 * distance_m) ** 2 + self.rolling.variance(roll_causes)
        across_m2 = skid_m2 + (0.05 * distance_m) ** 2
        heading_rad2 = self._heading_noise_rad2(move) + (0.1 * turn_rad) ** 2 + self.turning.variance(turn_causes)
        cos, sin = math.cos(heading_rad), math.sin(heading_rad)
        axes = np.array(((cos, -sin, 0.0), (sin, cos, 0.0), (0.0, 0.0, 1.0)))
        return axes * (along_m2, across_m2, heading_rad2) @ axes.T

    def learn(self, move: Move, seen: Pose, distance_is_known: bool) -> None:
        """From one move whose turn, and perhaps distance, the lidar pinned down at both ends."""
        expected = self.corrected(move)
        turn_causes, roll_causes = _causes(move)
        surprise_rad = wrap_angle(seen.heading_rad - expected.heading_rad)
        self.turning.observe(turn_causes, surprise_rad, self._heading_noise_rad2(move))
        self._surprise_rad2 += 0.1 * (min(surprise_rad**2, 0.2**2) - self._surprise_rad2)
        if distance_is_known:
            self.rolling.observe(roll_causes, seen.x_m - expected.x_m, 0.005**2 + (0.06 * expected.x_m) ** 2)

    def _heading_noise_rad2(self, move: Move) -> float:
        return 0.003**2 + max(HEADING_NOISE_RAD2_PER_M * abs(move.end.position), self._surprise_rad2)


def _causes(move: Move) -> tuple[Floats, Floats]:
    """What each learnt error is multiplied by, for the heading and for the distance."""
    (distance_m, _, turn_rad), before, after = move
    slowing_m_s, easing_rad_s = before.speed_m_s - after.speed_m_s, before.turn_rad_s - after.turn_rad_s
    # Small ones are mostly the wheels' own noise, which would be learnt as a scale below 1.
    turning = (distance_m, turn_rad * (abs(turn_rad) > 0.06), easing_rad_s * (abs(easing_rad_s) > 0.2))
    return np.array(turning), np.array((distance_m, slowing_m_s * (abs(slowing_m_s) > 0.05)))


class _Regression:
    """Recursive least squares. `prior` is each value's likely size and `wander` its change per observation."""

    def __init__(self, prior: tuple[float, ...], wander: tuple[float, ...]) -> None:
        self.values = np.zeros(len(prior))
        self._covariance = np.diag(prior) ** 2
        self._wander = np.diag(wander) ** 2

    def variance(self, causes: Floats) -> float:
        return float(causes @ self._covariance @ causes)

    def observe(self, causes: Floats, surprise: float, noise: float) -> None:
        spread = self._covariance @ causes
        variance = causes @ spread + noise
        # Standing still teaches nothing, and a wild surprise is a slip.
        if causes.any() and surprise**2 < 16 * variance:
            self.values += spread * (surprise / variance)
            self._covariance += self._wander - spread[:, None] * spread / variance


class Contradiction:
    """Notices when most of the wheels' recent motion did not happen, or happened the other way."""

    MIN_DISTANCE_M = 0.5
    MIN_TURN_RAD = 0.9
    """More than a Create 1, whose heading is that of its commands, runs ahead of its body."""
    MIN_SHARE = 0.6
    SKID_M = 0.4
    """A body that skids, or a lidar a little off its stated place, moves sideways in a turn."""
    VEER_RAD_M = 0.3

    def __init__(self) -> None:
        self._moves: deque[tuple[float, float, complex, float]] = deque(maxlen=32)

    def note(self, reported: Pose, seen: Pose) -> bool:
        """Add one move; True if the latest moves amount to a contradiction."""
        # Capped, so that it takes three matches at least: a single jump is a correction.
        miss = seen.position - reported.position
        miss *= 0.2 / max(abs(miss), 0.2)
        miss_rad = min(max(wrap_angle(seen.heading_rad - reported.heading_rad), -0.4), 0.4)
        self._moves.appendleft((abs(reported.position), abs(reported.heading_rad), miss, miss_rad))
        distance_m = turn_rad = missed_rad = 0.0
        missed = 0j
        for move_m, move_rad, miss, miss_rad in self._moves:
            distance_m, turn_rad = distance_m + move_m, turn_rad + move_rad
            missed, missed_rad = missed + miss, missed_rad + miss_rad
            if abs(missed) > max(self.MIN_DISTANCE_M, self.MIN_SHARE * (distance_m + self.SKID_M * turn_rad)):
                return True
            if abs(missed_rad) > max(self.MIN_TURN_RAD, self.MIN_SHARE * (turn_rad + self.VEER_RAD_M * distance_m)):
                return True
        return False
