"""What a frame shows of its sensor: the noise, the flying pixels, and the returns around an object."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pointmend.geometry.planes import local_planes
from pointmend.geometry.raycast import look_along
from pointmend.geometry.surface import unit
from pointmend.meshing.measures import lengths

SAMPLE = 6000
RANGE_BINS = 6
QUIETEST = 1e-3  # of the frame's radius: the noise that is assumed of a rendered frame
GRAZING = 6.0  # the tangent of the steepest incidence at which neighbouring pixels are on one surface
SURROUNDINGS_WIDTH = 2.0  # the width of an object's surroundings over its own
AROUND = 96  # cells along a side of that window, each of which keeps one return


@dataclass(frozen=True)
class Survey:
    """A frame's N finite points, with a sample of S that stands for them."""

    points: np.ndarray  # (N, 3)
    sensor: np.ndarray | None
    grid: tuple[int, int] | None
    pixels: np.ndarray | None  # (N,)
    sample: np.ndarray  # (S,) rows
    normals: np.ndarray  # (S, 3)
    noise: np.ndarray  # (N,): the standard deviation of a surface's points about it, at each point's range

    @classmethod
    def of(
        cls, points: np.ndarray, sensor: np.ndarray | None, grid: tuple[int, int] | None, pixels: np.ndarray | None
    ) -> "Survey":
        # A sparse sample's patches span many pixels, and so include the ripple that neighbouring pixels share.
        sample = np.sort(np.random.default_rng(0).choice(len(points), min(len(points), SAMPLE), replace=False))
        normals, rough = local_planes(points[sample])
        noise = np.full(len(points), np.median(rough))
        if sensor is not None and len(sample) > 50 * RANGE_BINS:
            ranges = lengths(points - sensor)
            bins = np.array_split(np.argsort(ranges[sample]), RANGE_BINS)
            levels = np.array([np.median(rough[rows]) for rows in bins])
            levels = np.minimum.accumulate(levels[::-1])[::-1]  # noise grows with range; the rest is clutter's shape
            noise = np.interp(ranges, [np.median(ranges[sample[rows]]) for rows in bins], levels)
        least = QUIETEST * np.median(lengths(points[sample] - np.median(points[sample], axis=0)))
        return cls(points, sensor, grid, pixels, sample, normals, np.maximum(1.4 * noise, max(least, 1e-12)))

    @cached_property
    def directions(self) -> np.ndarray:
        """(N, 3) from the sensor."""
        return unit(self.points - self.sensor)

    @cached_property
    def flying(self) -> np.ndarray:
        """(N,) the mixed pixels at depth edges, which lie far behind one neighbour and far before the opposite one."""
        flying = np.zeros(len(self.points), bool)
        if self.sensor is None or self.grid is None or self.pixels is None:
            return flying
        ranges, index = lengths(self.points - self.sensor), np.full(self.grid, -1)
        index.flat[self.pixels] = np.arange(len(ranges))
        for image in (index, index.T):
            whole = (image[:-2] >= 0) & (image[1:-1] >= 0) & (image[2:] >= 0)
            before, rows, after = image[:-2][whole], image[1:-1][whole], image[2:][whole]
            if len(rows):
                few = slice(None, None, len(rows) // 1000 + 1)
                pitch = np.median(lengths(self.directions[rows[few]] - self.directions[after[few]]))
                rise, onward = ranges[rows] - ranges[before], ranges[after] - ranges[rows]
                most = GRAZING * pitch * ranges[rows] + self.noise[rows]
                flying[rows[(rise * onward > 0) & (np.minimum(np.abs(rise), np.abs(onward)) > most)]] = True
        return flying

    def near(self, centre: np.ndarray, reach: float) -> np.ndarray:
        """The rows of the points in a ball."""
        rows = np.flatnonzero(np.abs(self.points[:, 0] - centre[0]) < reach)
        return rows[lengths(self.points[rows] - centre) < reach]

    def surroundings(self, rows: np.ndarray) -> np.ndarray | None:
        """(M, 3) the other returns in and around an object's viewing cone, evenly thinned."""
        if self.sensor is None:
            return None
        axes = look_along(self.directions[rows].mean(axis=0) + 1e-12)
        half = SURROUNDINGS_WIDTH * max(np.abs(self.directions[rows] @ axes[:2].T).max(), 1e-9)
        shown = (self.directions @ axes[2] > np.sqrt(max(1 - 2 * half**2, 0))) & ~self.flying
        shown[rows] = False
        others = np.flatnonzero(shown)
        cells = np.floor((self.directions[others] @ axes[:2].T / half + 1) * (AROUND / 2)).astype(np.int64)
        within = ((cells >= 0) & (cells < AROUND)).all(axis=1)
        picked = np.full(AROUND**2, -1)
        picked[cells[within] @ [AROUND, 1]] = others[within]
        return self.points[picked[picked >= 0]] if within.any() else None
