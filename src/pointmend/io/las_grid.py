"""LAS stores a coordinate as a 32-bit integer times a scale, plus an offset. This picks the two for one axis."""

import math
from typing import NamedTuple

import numpy as np

_MOST_STEPS = 2**31 - 2
_MOST_HALVINGS = 10
_SAMPLE = 4096


class Grid(NamedTuple):
    """The values `steps * scale + offset`."""

    scale: float
    offset: float

    def steps(self, values: np.ndarray) -> np.ndarray:
        return np.rint((values - self.offset) / self.scale)

    def errors(self, values: np.ndarray) -> np.ndarray:
        return np.abs(self.steps(values) * self.scale + self.offset - values)

    def reaches(self, ends: np.ndarray) -> bool:
        steps = self.steps(ends)
        return bool(steps.min() >= -(2**31) and steps.max() < 2**31)


def _refined(source: Grid, values: np.ndarray, ends: np.ndarray) -> Grid | None:
    """The source's grid, subdivided if new points lie off it. Halving a scale changes no bit of the old points."""
    on_grid = np.count_nonzero(source.errors(values) == 0)
    if on_grid < min(2, len(values)):
        return None
    halvings = 0 if on_grid == len(values) else _MOST_HALVINGS
    grids = [Grid(source.scale / 2**halving, source.offset) for halving in range(halvings, -1, -1)]
    grids.append(Grid(source.scale, source.offset + float(source.steps(ends).mean().round()) * source.scale))
    return next((grid for grid in grids if grid.reaches(ends)), None)


def _fresh(values: np.ndarray, ends: np.ndarray) -> Grid:
    """The finest binary grid that spans the values, or a decimal one if that fits them as well."""
    middle, reach = float(ends[0] / 2 + ends[1] / 2), float(ends[1] / 2 - ends[0] / 2)
    if reach == 0:
        return Grid(0.001, middle)
    scale = 2.0 ** max(math.ceil(math.log2(reach) - math.log2(_MOST_STEPS)), -1074)
    binary = Grid(scale, middle - math.remainder(middle, scale))
    sample, slack = values[:: len(values) // _SAMPLE + 1], 2 * np.spacing(np.abs(ends).max())
    for places in range(3, 16):
        for offset in (0.0, float(round(middle))):
            decimal = Grid(10.0**-places, offset)
            if decimal.reaches(ends) and decimal.errors(sample).max() <= slack:
                return min(decimal, binary, key=lambda grid: grid.errors(values).max())
    return binary


def choose_grid(values: np.ndarray, source: Grid | None) -> Grid:
    """The grid that loses least of these finite values, preferring the one that they were read from."""
    ends = np.array([values.min(), values.max()])
    return (source and _refined(source, values, ends)) or _fresh(values, ends)
