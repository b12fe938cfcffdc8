"""Nominal geometry of each supported lidar, for the simulator and for checks made before a device is opened."""

import math
from typing import NamedTuple


class LidarModel(NamedTuple):
    first_angle_rad: float
    angle_step_rad: float
    beams: int
    scan_period_s: float
    max_range_m: float
    noise_m: float
    """Standard deviation of a range in the simulator."""


_URG_STEP_RAD = math.tau / 1024
_QUARTER_DEGREE_FAN = (math.radians(-135), math.radians(0.25), 1081, 0.025)

LIDAR_MODELS = {
    "urg-04lx": LidarModel(-340 * _URG_STEP_RAD, _URG_STEP_RAD, 682, 0.1, 5.6, 0.01),
    "utm-30lx": LidarModel(*_QUARTER_DEGREE_FAN, 30.0, 0.01),
    "ust-10lx": LidarModel(*_QUARTER_DEGREE_FAN, 10.0, 0.01),
    "ust-20lx": LidarModel(*_QUARTER_DEGREE_FAN, 20.0, 0.01),
    # The scanner of the thesis's simulator, with the range of the URG-04LX that it stands for.
    "thesis": LidarModel(math.radians(-135), math.radians(270 / 683), 684, 0.1, 5.6, 0.01),
    # The UST-10 as the BARN challenge simulates it.
    "barn-ust-10": LidarModel(math.radians(-135), math.radians(270 / 719), 720, 0.02, 30.0, 0.001),
}
