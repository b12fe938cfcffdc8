"""What a running `deploy` tells its clients. The dictionaries are exactly what `status --json` prints."""

from enum import StrEnum, auto
from typing import TypedDict

from robotnav.errors import HardwareError, RobotnavError


class State(StrEnum):
    STARTING = auto()
    IDLE = auto()
    DRIVING = auto()
    TELEOP = auto()
    PAUSED = auto()
    """Held by a fault that may pass; carries on by itself."""
    LATCHED = auto()
    """Held until `resume`."""


class Outcome(StrEnum):
    ARRIVED = auto()
    TIMEOUT = auto()
    UNREACHABLE = auto()
    STOPPED = auto()
    FAULT = auto()


class DriveStatus(TypedDict):
    goal: list[float]
    goal_number: int
    goal_count: int
    distance_m: float
    time_left_s: float
    waiting: bool
    """The way is blocked for now."""
    outcome: Outcome | None
    """None while under way."""
    message: str


class Status(TypedDict):
    robot: str
    state: State
    faults: list[str]
    message: str
    x_m: float
    y_m: float
    heading_deg: float
    speed_m_s: float
    turn_rad_s: float
    battery_v: float | None
    drive: DriveStatus | None
    """The present drive, or else the last."""
    marks: dict[str, list[float]]
    recording: str | None
    recording_problem: str | None


class Scene(TypedDict):
    """Lists of [x, y] in the body frame."""

    outline: list[list[float]]
    hits: list[list[float]]
    route: list[list[float]]
    goal: list[list[float]]


def require_arrival(drive: DriveStatus) -> None:
    """Raise the error, and so the exit code, that stands for the way an ended drive went."""
    if drive["outcome"] != Outcome.ARRIVED:
        raise (HardwareError if drive["outcome"] == Outcome.FAULT else RobotnavError)(drive["message"])
