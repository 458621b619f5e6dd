"""One cloud of measured and new points, with attributes for both."""

import numpy as np

from pointmend.cloud import Origin, PointCloud
from pointmend.geometry.frame import Frame
from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.generate import NewPoints
from pointmend.restoration.scan import chunks

BORROWED = ("color", "alpha", "intensity", "classification")  # new points take these from the nearest measured one
MOST_LENDERS = 100_000
NEAR = 0.04  # in working coordinates: a new point this near to a measured one faces the same way


def merge(measured: PointCloud, moved: np.ndarray, new: NewPoints, frame: Frame) -> PointCloud:
    """The measured points, of which `moved` marks the corrected ones, followed by the new points."""
    attributes = _marked(measured.attributes, moved)
    added = {name: np.zeros((len(new.points), *values.shape[1:]), values.dtype) for name, values in attributes.items()}
    added["origin"][:] = Origin.GENERATED
    added["confidence"][:] = new.confidence
    if len(new.points) and len(measured) and attributes.keys() & {*BORROWED, "normal"}:
        lenders = np.arange(0, len(measured), len(measured) // MOST_LENDERS + 1)
        places = frame.enter(measured.positions[lenders])
        nearest, gaps = nearest_neighbors(new.points, places, 1)
        rows = lenders[nearest[:, 0]]
        for name in attributes.keys() & BORROWED:
            added[name] = attributes[name][rows]
        if "normal" in attributes and attributes["normal"].shape[1:] == (3,):
            given = np.nan_to_num(attributes["normal"][lenders].astype(np.float64))
            added["normal"][:] = _oriented(new, places, given, nearest[:, 0], gaps[:, 0] < NEAR)
    positions = np.concatenate([measured.positions, *map(frame.leave, chunks(new.points))])
    joined = {name: np.concatenate([attributes[name], added[name]]) for name in attributes}
    metadata = {key: value for key, value in measured.metadata.items() if key not in ("grid", "pixels")}
    return PointCloud(positions, joined, metadata=metadata)


def _marked(given: dict[str, np.ndarray], moved: np.ndarray) -> dict[str, np.ndarray]:
    """The attributes with `origin` and `confidence`. A scan's own stay, under another name if they cannot be ours."""
    attributes = dict(given)
    origin = np.where(moved, Origin.CORRECTED, Origin.MEASURED).astype(np.uint8)
    earlier = attributes.pop("origin", origin)
    if earlier.ndim == 1 and earlier.dtype.kind in "iuf" and np.isin(earlier, list(Origin)).all():
        origin = np.maximum(origin, earlier.astype(np.uint8))
    else:
        attributes["source_origin"] = earlier
    confidence = attributes.pop("confidence", np.ones(len(moved), np.float32))
    if confidence.ndim != 1 or confidence.dtype.kind != "f":
        attributes["source_confidence"], confidence = confidence, np.ones(len(moved), np.float32)
    return attributes | {"origin": origin, "confidence": confidence}


def _oriented(
    new: NewPoints, places: np.ndarray, given: np.ndarray, nearest: np.ndarray, near: np.ndarray
) -> np.ndarray:
    """The new normals, facing as their measured neighbours do or else out of the object, or in if the scan's do."""
    centre = np.concatenate([places, new.points]).mean(axis=0)
    outwards = 1.0 if np.einsum("ni,ni->", places - centre, given) >= 0 else -1.0
    reference = np.where(near[:, None], given[nearest], outwards * (new.points - centre))
    return new.normals * np.where(np.einsum("ni,ni->n", new.normals, reference) < 0, -1, 1)[:, None]
