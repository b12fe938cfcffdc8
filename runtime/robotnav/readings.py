"""What the sensors report, in SI units, whichever device or simulator it came from."""

from typing import NamedTuple

from robotnav.geometry import ORIGIN, STOP, Floats, Pose, Twist


class Scan(NamedTuple):
    """One sweep in the lidar's own frame: evenly spaced beams, counter-clockwise, 0 rad along its front."""

    first_angle_rad: float
    angle_step_rad: float
    ranges_m: Floats
    """float32. `inf`: nothing in range. `nan`: the beam failed. 0: something too close to measure."""


class WheelOdometry(NamedTuple):
    """The base's own account of its motion, accumulated since its driver started."""

    pose: Pose = ORIGIN
    twist: Twist = STOP

    def extrapolated(self, by_s: float) -> "WheelOdometry":
        pose = self.pose.along_arc(self.twist.speed_m_s * by_s, self.twist.turn_rad_s * by_s)
        return WheelOdometry(pose, self.twist)
