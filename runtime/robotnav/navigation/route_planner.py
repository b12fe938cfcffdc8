"""Keeps a route through the map up to date, and picks the point on it that the policy steers for."""

import math
from collections.abc import Generator

import numpy as np

from robotnav.geometry import Floats, Points
from robotnav.navigation.policy_format import ARRIVAL_SHARE, ROUTE_LOOKAHEAD_M
from robotnav.navigation.route_map import RouteMap
from robotnav.navigation.route_search import search
from robotnav.navigation.surroundings import NO_POINTS
from robotnav.profile import Profile

_HORIZON_M = 45.0
"""The grid is not stretched toward a goal beyond this; all that lies out there is unseen anyway."""
_GOAL_SEARCH_M = 1.5
_STRAYED_M = 0.8
_DEARER_CELLS = 6.0
_RETRY_S = 1.0
_REFRESH_S = 2.0
_SIGHT_LINE = np.linspace(0, 1, 24)[1:]


class RoutePlanner:
    def __init__(self, profile: Profile, route_map: RouteMap) -> None:
        self._map, self._profile = route_map, profile
        self._start_spread = _disc(2.5) * route_map.cell_m
        self._goal_spread = _disc(_GOAL_SEARCH_M / route_map.cell_m) * route_map.cell_m
        self.reset()

    def reset(self) -> None:
        self.route = NO_POINTS
        self.walled_off = False
        """The last search found no way."""
        self.stops_short = False
        """The route ends outside the goal's tolerance, as something covers the goal."""
        self.opened = False
        """Set this when the map has lost hits, so that a shorter way may exist."""
        self._planned_costs: Floats = np.empty(0)
        self._planned_s = -math.inf
        self._search: Generator[None, None, None] | None = None

    def think(self, position: complex, goal: complex, now_s: float) -> None:
        """Do at most one slice of searching."""
        self._map.cover(np.array([position]))
        if len(self.route):
            passed = int(np.abs(self.route[:20] - position).argmin())
            self.route, self._planned_costs = self.route[passed:], self._planned_costs[passed:]
        if self._search is None and self._needs_search(position, goal, now_s - self._planned_s):
            self._search, self._planned_s, self.opened = self._plan(position, goal), now_s, False
        if self._search and next(self._search, self) is self:
            self._search = None

    def route_point(self, position: complex) -> complex | None:
        """The farthest point along the route, within the lookahead, that a straight line reaches with room to spare."""
        if not len(self.route):
            return None
        ahead = self.route[: int(1.5 * ROUTE_LOOKAHEAD_M / self._map.cell_m)]
        distances_m = np.abs(ahead - position)
        levels = self._map.levels_at(position + (ahead - position)[:, None] * _SIGHT_LINE)
        # Where the robot or the route is tighter than we would like, a line as tight as that will do.
        tightest = np.maximum.accumulate(np.maximum(levels[:, -1], levels[0, 0]))
        body = self._profile.body
        allowed = np.maximum(tightest, self._map.level_at(body.half_width_m + 0.07))
        in_sight = (levels.max(axis=1) <= allowed) & (allowed <= self._map.level_at(body.half_width_m / 2))
        usable = (distances_m < 4 * self._map.cell_m) | (in_sight & (distances_m <= ROUTE_LOOKAHEAD_M))
        usable[0] = True
        return complex(ahead[-1 if usable.all() else usable.argmin() - 1])

    def _needs_search(self, position: complex, goal: complex, age_s: float) -> bool:
        if not len(self.route):
            return age_s >= _RETRY_S
        ends_early = self.stops_short or (abs(self.route[-1] - goal) > _GOAL_SEARCH_M and len(self.route) < 40)
        if abs(self.route[0] - position) > _STRAYED_M or ((self.opened or ends_early) and age_s >= _REFRESH_S):
            return True
        dearer = np.cumsum(self._costs(self.route) - self._planned_costs) > _DEARER_CELLS
        # Trouble far along the route can wait a little, while more of it comes into view.
        urgency_s = min(dearer.argmax() * self._map.cell_m / (8 * self._profile.limits.max_speed_m_s), _RETRY_S)
        return bool(dearer.any()) and age_s >= urgency_s

    def _costs(self, points: Points) -> Floats:
        return np.minimum(self._map.cost_of_level[self._map.levels_at(points)], 1000)

    def _plan(self, position: complex, goal: complex) -> Generator[None, None, None]:
        grid, target = self._map, self._target(position, goal)
        starts, spots = self._open_centres(position, self._start_spread), self._open_centres(target, self._goal_spread)
        cells = None
        if len(starts) and len(spots):
            short_m = float(np.abs(spots - target).min())
            radius_m = max(short_m + 0.01, 0.5 * ARRIVAL_SHARE * self._profile.goal_tolerance_m)
            # A copy, as the map changes, and may grow, between slices.
            levels, corner = grid.levels.copy(), grid.centres(np.zeros(1, np.intp))[0]
            start_costs = np.abs(starts - position) / grid.cell_m * self._costs(starts)
            place = complex(grid.in_cells(np.array(target)))
            cells = yield from search(
                levels, grid.cost_of_level, grid.cells(starts), start_costs, place, radius_m / grid.cell_m
            )
        self.walled_off = cells is None
        if cells is None:
            self.route = NO_POINTS
            return
        rows, columns = np.divmod(cells, levels.shape[1])
        self.route = corner + (columns + 1j * rows) * grid.cell_m
        self._planned_costs = grid.cost_of_level[levels.take(cells)]
        self.stops_short = short_m > self._profile.goal_tolerance_m
        if not self.stops_short:
            self.route = np.append(self.route, target)
            self._planned_costs = np.append(self._planned_costs, self._costs(self.route[-1:]))

    def _target(self, position: complex, goal: complex) -> complex:
        """The goal, or the last point on the way to it that the grid holds."""
        distance_m = abs(goal - position)
        line = position + (goal - position) * np.linspace(0, 1, int(2 * distance_m) + 2)
        self._map.cover(line[: int(2 * _HORIZON_M) + 2][-1:])
        return complex(line[self._map.holds(line, _GOAL_SEARCH_M + 0.5)][-1])

    def _open_centres(self, around: complex, spread: Points) -> Points:
        centres = self._map.centres(self._map.cells(np.array([around]))) + spread
        return centres[self._map.cost_of_level[self._map.levels_at(centres)] < np.inf]


def _disc(radius: float) -> Points:
    steps = np.arange(-int(radius), int(radius) + 1)
    square = np.add.outer(1j * steps, steps).ravel()
    return square[np.abs(square) <= radius]
