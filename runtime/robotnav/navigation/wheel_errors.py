"""What comparing the wheels with the lidar reveals: steady errors to correct, and contradictions to report."""

import cmath
import math
from collections import deque

import numpy as np

from robotnav.geometry import Floats, Pose, wrap_angle

STRETCH = 0.5
"""Metres plus radians to gather before learning from them, so that the error of a single match matters little."""
HEADING_NOISE_RAD2_PER_M = 0.03**2


class WheelModel:
    """Learns the wheels' veer per metre, turn scale and distance scale, and how far to trust their heading."""

    def __init__(self) -> None:
        self._errors = np.zeros(3)  # veer in rad/m, then the relative errors of turn and distance
        self._covariance = np.diag([0.02, 0.1, 0.02]) ** 2
        self._stretch = np.zeros(4)  # reported distance and turn, then what the lidar adds to each
        self._covered = 0.0
        self._surprise_rad2 = 0.0

    def corrected(self, reported: Pose) -> Pose:
        veer_rad_m, turn_error, distance_error = self._errors.tolist()
        extra_rad = veer_rad_m * reported.x_m + turn_error * reported.heading_rad
        end = reported.position * cmath.rect(1 + distance_error, extra_rad / 2)
        return Pose(end.real, end.imag, reported.heading_rad + extra_rad)

    def noise(self, reported: Pose, heading_rad: float) -> Floats:
        """(3, 3) covariance of the error in one move, made while facing `heading_rad`."""
        distance_m, turn_rad = abs(reported.position), abs(reported.heading_rad)
        along_m2 = 0.003**2 + (0.1 * distance_m) ** 2 + (0.05 * turn_rad) ** 2
        across_m2 = 0.003**2 + (0.05 * distance_m) ** 2 + (0.05 * turn_rad) ** 2
        heading_rad2 = 0.003**2 + HEADING_NOISE_RAD2_PER_M * distance_m + (0.1 * turn_rad) ** 2 + self._surprise_rad2
        cos, sin = math.cos(heading_rad), math.sin(heading_rad)
        axes = np.array(((cos, -sin, 0.0), (sin, cos, 0.0), (0.0, 0.0, 1.0)))
        return axes * (along_m2, across_m2, heading_rad2) @ axes.T

    def learn(self, reported: Pose, seen: Pose, distance_is_known: bool) -> None:
        """From one move whose turn, and perhaps distance, the lidar pinned down at both ends."""
        expected = self.corrected(reported)
        surprise_rad = wrap_angle(seen.heading_rad - expected.heading_rad)
        self._surprise_rad2 += 0.1 * (min(surprise_rad**2, 0.2**2) - self._surprise_rad2)
        surprise_m = seen.x_m - expected.x_m if distance_is_known else math.nan
        self._stretch += (reported.x_m, reported.heading_rad, surprise_m, surprise_rad)
        self._covered += abs(reported.x_m) + abs(reported.heading_rad)
        if self._covered < STRETCH:
            return
        distance_m, turn_rad, surprise_m, surprise_rad = self._stretch.tolist()
        self._covariance += np.diag([3e-4, 3e-3, 3e-4]) ** 2 * self._covered  # floors and tyres change
        heading_rad2 = HEADING_NOISE_RAD2_PER_M * self._covered + self._surprise_rad2
        self._observe(np.array((distance_m, turn_rad, 0.0)), surprise_rad, heading_rad2)
        self._observe(np.array((0.0, 0.0, distance_m)), surprise_m, 0.015**2)
        self._stretch[:] = self._covered = 0.0

    def _observe(self, slopes: Floats, surprise: float, noise: float) -> None:
        """One Kalman update. An unknown surprise teaches nothing, nor does a wild one, which is a slip."""
        spread = self._covariance @ slopes
        variance = slopes @ spread + noise
        if surprise**2 < 16 * variance:
            self._errors += spread * (surprise / variance)
            self._covariance -= np.outer(spread, spread) / variance


class Contradiction:
    """Notices when most of the wheels' recent motion did not happen, or happened the other way."""

    MIN_DISTANCE_M = 0.5
    MIN_TURN_RAD = 0.9
    """More than a Create 1, whose heading is that of its commands, runs ahead of its body."""
    MIN_SHARE = 0.6

    def __init__(self) -> None:
        self._moves: deque[tuple[float, float, complex, float]] = deque(maxlen=16)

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
            if abs(missed) > max(self.MIN_DISTANCE_M, self.MIN_SHARE * distance_m):
                return True
            if abs(missed_rad) > max(self.MIN_TURN_RAD, self.MIN_SHARE * turn_rad):
                return True
        return False
