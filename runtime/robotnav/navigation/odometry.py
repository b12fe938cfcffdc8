"""Where the robot is: the wheels, corrected by matching each scan against recent ones."""

import cmath
import math

import numpy as np

from robotnav.geometry import ORIGIN, Floats, Points, Pose
from robotnav.navigation.scan_matching import Fit, RecentSurfaces
from robotnav.navigation.surfaces import Patches, find_patches
from robotnav.navigation.wheel_errors import Contradiction, WheelModel
from robotnav.readings import WheelOdometry

MATCH_EVERY_M = 0.17
MATCH_EVERY_RAD = 0.17
MATCH_EVERY_S = 1.0
MIN_PATCHES = 2
MAX_DOUBT = np.array([0.1, 0.1, 0.1])
"""Standard deviations of x, y and heading. What was seen from further off than this is of no use anyway."""
WIDE_DOUBT = np.diag([0.15, 0.15, 0.15]) ** 2


class Odometry:
    """The pose in the frame where the robot started. Call `update`, then `correct`, for every scan."""

    def __init__(self, scan_matching: bool = True) -> None:
        self.pose = ORIGIN
        self.contradicted = False
        """The wheels slip or spin, or the lidar is not mounted as the profile says. Stays set until forgotten."""
        self._scan_matching = scan_matching
        self._surfaces = RecentSurfaces()
        self._wheel_model = WheelModel()
        self._contradiction = Contradiction()
        self._wheels: Pose | None = None
        self._reported = ORIGIN  # the wheels' move since the last match
        self._matched_wheels = ORIGIN
        self._matched_pose = ORIGIN
        self._matched_s = -math.inf
        self._covariance: Floats = np.zeros((3, 3))  # of the pose, relative to the recent surfaces

    def update(self, wheels: WheelOdometry) -> Pose:
        """Quick: add the wheels' move since the last match."""
        if self._wheels is None:
            self._matched_wheels = wheels.pose
        self._wheels = wheels.pose
        self._reported = wheels.pose.relative_to(self._matched_wheels)
        self.pose = self._matched_pose.compose(self._reported)
        return self.pose

    def correct(self, points: Points, now_s: float) -> None:
        """Slow, when a match is due: refine `pose` from the scan's hits, given in the body frame in beam order."""
        if not self._scan_matching or self._wheels is None or not self._match_is_due(now_s):
            return
        before = self._covariance
        self.pose, self._covariance = self._predict()
        patches = find_patches(points)
        fit = self._best_fit(patches) if min(len(patches.centres), len(self._surfaces)) >= MIN_PATCHES else None
        if fit:
            self.pose, self._covariance = fit.pose, fit.covariance
            self._judge_wheels(before, fit.covariance)
        self._surfaces.remember(patches, self.pose, fit)
        self._matched_wheels, self._matched_pose, self._matched_s = self._wheels, self.pose, now_s
        self._reported = ORIGIN

    def forget_contradiction(self) -> None:
        self.contradicted = False
        self._contradiction = Contradiction()

    def _match_is_due(self, now_s: float) -> bool:
        return (
            abs(self._reported.position) >= MATCH_EVERY_M
            or abs(self._reported.heading_rad) >= MATCH_EVERY_RAD
            or now_s - self._matched_s >= MATCH_EVERY_S
        )

    def _predict(self) -> tuple[Pose, Floats]:
        pose = self._matched_pose.compose(self._wheel_model.corrected(self._reported))
        moved = pose.position - self._matched_pose.position
        swing = np.array(((1.0, 0.0, -moved.imag), (0.0, 1.0, moved.real), (0.0, 0.0, 1.0)))
        shrink = MAX_DOUBT / np.maximum(np.sqrt(self._covariance.diagonal()), MAX_DOUBT)
        carried = swing * shrink
        return pose, carried @ self._covariance @ carried.T + self._wheel_model.noise(self._reported, pose.heading_rad)

    def _best_fit(self, patches: Patches) -> Fit:
        """The fit near the wheels' pose, unless the scan clearly prefers one that doubts them."""
        best = self._surfaces.fit(patches, self.pose, self._covariance)
        x_m, y_m, turn_rad = self._reported
        # The wheels were roughly right; the body did not turn; it turned the other way.
        for move in (self._reported, Pose(x_m, y_m, 0.0), Pose(x_m, -y_m, -turn_rad)):
            if best.conflict < 5 + 0.1 * best.support and best.support > 0.2 * patches.on_wall.sum():
                break
            other = self._surfaces.fit(patches, self._matched_pose.compose(move), self._covariance + WIDE_DOUBT)
            if other.support > 1.05 * best.support + 4:
                best = other
            if abs(turn_rad) < 0.05:
                break
        return best

    def _judge_wheels(self, before: Floats, after: Floats) -> None:
        seen = self.pose.relative_to(self._matched_pose)
        self.contradicted |= self._contradiction.note(self._reported, seen)
        if max(before[2, 2], after[2, 2]) < 0.006**2:
            forward = cmath.rect(1.0, self.pose.heading_rad)
            axis = np.array((forward.real, forward.imag, 0.0))
            self._wheel_model.learn(self._reported, seen, distance_is_known=axis @ (before + after) @ axis < 0.015**2)
