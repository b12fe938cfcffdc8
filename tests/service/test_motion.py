import math

import pytest

from robotnav.faults import Fault
from robotnav.geometry import STOP, Twist
from robotnav.service.bumper import Bumper
from robotnav.service.motion import RULES, Motion
from robotnav.status import State

AHEAD = Twist(0.3, 0.1)


def update(motion, now_s, *faults, wanted=State.DRIVING, motors_on=True):
    return motion.update(now_s, frozenset(faults), wanted, motors_on)


@pytest.fixture
def motion():
    motion = Motion()
    update(motion, 0.0)
    return motion


@pytest.mark.parametrize("fault", Fault)
def test_every_fault_stops_the_wheels_at_once(motion, fault):
    assert motion.permit(AHEAD) == AHEAD
    update(motion, 1.0, fault)
    assert motion.permit(AHEAD) == STOP
    assert RULES[fault].sentence.endswith(".")


def test_nothing_moves_until_the_motors_are_on_and_then_without_delay():
    motion = Motion()
    assert update(motion, 0.0, Fault.SCAN_STALE, motors_on=False) == State.STARTING
    assert update(motion, 0.1, motors_on=False) == State.STARTING
    assert motion.permit(AHEAD) == STOP
    assert update(motion, 0.2) == State.DRIVING


def test_a_short_dropout_pauses_until_half_a_second_after_it(motion):
    assert update(motion, 1.0, Fault.SCAN_STALE) == State.PAUSED
    assert update(motion, 1.4) == State.PAUSED
    assert motion.faults == {Fault.SCAN_STALE}
    assert update(motion, 1.6) == State.DRIVING


def test_a_long_dropout_latches(motion):
    update(motion, 1.0, Fault.SCAN_STALE)
    assert update(motion, 10.9, Fault.SCAN_STALE) == State.PAUSED
    assert update(motion, 11.1, Fault.SCAN_STALE) == State.LATCHED
    assert update(motion, 100.0) == State.LATCHED


@pytest.mark.parametrize(
    "fault", ["cliff", "wheel_drop", "stall", "low_battery", "stop_button", "wheels_contradict_lidar", "motors_off"]
)
def test_a_moment_of_a_serious_fault_holds_until_resume(motion, fault):
    update(motion, 1.0, Fault(fault))
    assert update(motion, 100.0) == State.LATCHED
    motion.resume()
    assert update(motion, 100.1, wanted=State.IDLE) == State.IDLE


def test_a_pressed_bumper_allows_only_backing_away(motion):
    assert motion.permit(AHEAD, contact_rad=0.8) == STOP
    assert motion.permit(Twist(-0.1, 0), contact_rad=0.8) == Twist(-0.1, 0)
    assert motion.permit(Twist(-0.1, 0), contact_rad=math.pi) == STOP


def test_a_command_that_is_not_a_number_is_a_stop(motion):
    assert motion.permit(Twist(0.1, math.nan)) == STOP


def test_a_chattering_switch_is_one_bump_and_the_third_bump_in_a_minute_persists():
    bumper = Bumper()
    assert [bumper.note(now_s, at) for now_s, at in [(0, 0.0), (0.1, None), (0.2, 0.0), (0.3, None)]] == [1, 0, 0, 0]
    assert (bumper.faults(0.3), bumper.faults(0.6)) == ({Fault.BUMP}, set())
    for now_s, at in [(10, 0.0), (11, None), (20, 0.0)]:
        bumper.note(now_s, at)
    assert bumper.faults(20) == {Fault.BUMP_PERSISTS}
