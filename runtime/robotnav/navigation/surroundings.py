"""The guard's own short memory: nearby hits that have not been seen past, and which hits are moving."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from robotnav.geometry import Points, Pose
from robotnav.navigation.sighting import Sighting

NO_POINTS: Points = np.empty(0, np.complex128)
MOVER_RANGE_M = 4.0
_MOVER_LOOKBACK_S = 0.35
_MOVER_DEPTH_M = 0.1
_MOVER_MIN_HITS = 3
_MOVER_SIZE_M = 0.6
_MOVER_HOLD_S = 0.8
_SAME_SURFACE_M = 0.06
_EDGE_BEAMS = np.array([[-2], [0], [2]])
_MAX_HIDDEN = 600
_MERGE_CELL_M = 0.015


class Surroundings:
    """All points are in the start frame."""

    def __init__(self, radius_m: float) -> None:
        self._radius_m = radius_m
        self.last_hits = NO_POINTS
        self.hidden = NO_POINTS
        """Earlier hits that the last scan neither showed nor saw past: out of the fan, screened, or gone dark."""
        self.movers = NO_POINTS
        """Hits of the last moments that lay in space which had just been free."""
        self._earlier: deque[Sighting] = deque()
        self._recent_movers: deque[tuple[float, Points]] = deque()

    def update(self, sighting: Sighting) -> NDArray[np.bool_]:
        """Returns which of the sighting's hits belong to things that stand still."""
        hits = sighting.pose.to_world(sighting.hits.astype(np.complex128))
        movers = self._find_movers(sighting, hits)
        # Where something is on the move, an echo that ends has left, not gone dark.
        last_hits = self.last_hits
        if len(movers):
            unseen = np.isnan(sighting.range_m(sighting.look_at(last_hits)[0]))
            last_hits = last_hits[unseen | _apart(last_hits, movers)]
        self.hidden = self._still_possible(np.concatenate([self.hidden, last_hits]), sighting)
        self.last_hits = hits[np.abs(sighting.hits) < self._radius_m]
        return _apart(hits, movers)

    def shift(self, by: Pose) -> None:
        self.last_hits, self.hidden = by.to_world(self.last_hits), by.to_world(self.hidden)
        self._recent_movers = deque((seen_s, by.to_world(points)) for seen_s, points in self._recent_movers)
        for sighting in self._earlier:
            sighting.pose = by.compose(sighting.pose)

    def _still_possible(self, points: Points, sighting: Sighting) -> Points:
        beams, distances_m = sighting.look_at(points)
        before_m, read_m, after_m = sighting.range_m(np.minimum(beams + _EDGE_BEAMS, len(sighting.ranges_m)))
        seen_again = np.abs(read_m - distances_m) <= _SAME_SURFACE_M
        # No echo is no proof of free space. Nor is one beam, which may just miss a thin thing that has gone dark.
        seen_past = (read_m > distances_m) & (before_m + read_m + after_m < np.inf)
        points = points[~(seen_again | seen_past) & (np.abs(points - sighting.pose.position) < self._radius_m)]
        if len(points) > _MAX_HIDDEN:
            points = points[np.unique(np.round(points / _MERGE_CELL_M), return_index=True)[1]]
        return points

    def _find_movers(self, sighting: Sighting, hits: Points) -> Points:
        self._earlier.append(sighting)
        while len(self._earlier) > 2 and sighting.now_s - self._earlier[1].now_s >= _MOVER_LOOKBACK_S:
            self._earlier.popleft()
        near = hits[sighting.hit_ranges_m < MOVER_RANGE_M]
        beams, distances_m = self._earlier[0].look_at(near)
        movers = near[self._earlier[0].free_m(beams) > distances_m + _MOVER_DEPTH_M]
        if len(movers) < _MOVER_MIN_HITS:
            movers = NO_POINTS
        else:
            self._recent_movers.append((sighting.now_s, movers))
        while self._recent_movers and sighting.now_s - self._recent_movers[0][0] > _MOVER_HOLD_S:
            self._recent_movers.popleft()
        self.movers = np.concatenate([NO_POINTS, *(points for _, points in self._recent_movers)])
        return movers


def _apart(points: Points, movers: Points) -> NDArray[np.bool_]:
    if not len(movers):
        return np.ones(len(points), dtype=bool)
    return np.abs(points - movers[:, None]).min(axis=0) > _MOVER_SIZE_M
