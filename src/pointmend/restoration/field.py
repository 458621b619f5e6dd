"""Reading the surface stage's signed distance field onto a lattice, from coarse to fine."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.special import expit

from pointmend.geometry.frame import Frame, input_frame
from pointmend.geometry.hints import Hints
from pointmend.geometry.lattice import Lattice, doubled, least_around
from pointmend.geometry.surface import unit
from pointmend.geometry.volume import disc_distances
from pointmend.model.conventions import SKIN
from pointmend.model.interface import Encoded, Model
from pointmend.ops.arrays import farthest_points, nearest_neighbors
from pointmend.restoration.predict import Pass, encode

PRIOR_POINTS = 1080  # what the surface stage is trained on
FRAME_POINTS = 512
NODES = 400_000  # of the finest lattice

# In the object's radius.
FINEST = 0.012  # the smallest cell
SURE = 0.05  # the prior's expected error, up to which the field is not smoothed
DEEPEST = 0.03  # a valley is deepened by no more than this
FADE = 0.1  # over this distance from the scan, those corrections fade in
MARGIN = 0.08  # around the scan and the prior
OUTSIDE = 0.085  # the field tells no larger distance. Where one pass says this much, no other is asked
FARTHEST_GROUND = 4.0  # the lattice reaches down to a ground that is no farther from the scan

FITTED = 1.5  # in cells: nearer to the scan than this, the fit to its points decides the finest nodes


@dataclass(frozen=True)
class Field:
    """The predicted object, in working coordinates."""

    lattice: Lattice
    distances: np.ndarray  # at the nodes: signed, negative inside. A sheet is a valley that just reaches zero
    coarse: Lattice
    near: np.ndarray  # at the nodes of `coarse`: the logit that the true surface is within 5% of the radius
    doubt: np.ndarray  # at the nodes of `coarse`: the expected error of the prior's nearest points
    radius: float
    volume_range: np.ndarray | None = None  # (2,): see `Encoded`

    def distance_at(self, points: np.ndarray) -> np.ndarray:
        return self.lattice.at(self.distances, points)

    def confidence_at(self, points: np.ndarray) -> np.ndarray:
        """(N,): `near` as a probability."""
        return expit(self.coarse.at(self.near, points))


def adapted(run: Pass, hints: Hints) -> Pass:
    """Another network's points, at the size and in the frame that the surface stage expects."""
    frame, rows = input_frame(run.even[:FRAME_POINTS]), farthest_points(run.points, PRIOR_POINTS)
    return Pass(frame, run.even, run.points[rows], run.error[rows], hints.arrays(frame, run.even), run.marks)


