import math

import numpy as np
import pytest

from robotnav.faults import Fault
from robotnav.geometry import ORIGIN, Pose
from robotnav.profile import LidarSettings, load_profile
from robotnav.readings import Scan
from robotnav.service.scan_health import ScanHealth
from robotnav_trainer.sim.robot import SimulatedRobot
from robotnav_trainer.sim.world import World, box


def scan(*spans):
    """200 beams, one a degree, from (count, range) pairs."""
    ranges_m = np.concatenate([np.full(count, range_m, np.float32) for count, range_m in spans])
    return Scan(math.radians(-99.5), math.radians(1), ranges_m)


@pytest.mark.parametrize(
    ("spans", "fault"),
    [
        ([(39, math.nan), (122, 2.0), (39, math.nan)], None),
        ([(88, 2.0), (24, math.nan), (88, 2.0)], None),
        ([(86, 2.0), (28, math.nan), (86, 2.0)], Fault.SCAN_CORRUPT),
        ([(2, 2.0), (1, math.nan)] * 66, None),
        ([(82, math.nan), (118, 2.0)], Fault.SCAN_CORRUPT),
        ([(41, math.nan), (41, 0.0), (118, 2.0)], Fault.SCAN_CORRUPT),
        ([(200, math.inf)], None),
    ],
)
def test_over_forty_percent_of_failed_beams_or_a_wide_patch_ahead_is_corrupt(spans, fault):
    assert ScanHealth(LidarSettings()).check(scan(*spans), ORIGIN) == fault


def test_masked_beams_do_not_count_as_failed():
    health = ScanHealth(LidarSettings(masked_deg=((-100, -10),)))
    assert health.check(scan((90, math.nan), (110, 2.0)), ORIGIN) is None


def test_a_room_that_vanishes_is_blindness_until_it_returns_or_the_operator_vouches():
    health = ScanHealth(LidarSettings())
    room, nothing = scan((200, 2.0)), scan((200, math.inf))
    faults = [health.check(each, ORIGIN) for each in (room, nothing, nothing, room, nothing)]
    assert faults == [None, Fault.SCAN_BLIND, Fault.SCAN_BLIND, None, Fault.SCAN_BLIND]
    health.forget()
    assert health.check(nothing, ORIGIN) is None


@pytest.mark.parametrize("before", [[(190, math.inf), (10, 2.0)], [(100, math.inf), (100, 5.5)]])
def test_a_lone_object_or_a_wall_at_the_limit_of_range_may_vanish(before):
    health = ScanHealth(LidarSettings())
    health.check(scan(*before), ORIGIN)
    assert health.check(scan((200, math.inf)), ORIGIN) is None


def test_a_wall_that_a_turn_takes_out_of_the_fan_is_not_missed():
    health = ScanHealth(LidarSettings())
    health.check(scan((30, 1.0), (170, math.inf)), ORIGIN)
    assert health.check(scan((200, math.inf)), Pose(0, 0, math.radians(31))) is None


@pytest.mark.parametrize("name", ["create2", "pioneer3at"])
def test_driving_out_of_a_narrow_passage_onto_open_floor_is_no_fault(name):
    profile = load_profile(name)
    world = World.from_polygons([box(-3, 0.3, 1, 0.4), box(-3, -0.4, 1, -0.3)])
    health = ScanHealth(profile.lidar)
    for x_m in np.arange(0, 2.5, 0.1):
        last = SimulatedRobot(profile, world, Pose(x_m, 0, 0)).scan()
        assert health.check(last, Pose(x_m, 0, 0)) is None
    assert not np.isfinite(last.ranges_m).any()
