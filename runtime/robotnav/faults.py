"""Reasons why the wheels may not turn. Checks report them, one state machine acts on them, recordings keep them."""

from enum import StrEnum, auto


class Fault(StrEnum):
    SCAN_STALE = auto()
    SCAN_CORRUPT = auto()
    SCAN_BLIND = auto()
    BASE_STALE = auto()
    POSITION_LOST = auto()
    BUMP = auto()
    CLIFF = auto()
    WHEEL_DROP = auto()
    STALL = auto()
    LOW_BATTERY = auto()
    STOP_BUTTON = auto()
    CHARGER = auto()
    MOTORS_OFF = auto()
    WHEELS_CONTRADICT_LIDAR = auto()
    BUMP_PERSISTS = auto()
    LOOP_LATE = auto()
    LOOP_FROZEN = auto()
    SUPERVISOR_STALE = auto()
    OPERATOR_AWAY = auto()