def read_field(model: Model, passes: list[Pass], scan: np.ndarray, hints: Hints) -> Field:
    """The mean of the passes' fields, calibrated, on a lattice that also covers the (N, 3) scan."""
    reader, tuning = _Reader(model, passes), model.card.tuning
    known = np.concatenate([scan, reader.echoes])
    coarsest = _lattice_around(passes, known, hints, reader.radius)
    places = coarsest.places(np.ones(coarsest.shape, bool))
    values = reader(places, lambda last: last < OUTSIDE * reader.radius)
    distances, near, others = (doubled(each.reshape(coarsest.shape)) for each in values)

    prior, errors = (np.concatenate(parts) for parts in zip(*((run.points, run.error) for run in passes), strict=True))
    doubt = errors[nearest_neighbors(places, prior[::2], 3)[0] * 2].mean(axis=1, dtype=np.float32)
    doubt = doubled(ndimage.uniform_filter(doubt.reshape(coarsest.shape), 3))

    coarse = coarsest.finer()
    band = _new_nodes(np.abs(distances) < 0.9 * coarse.cell + 0.01 * reader.radius)
    distances[band], near[band], others[band] = reader(coarse.places(band))

    # Interpolation is enough where the object is thick, but would fill the valley of a sheet or a strut.
    lattice, thin = coarse.finer(), least_around(distances) > -0.3 * coarse.cell
    distances = doubled(distances)
    for axis in range(3):
        thin = thin.take(np.arange(lattice.shape[axis]) // 2, axis)
    band = _new_nodes(thin & (distances < 1.1 * lattice.cell))
    band[band] = nearest_neighbors(lattice.places(band), scan, 1)[1][:, 0] > FITTED * lattice.cell
    # The finest detail comes from the last pass alone, which saves a third of the time.
    distances[band] = reader.last(lattice.places(band))[0] + doubled(others)[band]
    field = Field(lattice, distances, coarse, near, doubt, reader.radius, reader.volume_range)
    level = tuning.scene_level if hints.in_scene and hints.sensor is not None else tuning.level
    return replace(field, distances=calibrated(field, known, level), near=tuning.sharpness * near)


def calibrated(field: Field, known: np.ndarray, level: float) -> np.ndarray:
    """The distances, corrected away from known points: an unsure field is rough, shrinks, and loses its thin parts."""
    coarse = field.distances[::2, ::2, ::2]
    doubt = np.clip(field.doubt / field.radius / SURE - 1, 0, 1)
    smooth = coarse + (ndimage.gaussian_filter(coarse, 1.0, truncate=2) - coarse) * doubt
    # A valley that nearly reaches zero, where surface is likely, is a sheet or a strut whose place is unsure.
    likely = np.clip(2 - 2 * least_around(-field.near), 0, 1)
    shortfall = least_around(least_around(smooth)).clip(0, DEEPEST * field.radius)
    change = smooth - coarse - level * field.radius - ndimage.uniform_filter(likely * shortfall, 3)

    fade, nodes = FADE * field.radius / field.coarse.cell, np.argwhere(field.coarse.nearest_to(known))
    gaps = np.full(coarse.shape, fade + 1, np.float32)
    disc_distances(gaps, np.ones(3), nodes, 0 * nodes, np.zeros(len(nodes)), fade + 1)
    return field.distances + doubled((change * np.clip((gaps - 1) / fade, 0, 1)).astype(np.float32))


def _new_nodes(chosen: np.ndarray) -> np.ndarray:
    chosen[::2, ::2, ::2] = False
    return chosen


def _lattice_around(passes: list[Pass], scan: np.ndarray, hints: Hints, radius: float) -> Lattice:
    """The lattice to read first, along the first pass's axes. It is refined twice.

    With a ground, the last axis points up, and a layer of nodes lies in that plane. So a base comes out exactly flat.
    """
    axes = passes[0].frame.axes
    if hints.ground is not None:
        up = hints.ground[:3]
        level = axes[np.abs(axes @ up).argmin()]
        level = unit(level - (level @ up) * up)
        axes = np.stack([level, np.cross(up, level), up])
    clouds = [scan @ axes.T, *(np.quantile(run.points @ axes.T, [0.004, 0.996], axis=0) for run in passes)]
    if hints.box is not None:
        clouds.append((hints.box.centre + np.array([*product((-1, 1), repeat=3)]) @ hints.box.half_edges) @ axes.T)
    if hints.ground is not None:
        heights = scan @ hints.ground[:3] + hints.ground[3]
        if 0 < heights.min() < FARTHEST_GROUND * radius:
            lowest = heights < heights.min() + MARGIN * radius
            clouds.append((scan[lowest] - np.outer(heights[lowest], hints.ground[:3])) @ axes.T)
    along = np.concatenate(clouds)
    low, high = along.min(axis=0) - MARGIN * radius, along.max(axis=0) + MARGIN * radius
    cell = 4 * max(float(np.prod(high - low) / NODES) ** (1 / 3), FINEST * radius)
    counts = np.maximum(np.ceil((high - low) / cell).astype(int) + 1, 5)
    first = (low + high - cell * (counts - 1)) / 2
    if hints.ground is not None:
        first[2] = max(np.floor((low[2] + hints.ground[3]) / cell * 4), -1) * cell / 4 - hints.ground[3]
        counts[2] = max(np.ceil((high[2] - first[2]) / cell) + 1, 5)
    x, y, z = counts.tolist()
    return Lattice(Frame(first @ axes, cell, axes), (x, y, z))


class _Reader:
    """Encodes each pass once, and then reads their fields at any (Q, 3) places."""

    def __init__(self, model: Model, passes: list[Pass]) -> None:
        self.model, self.passes = model, [(run.frame, encode(model, run)) for run in passes]
        self.radius = float(np.mean([own.radius * frame.scale for frame, own in self.passes]))
        self.echoes = np.concatenate([frame.leave(own.echoes) for frame, own in self.passes])
        logs = [own.volume_range for _, own in self.passes if own.volume_range is not None]
        self.volume_range = np.mean(logs, axis=0) if logs else None

    def __call__(self, places: np.ndarray, asked: Callable[[np.ndarray], np.ndarray] = np.isfinite) -> np.ndarray:
        """(3, Q): the passes' mean distance and logit of nearness, and that distance less the last pass's.

        `asked` tells from the last pass's distances where the others are read.
        """
        last = self.last(places)
        mean, rows = last.copy(), asked(last[0])
        for run in self.passes[:-1]:
            mean[:, rows] += (self._read(*run, places[rows]) - last[:, rows]) / len(self.passes)
        return np.vstack([mean, mean[0] - last[0]])

    def last(self, places: np.ndarray) -> np.ndarray:
        """(2, Q): the last pass's distance and logit."""
        return self._read(*self.passes[-1], places)

    def _read(self, frame: Frame, own: Encoded, places: np.ndarray) -> np.ndarray:
        distance, near = self.model.read(own, frame.enter(places)) if len(places) else np.zeros((2, 0))
        return np.array([(distance + SKIN) * (own.radius * frame.scale), near], np.float32)
