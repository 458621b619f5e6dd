"""Points across the holes of a cloud that samples a smooth sheet."""

import numpy as np
from scipy.spatial import Delaunay

from pointmend.geometry.axes import principal_axes
from pointmend.geometry.strays import linked
from pointmend.ops.arrays import farthest_points, nearest_neighbors

EVEN, NEIGHBORS, FEWEST_ON_RIM = 4096, 12, 8  # numbers of points
OPEN = np.radians(105)  # a point is on a rim if it has no neighbour within an angle this wide
LARGEST = 0.15  # of the sheet's area: more is an opening, and no hole
BAND = 4.0  # in the even points' spacing: this much around a hole tells the shape inside it


def across_holes(points: np.ndarray, density: float, rng: np.random.Generator) -> np.ndarray:
    """(M, 3) points, `density` times as close as the (N, 3) ones around each hole. Both are in random order."""
    even = points[farthest_points(points[: 4 * EVEN], min(len(points) // 3, EVEN))]
    nearest, gaps = nearest_neighbors(even, even, NEIGHBORS + 1)
    tangents, spacing = principal_axes(even, nearest)[1][:, :2], float(np.median(gaps[:, 3]))
    widths, directions = _widest_gaps((even[nearest[:, 1:]] - even[:, None]) @ tangents.transpose(0, 2, 1))
    rim, inwards = even[widths > OPEN], np.einsum("nk,nki->ni", directions, tangents)[widths > OPEN]
    patches = [np.zeros((0, 3))]
    if len(rim) >= FEWEST_ON_RIM:
        nearest, gaps = nearest_neighbors(rim, rim, 7)
        # A hole beside the outline is told from it by the way that they face, and by the sharp turn where they meet.
        turns = np.einsum("nki,nki->nk", inwards[nearest] - inwards[:, None], rim[nearest] - rim[:, None])
        alike = np.einsum("nki,ni->nk", inwards[nearest], inwards) > 0
        labels = linked(nearest, (gaps < 3 * spacing) & alike & (turns <= 0.4 * gaps))
        for label in np.flatnonzero(np.bincount(labels) >= FEWEST_ON_RIM):
            if _encloses(own := rim[labels == label], inwards[labels == label], LARGEST * len(even) * spacing**2):
                patches.append(_patch(own, points, spacing, density, rng))
    return rng.permutation(np.concatenate(patches))


def _widest_gaps(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (N,) widest angle without any of (N, K, 2) directions, and the (N, 2) direction of its middle."""
    angles = np.sort(np.arctan2(flat[..., 1], flat[..., 0]), axis=1)
    widths = np.diff(angles, axis=1, append=angles[:, :1] + 2 * np.pi)
    middles = np.take_along_axis(angles + widths / 2, widths.argmax(axis=1)[:, None], axis=1)
    return widths.max(axis=1), np.hstack([np.cos(middles), np.sin(middles)])


def _encloses(rim: np.ndarray, inwards: np.ndarray, largest: float) -> bool:
    """Whether the rim goes all around the void that it faces, unlike the sheet's outline or a notch in that."""
    offsets = rim - rim.mean(axis=0)
    variances, axes = principal_axes(rim)
    facing = -np.einsum("ni,ni->", offsets, inwards) / np.linalg.norm(offsets, axis=1).sum()
    around = _widest_gaps((offsets @ axes[:2].T)[None])[0][0] < OPEN
    return bool(around and facing > 0.3 and 2 * np.pi * np.sqrt(variances[0] * variances[1]) < largest)


def _patch(rim: np.ndarray, points: np.ndarray, spacing: float, density: float, rng: np.random.Generator) -> np.ndarray:
    """Points on the cubic that fits the surface around a rim; none if that is no smooth sheet."""
    centre, axes = rim.mean(axis=0), principal_axes(rim)[1]
    radius = np.linalg.norm(rim - centre, axis=1).max()
    band = points[np.linalg.norm(points - centre, axis=1) < radius + BAND * spacing]
    band = band[nearest_neighbors(band, rim, 1)[1][:, 0] < BAND * spacing]
    local, outline = (band - centre) @ axes.T / radius, (rim - centre) @ axes[:2].T / radius

    def terms(places: np.ndarray) -> np.ndarray:
        return np.column_stack([places[:, 0] ** i * places[:, 1] ** j for i in range(4) for j in range(4 - i)])

    heights = np.linalg.lstsq(terms(local), local[:, 2])[0]
    if radius * np.std(terms(local) @ heights - local[:, 2]) > 0.35 * spacing:
        return rim[:0]
    # The sixth neighbour closes a disc that holds six points.
    gap = float(np.median(nearest_neighbors(band, band, 7)[1][:, -1]))
    low, high = outline.min(axis=0), outline.max(axis=0)
    places = rng.uniform(low, high, (round(density * 6 * np.prod(high - low) * radius**2 / (np.pi * gap**2)), 2))
    places = places[Delaunay(outline, qhull_options="QJ").find_simplex(places) >= 0]
    patch = centre + radius * np.column_stack([places, terms(places) @ heights]) @ axes
    return patch[nearest_neighbors(patch, band, 1)[1][:, 0] > 0.5 * gap] if len(patch) else patch
