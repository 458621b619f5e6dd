"""Attributes for the vertices that mending adds."""

import numpy as np
from scipy import sparse

from pointmend.cloud import Origin, PointCloud
from pointmend.geometry.surface import BLENDED
from pointmend.meshing.fairing import graph_laplacian, solver
from pointmend.meshing.measures import vertex_normals
from pointmend.ops.arrays import nearest_neighbors


def with_generated(measured: PointCloud, positions: np.ndarray, faces: np.ndarray) -> PointCloud:
    """The mesh on `positions`, which start with the measured vertices.

    The others are marked in `origin`. They get colours that blend those of the rims, the class of the nearest rim
    vertex and the normal of their faces. Their other attributes are zero.
    """
    count, attributes = len(measured), dict(measured.attributes)
    origin = attributes.setdefault("origin", np.full(count, Origin.MEASURED, np.uint8))
    if origin.ndim != 1 or origin.dtype.kind not in "iuf" or not np.isin(origin, list(Origin)).all():
        attributes |= {"source_origin": origin, "origin": np.full(count, Origin.MEASURED, np.uint8)}
    added = {name: np.zeros((len(positions) - count, *old.shape[1:]), old.dtype) for name, old in attributes.items()}
    added["origin"][:] = Origin.GENERATED
    new_faces = faces[faces.max(axis=1) >= count]
    rim = np.unique(new_faces[new_faces < count])
    if len(rim) and attributes.keys() & {*BLENDED, "alpha", "classification"}:
        nearest = rim[nearest_neighbors(positions[count:], positions[rim], 1)[0][:, 0]]
        links = graph_laplacian(new_faces, np.ones(new_faces.size), len(positions))[count:]
        slight = 1e-9  # a pull towards the nearest rim vertex, for any part that is joined to none
        solve = solver(links[:, count:] + slight * sparse.eye_array(len(nearest)))
        for name in attributes.keys() & {*BLENDED, "alpha"}:
            values = np.nan_to_num(attributes[name].astype(np.float64))
            harmonic = solve(slight * values[nearest] - links[:, :count] @ values)
            added[name][:] = harmonic if added[name].dtype.kind == "f" else harmonic.round()
        if "classification" in attributes:
            added["classification"] = attributes["classification"][nearest]
    if "normal" in added and added["normal"].shape[1:] == (3,):
        added["normal"][:] = vertex_normals(positions, new_faces)[count:]
    joined = {name: np.concatenate([attributes[name], added[name]]) for name in attributes}
    return PointCloud(positions, joined, faces=faces, metadata=dict(measured.metadata))
