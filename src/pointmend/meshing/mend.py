"""From a damaged mesh to a solid that keeps its triangles."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.meshing.attributes import with_generated
from pointmend.meshing.base import Ground, cut
from pointmend.meshing.fairing import FIELD_REACH, Field
from pointmend.meshing.holes import find_holes
from pointmend.meshing.measures import Extent, volume
from pointmend.meshing.repair import repair, unpinch
from pointmend.meshing.solid import checked_faces
from pointmend.meshing.stitch import Kind, Stitcher
from pointmend.meshing.topology import is_watertight, renumber, used

MOST_WIDENINGS = 3  # how often a hole that takes no patch loses a ring of faces
MOST_LOST = 0.03  # the share of the faces that this may cost
THINNEST = 1e-7  # in working coordinates: less volume than this is two sheets on each other


@dataclass(frozen=True)
class Mended:
    """What `mend` made of a mesh.

    Attributes:
        solid: The closed mesh; None if stitching cannot give one.
        counts: What was repaired and filled, without the counts that are zero. `docs/mending.md` lists the keys.
        failure: Why there is no solid, as a clause for a report.
    """

    solid: PointCloud | None
    counts: dict[str, int]
    failure: str | None = None


class _UnstitchableError(Exception):
    """The mesh is valid input, but patches cannot make a solid of it."""


def mend(
    mesh: PointCloud, predicted: Callable[[], Field] | None = None, ground: Sequence[float] | np.ndarray | None = None
) -> Mended:
    """Repair a mesh locally and stitch patches into its holes.

    The input's vertices and faces come first, in their order, less those that were welded, dropped or cut off.
    A mesh that is already a solid, with nothing below the ground, is returned itself.

    Args:
        mesh: A cloud with faces.
        predicted: Gives the signed distances to the whole object's surface, as a function of (N, 3) points in the
            mesh's coordinates. It is called at most once, and only for a large hole.
        ground: The plane (a, b, c, d) on which the solid ends in a flat face. It lies where ax + by + cz + d >= 0.
    """
    faces = checked_faces(mesh)
    referenced = used(faces, len(mesh))
    extent = Extent.of(mesh.positions[referenced])
    points = extent.enter(mesh.positions)
    plane = None if ground is None else _ground_under(points[referenced], extent, ground)
    below = np.zeros(len(mesh), bool) if plane is None else plane.heights(points) < 0
    if _is_solid(points, faces) and not below[referenced].any():
        return Mended(mesh, {})
    counts: Counter[str] = Counter()
    field = None if predicted is None else cache(lambda: _field_in(extent, predicted()))
    try:
        points, faces, gone = _close(points, faces, field, plane, counts)
    except _UnstitchableError as error:
        return Mended(None, dict(+counts), str(error))
    solid = _assembled(mesh, extent, points, faces, gone | below)
    counts["generated_vertices"] = len(solid) - int((~(gone | below)).sum())
    return Mended(solid, dict(+counts))


def cut_flat(mesh: PointCloud, ground: Sequence[float] | np.ndarray) -> PointCloud:
    """A closed mesh without what lies below the plane (a, b, c, d), and with a flat face there instead.

    Faces that the plane misses are kept as they are, and new vertices are marked as generated. A mesh with nothing
    below the plane is returned itself.
    """
    faces = checked_faces(mesh)
    if not is_watertight(faces):
        raise PointmendError("only a closed mesh can be cut flat")
    referenced = used(faces, len(mesh))
    extent = Extent.of(mesh.positions[referenced])
    points = extent.enter(mesh.positions)
    plane = _ground_under(points[referenced], extent, ground)
    below = plane.heights(points) < 0
    return _assembled(mesh, extent, *cut(points, faces, len(mesh), plane), below) if below[referenced].any() else mesh


def _assembled(mesh: PointCloud, extent: Extent, points: np.ndarray, faces: np.ndarray, gone: np.ndarray) -> PointCloud:
    """The result in the mesh's coordinates. `points` start with the mesh's vertices, of which `gone` are left out."""
    kept = used(faces, len(points))
    kept[: len(mesh)] |= ~gone
    measured = mesh[kept[: len(mesh)]]
    positions = np.concatenate([measured.positions, extent.leave(points[len(mesh) :][kept[len(mesh) :]])])
    return with_generated(measured, positions, renumber(faces, kept))


def _is_solid(points: np.ndarray, faces: np.ndarray) -> bool:
    return is_watertight(faces) and volume(points, faces) > THINNEST


def _ground_under(points: np.ndarray, extent: Extent, ground: Sequence[float] | np.ndarray) -> Ground:
    try:
        plane = np.array(ground, np.float64)
    except (TypeError, ValueError):
        plane = np.empty(0)
    if plane.shape != (4,) or not np.isfinite(plane).all() or not plane[:3].any():
        raise PointmendError("the ground must be four finite numbers a, b, c, d, of which a, b or c is not zero")
    plane /= np.linalg.norm(plane[:3])
    working = Ground(plane[:3], (plane[:3] @ extent.centre + plane[3]) / extent.size)
    if working.heights(points).max() <= 0:
        raise PointmendError("the whole mesh is below the ground; the object must be where ax + by + cz + d >= 0")
    return working


def _field_in(extent: Extent, field: Field) -> Field:
    return lambda points: np.nan_to_num(np.asarray(field(extent.leave(points))) / extent.size, nan=FIELD_REACH)


def _close(
    points: np.ndarray,
    faces: np.ndarray,
    field: Callable[[], Field] | None,
    ground: Ground | None,
    counts: Counter[str],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The solid's vertices and faces, and a mask of the given vertices that were welded or belonged to crumbs."""
    measured = len(points)
    faces, gone = repair(points, faces, counts)
    spare = max(MOST_LOST * len(faces), 30)
    for widenings in range(MOST_WIDENINGS + 1):
        if not len(faces):
            raise _UnstitchableError("no triangles are left after repair")
        before = used(faces, measured)
        faces, pieces, holes = find_holes(points, faces, counts)
        gone |= before & ~used(faces, measured)
        stitcher = Stitcher(points, faces, pieces, holes, field, ground)
        if not (unfilled := stitcher.stitch()):
            break
        # What is in the way is most often the rim itself, where a scan is ragged and curls.
        ragged = used(np.concatenate([rim for hole in unfilled for rim in hole.rims]), measured)[faces].any(axis=1)
        spare -= ragged.sum()
        if widenings == MOST_WIDENINGS or spare < 0:
            raise _UnstitchableError(f"every patch crosses the mesh in {len(unfilled):,} of its {len(holes):,} holes")
        counts["rim_faces"] += int(ragged.sum())
        faces = unpinch(faces[~ragged], counts)
    counts["holes"], counts["islands"] = len(holes), sum(len(hole.islands) for hole in holes)
    counts["predicted_holes"] = sum(kinds[0] is Kind.PREDICTED for kinds in stitcher.choices)
    points, closed = stitcher.points, np.concatenate([faces, stitcher.added])
    if ground is not None:
        counts["cut_faces"] = int((ground.heights(points)[faces].min(axis=1) < 0).sum())
        points, closed = cut(points, closed, measured, ground)
    if not _is_solid(points, closed):
        raise _UnstitchableError("the patched mesh encloses no volume" if is_watertight(closed) else "it stays open")
    return points, closed, gone
