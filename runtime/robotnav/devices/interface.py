"""What the control loop asks of a base. No method but `start` and `close` may wait."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from robotnav.devices.link import Link
from robotnav.faults import Fault
from robotnav.geometry import Twist
from robotnav.profile import Profile
from robotnav.readings import WheelOdometry


class BaseReport(NamedTuple):
    wheels: WheelOdometry
    faults: frozenset[Fault] = frozenset()
    """Every fault that any frame since the previous report showed."""
    battery_v: float | None = None
    bump_bearing_rad: float = 0.0
    """Where on the body a `Fault.BUMP` was felt; 0 is the front, positive is left."""


class Base(ABC):
    """A differential-drive base on a serial port or socket. Methods raise `HardwareError` when it is lost."""

    baud: ClassVar[int]
    stop_bytes: ClassVar[bytes]
    """Stops the wheels whatever was sent before, half a command included. The supervisor writes these."""
    parting_bytes: ClassVar[bytes] = b""
    """Leaves the base idle. The supervisor writes these last, if the control process has died."""
    measures_heading: ClassVar[bool] = True
    """If not, it gets lost without scan matching."""
    model = "base"
    """Its name in messages; `start` may refine it."""
    track_m: float | None = None
    """The distance between the wheels that the driver works with, if it needs one."""

    def __init__(self, link: Link, profile: Profile) -> None:
        self.link = link
        self.profile = profile

    @abstractmethod
    def start(self) -> None:
        """Stop the wheels, identify the base and start its reports, in bounded time. The motors stay off."""

    @abstractmethod
    def enable(self) -> None:
        """Ask for the motors: once after each `start`, then only on the operator's `resume`.

        Reports carry `Fault.MOTORS_OFF` until the base confirms.
        """

    @abstractmethod
    def read(self) -> BaseReport | None:
        """Digest the bytes that have arrived; None if they complete no report."""

    @abstractmethod
    def drive(self, twist: Twist) -> None:
        """Send one command, in one write."""

    @abstractmethod
    def close(self) -> None:
        """Stop the wheels and leave the base idle. Never raises."""
