"""What the twins of the bases share: wheels on the simulated robot, a bumper, and their faults."""

import cmath
from abc import abstractmethod

import numpy as np

from robotnav.geometry import STOP, Twist
from robotnav_trainer.sim.robot import SimulatedRobot
from robotnav_trainer.sim.virtual.device import VirtualDevice, log
from robotnav_trainer.sim.virtual.wire import Wire

_BUMPER_TRAVEL_M = 0.01


class VirtualBase(VirtualDevice):
    """The profile's `wheel_scale` and `track_m` are taken as the truth, of which the firmware knows nothing."""

    def __init__(self, wire: Wire, robot: SimulatedRobot, seed: int, baud: int, nominal_track_m: float) -> None:
        settings = robot.profile.base
        super().__init__(wire, settings.baud or baud, seed)
        self.commands: list[tuple[float, Twist]] = []
        self.bumped = False
        self.stalled = False
        """The wheels are blocked, and the base says so."""
        self.slipping = False
        """The wheels turn, and the robot stays where it is."""
        self.low_battery = False
        self.stop_button = False
        self.nominal_track_m = nominal_track_m
        self.believed_twist = STOP
        self._robot = robot
        self._scale = settings.wheel_scale
        self._turn_scale = settings.wheel_scale * nominal_track_m / (settings.track_m or nominal_track_m)
        self._wheel_pose = robot.wheels.pose
        self._powered = self._sent = STOP

    @property
    def last_command(self) -> Twist:
        return self.commands[-1][1] if self.commands else STOP

    @abstractmethod
    def leave_streaming(self, twist: Twist) -> None:
        """As a crashed program would, which last asked for `twist`."""

    @abstractmethod
    def motors(self, dt_s: float) -> Twist:
        """What the firmware asks of the motors now."""

    @abstractmethod
    def count(self, length_m: float, turn_rad: float) -> None:
        """Add a step, as the firmware measures it, to the odometry."""

    def roll(self, dt_s: float) -> None:
        """Call once the robot has advanced by `dt_s`."""
        wheels = self._robot.wheels
        step, self._wheel_pose = wheels.pose.relative_to(self._wheel_pose), wheels.pose
        if self.slipping:
            self.believed_twist = self._powered
            self.count(self._powered.speed_m_s * dt_s, self._powered.turn_rad_s * dt_s)
        else:
            self.believed_twist = Twist(wheels.twist[0] / self._scale, wheels.twist[1] / self._turn_scale)
            self.count(step.x_m / self._scale, step.heading_rad / self._turn_scale)
        self._powered = self.motors(dt_s)
        twist = STOP if self.slipping or self.stalled else self._true(self._powered)
        if twist != self._sent:
            self._robot.command(twist)
            self._sent = twist

    def note_command(self, twist: Twist, now_s: float) -> None:
        log(self.commands, (now_s, self._true(twist)))

    def bump_bearing_rad(self) -> float | None:
        """Where the bumper is pressed, if it is."""
        if self.bumped:
            return 0.0
        if not self._robot.contact:
            return None
        body, ends = self._robot.profile.body, self._robot.world.segments
        starts, stops = (self._robot.pose.to_local(ends[:, at] + 1j * ends[:, at + 1]) for at in (0, 2))
        probes = np.array([0j] if body.radius_m else body.outline())[:, None]
        spans = stops - starts
        shares = ((probes - starts) * spans.conj()).real / np.maximum(np.abs(spans) ** 2, 1e-12)
        points = np.concatenate([(starts + shares.clip(0, 1) * spans).ravel(), starts])
        gaps_m = body.clearance_m(points)
        return cmath.phase(points[gaps_m.argmin()]) if gaps_m.min(initial=np.inf) < _BUMPER_TRAVEL_M else None

    def _true(self, twist: Twist) -> Twist:
        return Twist(twist.speed_m_s * self._scale, twist.turn_rad_s * self._turn_scale)
