"""One simulated robot, for evaluation and the virtual devices. It runs the same kernels as training."""

from collections import deque
from typing import NamedTuple

import numpy as np

from robotnav.geometry import ORIGIN, STOP, Pose, Twist, wrap_angle
from robotnav.profile import Profile
from robotnav.readings import Scan, WheelOdometry
from robotnav_trainer.sim.lidar import cast, measure, optics_of
from robotnav_trainer.sim.motion import NO_CONTACT, ROBOT, WALKER_CONTACT, chassis_of, place, roll
from robotnav_trainer.sim.walkers import NO_WALKERS
from robotnav_trainer.sim.world import World


class WheelErrors(NamedTuple):
    """How the wheels misreport their travel. The default is exact."""

    left_scale: float = 1.0
    right_scale: float = 1.0
    noise_fraction: float = 0.0
    """Standard deviation of each reading, as a share of that wheel's travel since the last."""
    turn_slip: float = 0.0
    """Share of a reported turn that the body does not make."""
    track_m: float = 0.235


EXACT_WHEELS = WheelErrors()


class SimulatedRobot:
    def __init__(
        self,
        profile: Profile,
        world: World,
        start: Pose = ORIGIN,
        seed: int = 0,
        wheel_errors: WheelErrors = EXACT_WHEELS,
        walkers: np.ndarray = NO_WALKERS,
    ) -> None:
        self.profile = profile
        self.wheel_errors = wheel_errors
        self.walkers = walkers.copy()
        self._random = np.random.default_rng(seed)
        self._chassis = chassis_of(profile)
        self._optics = optics_of(profile.lidar)
        self._inverse = np.zeros((2, profile.lidar.nominal.beams), np.float32)
        self._state = np.zeros(1, ROBOT)[0]
        self._state["seed"] = self._random.integers(2**63)
        place(self._state, self._chassis, *map(float, start))
        self.world = world
        self._clock_s = 0.0
        self._active = STOP
        self._in_transit: deque[tuple[float, Twist]] = deque()
        self._wheel_pose = ORIGIN

    @property
    def world(self) -> World:
        return self._world

    @world.setter
    def world(self, world: World) -> None:
        self._world = world
        self._state["gap_m"] = 0.0

    @property
    def pose(self) -> Pose:
        state = self._state
        return Pose(float(state["x_m"]), float(state["y_m"]), wrap_angle(float(state["heading_rad"])))

    @property
    def twist(self) -> Twist:
        return Twist(float(self._state["speed_m_s"]), float(self._state["turn_rad_s"]))

    @property
    def wheels(self) -> WheelOdometry:
        return WheelOdometry(self._wheel_pose, self.twist)

    @property
    def driven_m(self) -> float:
        return float(self._state["driven_m"])

    @property
    def contact(self) -> bool:
        """Whether the body has touched anything so far."""
        return bool(self._state["contact"] != NO_CONTACT)

    @property
    def speed_into_walker_m_s(self) -> float | None:
        """The robot's own speed toward the person, if its first contact was with one."""
        return float(self._state["closing_m_s"]) if self._state["contact"] == WALKER_CONTACT else None

    def command(self, twist: Twist) -> None:
        due_s = self._clock_s + float(self._state["delay_s"])
        self._in_transit.append((due_s, Twist(float(twist.speed_m_s), float(twist.turn_rad_s))))

    def advance(self, dt_s: float) -> None:
        before, end_s = self.pose, self._clock_s + dt_s
        self._state["rolled_m"] = self._state["turned_rad"] = 0.0
        while self._in_transit and self._in_transit[0][0] < end_s:
            due_s, twist = self._in_transit.popleft()
            self._roll_until(due_s)
            self._active = twist
        self._roll_until(end_s)
        self._wheel_pose = self._wheel_pose.compose(self._as_reported(self.pose.relative_to(before)))

    def scan(self) -> Scan:
        ranges_m = np.empty(self._inverse.shape[1], np.float32)
        self._cast()
        measure(self._optics, self._inverse, self._state, self._random.random(), ranges_m)
        return Scan(self._optics.first_angle_rad, self._optics.angle_step_rad, ranges_m)

    def _cast(self) -> None:
        cast(self._optics, self.world.segments, self.world.groups, self.walkers, self._state, self._inverse)

    def _roll_until(self, time_s: float) -> None:
        world, duration_s = self.world, time_s - self._clock_s
        roll(self._state, self._chassis, world.segments, world.groups, self.walkers, *self._active, duration_s)
        self._clock_s = time_s

    def _as_reported(self, true_move: Pose) -> Pose:
        return true_move if self.wheel_errors == EXACT_WHEELS else self._counted_by_wheels()

    def _counted_by_wheels(self) -> Pose:
        errors, rolled_m = self.wheel_errors, float(self._state["rolled_m"])
        swing_m = float(self._state["turned_rad"]) / (1 - errors.turn_slip) * errors.track_m / 2
        left_m = (rolled_m - swing_m) * errors.left_scale * self._random.normal(1, errors.noise_fraction)
        right_m = (rolled_m + swing_m) * errors.right_scale * self._random.normal(1, errors.noise_fraction)
        return ORIGIN.along_arc((left_m + right_m) / 2, (right_m - left_m) / errors.track_m)
