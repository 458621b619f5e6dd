"""A finer surface for scans with far more points than the networks look at."""

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.geometry.frame import Frame
from pointmend.geometry.hints import Hints
from pointmend.meshing.detail import add_detail
from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.scan import MESH_POINTS, chunks, rounded, spatial_hash
from pointmend.restoration.surface import Surface

DENSE = MESH_POINTS  # fewer points resolve no more than the predicted field does
MOST_USED = 1_500_000


def with_detail(surface: Surface, measured: PointCloud, frame: Frame, hints: Hints) -> Surface:
    """The surface, remade through the measured points at their own resolution if that is finer."""
    # Taken in the order of a hash of their places, so that neither units nor the order of rows have a say.
    keys = np.concatenate([spatial_hash(64 * frame.enter(part)) for part in chunks(measured.positions)])
    rows = np.argsort(keys)[:MOST_USED]
    normals = measured.attributes.get("normal")
    normals = normals[rows].astype(np.float32) if normals is not None and normals.shape[1:] == (3,) else None
    points = rounded(frame.enter(measured.positions[rows]))
    fine = add_detail(surface.vertices, surface.faces, points, normals, hints.ground)
    if fine is None:
        return surface
    vertices = fine.vertices
    for plane in [] if hints.box is None else hints.box.planes:
        vertices = vertices - np.outer(np.minimum(vertices @ plane[:3] + plane[3], 0), plane[:3])
    confidence = np.ones(len(vertices))
    if fine.invented.any():
        nearest = nearest_neighbors(vertices[fine.invented], surface.vertices, 1)[0][:, 0]
        confidence[fine.invented] = surface.confidence[nearest]
    return Surface(vertices, fine.faces, fine.invented, confidence)
