"""From an observation in SI units and the policy's state to the network's input and the next state.

Nothing here is learned, so replay stores the features. The same module is the front of the exported graph.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from robotnav.navigation.policy_format import PolicySpec

CRUMBS = 48
TICKS_PER_CRUMB = 10
_PROBE_RINGS = ((0.0, 1, 0.7), (1.3, 8, 0.7), (3.5, 8, 1.5))
"""Radius, count and blur, in metres, of the spots around the robot where it feels for its own trail."""
_GOALWARD_SECTORS = (-6, -3, 0, 3, 6)
_POOL = 3


class Features(nn.Module):
    """The state holds the last two scans, to see motion; a trail of past positions; and the turns made about the goal.

    All zeros is a fresh start. Every tensor has one row per robot.
    """

    body_m: Tensor
    sector_rad: Tensor
    goalward: Tensor
    velocity_scale: Tensor
    probes: Tensor

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()
        self.layout = layout = spec.sectors
        self._state_parts = [layout.count, 3, layout.count + 3, 3 * CRUMBS, 1, 1]
        self.state_size = sum(self._state_parts)
        self.size = layout.count + layout.count // _POOL + len(_GOALWARD_SECTORS) + 10 + len(_probe_weights())
        reach_m = np.arange(0, spec.body.swing_radius_m, 0.002)
        inside = spec.body.clearance_m(np.exp(1j * layout.centres_rad)[:, None] * reach_m) <= 0
        constants = {
            "body_m": (inside * reach_m).max(axis=1),
            "sector_rad": layout.centres_rad,
            "goalward": np.array(_GOALWARD_SECTORS),
            "velocity_scale": 1 / np.array([spec.limits.max_speed_m_s, spec.limits.max_turn_rad_s]),
            "probes": _probe_weights(),
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def forward(
        self, sectors_m: Tensor, goal: Tensor, velocity: Tensor, pose: Tensor, guided: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        older_m, older_pose, last_view, trail, ticks, winding_rad = state.split(self._state_parts, dim=1)
        distance_m, bearing_rad = goal.split(1, dim=1)
        position, heading_rad = pose.split([2, 1], dim=1)
        # The bearing without its jump at the back: how far the robot has turned away from the goal, and which way.
        winding_rad = bearing_rad + math.tau * torch.round((winding_rad - bearing_rad) / math.tau).clamp(-1, 1)
        unguided = 1 - guided
        memory = torch.cat([self._trail_density(trail, position, heading_rad), winding_rad / math.pi], dim=1)
        features = [
            -torch.log((sectors_m - self.body_m).clamp(min=0) + 0.08),
            self._intrusion(sectors_m, pose - older_pose, older_pose[:, 2:], older_m),
            self._room_toward_goal(sectors_m, distance_m, bearing_rad),
            torch.log(distance_m.clamp(max=20) + 0.3) - 1,
            2 * torch.cos(bearing_rad),
            2 * torch.sin(bearing_rad),
            torch.tanh(3 * bearing_rad),
            2 * torch.exp(-distance_m),
            2 * velocity * self.velocity_scale,
            guided,
            unguided,
            memory * unguided,
        ]
        crumb = torch.cat([position, torch.ones_like(ticks)], dim=1)
        trail = torch.where(ticks < 0.5, torch.cat([crumb, trail[:, :-3]], dim=1), trail)
        ticks = torch.where(ticks < 0.5, ticks + TICKS_PER_CRUMB, ticks) - 1
        return torch.cat(features, dim=1), torch.cat([last_view, sectors_m, pose, trail, ticks, winding_rad], dim=1)

    def _lookup(self, sectors_m: Tensor, positions: Tensor) -> Tensor:
        """The least of the three sectors at each position (0 is straight ahead); 0 m outside the fan."""
        count = self.layout.count
        padded = functional.pad(sectors_m, (2, 2))
        least = torch.minimum(torch.minimum(padded[:, :-2], padded[:, 1:-1]), padded[:, 2:])
        return least.gather(1, (positions + (count / 2 + 1)).clamp(0, count + 1).long())

    def _intrusion(self, sectors_m: Tensor, moved: Tensor, older_heading_rad: Tensor, older_m: Tensor) -> Tensor:
        """How far each hit lies inside space that the older scan saw free: 0 for whatever stands still."""
        moved_x, moved_y, turned_rad = moved.split(1, dim=1)
        cos, sin = torch.cos(older_heading_rad), torch.sin(older_heading_rad)
        direction_rad = self.sector_rad + turned_rad
        ahead_m = sectors_m * torch.cos(direction_rad) + (cos * moved_x + sin * moved_y)
        left_m = sectors_m * torch.sin(direction_rad) + (cos * moved_y - sin * moved_x)
        range_m = torch.sqrt(ahead_m * ahead_m + left_m * left_m)
        bearing_rad = 2 * torch.atan(left_m / (range_m + ahead_m + 1e-4))
        depth_m = self._lookup(older_m, bearing_rad / self.layout.width_rad) - range_m
        intrusion = (4 * depth_m - 0.2).clamp(0, 1) * (3 - sectors_m).clamp(min=0)
        return functional.max_pool1d(intrusion[:, None], _POOL).flatten(1)

    def _room_toward_goal(self, sectors_m: Tensor, distance_m: Tensor, bearing_rad: Tensor) -> Tensor:
        """Near 1 where the way is open as far as the goal, or as far as the lidar sees."""
        free_m = self._lookup(sectors_m, bearing_rad / self.layout.width_rad + self.goalward)
        return 2 * (free_m / distance_m.clamp(0.1, self.layout.max_range_m)).clamp(max=1) - 1

    def _trail_density(self, trail: Tensor, position: Tensor, heading_rad: Tensor) -> Tensor:
        x_m, y_m, dropped = trail.reshape(-1, CRUMBS, 3).transpose(1, 2).flatten(1).split(CRUMBS, dim=1)
        x_m, y_m = x_m - position[:, :1], y_m - position[:, 1:]
        cos, sin = torch.cos(heading_rad), torch.sin(heading_rad)
        terms = [cos * x_m + sin * y_m, cos * y_m - sin * x_m, x_m * x_m + y_m * y_m + 100 * (1 - dropped)]
        exponents = self.probes @ torch.cat([*terms, torch.ones_like(x_m)], dim=1).reshape(-1, 4, CRUMBS)
        return torch.log1p(torch.exp(exponents.clamp(min=-20)).sum(dim=2))


def _probe_weights() -> np.ndarray:
    """(probes, 4): times a crumb's (x, y, x^2 + y^2, 1), the exponent of a Gaussian about each probe."""
    rows = []
    for radius_m, count, blur_m in _PROBE_RINGS:
        for probe in radius_m * np.exp(2j * np.pi * np.arange(count) / count):
            rows.append(np.array([2 * probe.real, 2 * probe.imag, -1, -(radius_m**2)]) / (2 * blur_m**2))
    return np.array(rows)
