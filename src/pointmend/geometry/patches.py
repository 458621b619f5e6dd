"""Neighbourhoods of points, in their own axes."""

from typing import NamedTuple

import numpy as np

from pointmend.geometry.axes import principal_axes
from pointmend.ops.arrays import nearest_neighbors
from pointmend.ops.cpu.jit import Floats1, Floats2, Floats3, Ints2, Out, Singles3, kernel

PATCH_POINTS = 32


class Patches(NamedTuple):
    points: np.ndarray  # (P, k, 3): offsets from the patch's own point, along its axes, in units of its radius
    sizes: np.ndarray  # (P, 2): log of the radius against the typical patch's, and against the cloud's
    axes: np.ndarray  # (P, 3, 3)
    radii: np.ndarray  # (P,)


def cut_patches(cloud: np.ndarray, rows: np.ndarray | slice = slice(None)) -> Patches:
    """The patch of nearest neighbours around each of the P chosen rows of an (N, 3) cloud."""
    own = cloud[rows]
    neighbors, distances = nearest_neighbors(own, cloud, PATCH_POINTS)
    spread = np.sqrt(principal_axes(cloud)[0].sum())
    radii, axes = np.maximum(distances[:, -1], 1e-6 * spread), principal_axes(cloud, neighbors)[1]
    sizes = np.stack([np.log(radii / np.median(radii)), np.log(radii / spread) + 2], axis=1)
    return Patches(_offsets(own, cloud, neighbors, axes, radii), sizes.astype(np.float32), axes, radii)


@kernel(fastmath=True)
def _offsets(own: Floats2, cloud: Floats2, neighbors: Ints2, axes: Out[Floats3], radii: Floats1) -> Singles3:
    """`Patches.points`, after turning each of the `axes` towards the mean offset."""
    count = neighbors.shape[1]
    found, offsets = np.empty((len(own), count, 3), np.float32), np.empty((3, count))
    for patch in range(len(own)):
        for slot in range(count):
            for axis in range(3):
                offsets[axis, slot] = cloud[neighbors[patch, slot], axis] - own[patch, axis]
        for axis in range(3):
            x, y, z, total = axes[patch, axis, 0], axes[patch, axis, 1], axes[patch, axis, 2], 0.0
            for slot in range(count):
                total += x * offsets[0, slot] + y * offsets[1, slot] + z * offsets[2, slot]
            x, y, z = (-x, -y, -z) if total < 0 else (x, y, z)
            axes[patch, axis, 0], axes[patch, axis, 1], axes[patch, axis, 2], scale = x, y, z, 1 / radii[patch]
            for slot in range(count):
                found[patch, slot, axis] = scale * (x * offsets[0, slot] + y * offsets[1, slot] + z * offsets[2, slot])
    return found
