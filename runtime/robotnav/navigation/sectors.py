"""The policy's view: the nearest hit in each of a fan of sectors about the body's centre."""

import math

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from robotnav.geometry import Floats, Points
from robotnav.navigation.mounting import Beams
from robotnav.settings import Settings


class SectorLayout(Settings):
    """Right to left, centred on the heading. The defaults are what every supported Hokuyo covers."""

    count: int = Field(57, ge=3, le=2000)
    field_of_view_rad: float = Field(math.radians(240), gt=0, le=math.tau)
    max_range_m: float = Field(5.6, gt=0)

    @property
    def width_rad(self) -> float:
        return self.field_of_view_rad / self.count

    @property
    def centres_rad(self) -> Floats:
        return (np.arange(self.count) - (self.count - 1) / 2) * self.width_rad


class SectorView:
    """Resamples one mounted lidar into a layout. A sector that no beam covers repeats its nearest neighbour."""

    def __init__(self, layout: SectorLayout, beams: Beams) -> None:
        self._layout, self._beams = layout, beams
        beam_bins = self._bins(beams.directions)
        self.covered = np.isin(np.arange(layout.count) + 1, beam_bins[beams.unmasked])
        apart = np.abs(np.arange(layout.count)[:, None] - np.arange(layout.count))
        self._stand_in = np.where(self.covered, apart, layout.count).argmin(axis=1)
        starts = np.flatnonzero(np.diff(beam_bins, prepend=-1))
        lengths = np.diff(starts, append=len(beam_bins))
        inside = (beam_bins[starts] > 0) & (beam_bins[starts] <= layout.count)
        starts, lengths = starts[inside], lengths[inside]
        self._run_bins = beam_bins[starts]
        self._runs = starts + np.minimum(np.arange(lengths.max(initial=1))[:, None], lengths - 1)

    def of_points(self, points: Points) -> Floats:
        """(sectors,) from body-frame points."""
        binned = self._empty_bins()
        np.minimum.at(binned, self._bins(points), np.abs(points))
        return self._filled(binned)

    def of_ranges(self, ranges_m: Floats) -> Floats:
        """(robots, sectors) from (robots, beams): what `of_points` gives for each scan's hits."""
        beams = self._beams
        if beams.origin or not beams.unmasked.all() or len(set(self._run_bins)) < len(self._run_bins):
            return np.array([self.of_points(beams.hits(row)) for row in np.where(beams.unmasked, ranges_m, np.nan)])
        # A centred lidar's beams never change sector, so each sector is one run of them.
        binned = self._empty_bins(len(ranges_m))
        binned[:, self._run_bins] = np.fmin.reduce(ranges_m.take(self._runs, axis=1, mode="wrap"), axis=1)
        return self._filled(np.fmin(binned, np.float32(self._layout.max_range_m)))

    def _bins(self, points: Points) -> NDArray[np.intp]:
        """Sector + 1; the first and last bin take what lies outside the layout."""
        count = self._layout.count
        bins = np.arctan2(points.imag, points.real) / self._layout.width_rad + (count / 2 + 1)
        return np.minimum(np.maximum(bins, 0), count + 1).astype(np.intp)

    def _empty_bins(self, *batch: int) -> Floats:
        return np.full((*batch, self._layout.count + 2), self._layout.max_range_m, np.float32)

    def _filled(self, binned: Floats) -> Floats:
        sectors_m = binned[..., 1:-1]
        return np.minimum(sectors_m, sectors_m.take(self._stand_in, axis=-1))
