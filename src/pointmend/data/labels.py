"""What a pair tells the patch network and the surface stage."""

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.data.distances import NODES, grid_of
from pointmend.data.shape import Shape
from pointmend.geometry.frame import Frame
from pointmend.geometry.patches import cut_patches
from pointmend.geometry.surface import unit
from pointmend.layers.hints import SCAN_POINTS, padded
from pointmend.ops.arrays import nearest_neighbors

LEAST_GAP = 0.04  # in the object's unit sphere: surface nearer than this to the input does not count as unseen


def surface_labels(shape: Shape, pose: np.ndarray, frame: Frame, even: np.ndarray) -> dict[str, np.ndarray]:
    """The `scan`, the true `distances`, and the (4, 3) affine map `to_distances` from the frame to -1 to 1 on them.

    `even` is the scan in farthest-point order, on the shape after its points were multiplied by the (3, 3) `pose`.
    """
    assert shape.distances is not None
    first, cell = grid_of(shape)
    half = cell * (NODES - 1) / 2
    back = np.linalg.inv(pose) / half
    affine = np.vstack([frame.scale * frame.axes @ back, frame.centre @ back - first / half - 1])
    return {"scan": padded(frame.enter(even[:SCAN_POINTS])), "distances": shape.distances, "to_distances": affine}


def patch_labels(raw: PointCloud, scan: PointCloud, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Patches of `raw`, which is `scan` with noise and with outliers appended, and what undoes both."""
    rows = rng.integers(len(raw), size=count)
    patches = cut_patches(raw.positions, rows)
    own = raw.positions[rows]
    outlier = rows >= len(scan)
    # An outlier that fell on the surface is as good as a noisy point.
    rows[outlier] = nearest_neighbors(own[outlier], scan.positions, 1)[0][:, 0] if outlier.any() else 0
    move = scan.positions[rows] - own
    normals = unit(scan.attributes["normal"][rows])
    return {
        "patch_points": patches.points,
        "patch_sizes": patches.sizes,
        "patch_move": np.einsum("pij,pj->pi", patches.axes, move) / patches.radii[:, None],
        "patch_normal": np.einsum("pij,pj->pi", patches.axes, normals),
        "patch_stray": outlier & (np.linalg.norm(move, axis=1) > LEAST_GAP),
    }
