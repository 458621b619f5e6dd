"""From a damaged mesh to a solid that keeps its triangles."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from pointmend.cloud import Origin, PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.surface import BLENDED, face_normals
from pointmend.meshing.base import Ground, cut
from pointmend.meshing.crossing import crossing_pairs
from pointmend.meshing.fairing import FIELD_REACH, Field, graph_laplacian, solver
from pointmend.meshing.holes import Hole, find_holes
from pointmend.meshing.measures import Extent, lengths, vertex_normals, volume
from pointmend.meshing.repair import repair, unpinch
from pointmend.meshing.rims import join_ends, join_walls
from pointmend.meshing.solid import checked_faces
from pointmend.meshing.stitch import Kind, Stitcher
from pointmend.meshing.topology import is_watertight, renumber, used
from pointmend.ops.arrays import nearest_neighbors

MOST_ATTEMPTS = 9  # between them, a hole that takes no patch loses the faces that were in the way
MOST_LOST = 0.025  # the share of the faces that this may cost
MOST_BLAMED = 100  # with more faults than this, the trouble is not at the rim
MOST_CRUMBS = 0.08  # the share of the area that may be dropped as crumbs
MOST_CROSSING = 0.005  # the share that may be faulty patches, in a mesh that crosses itself
LEAST_VOLUME = 1e-7  # in working coordinates: less volume than this is two sheets on each other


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
    return is_watertight(faces) and volume(points, faces) > LEAST_VOLUME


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
    """The solid's vertices and faces, and a mask of the given vertices that were welded or lost their faces."""
    points, faces, gone = repair(points, faces, counts)
    if not len(faces):
        raise _UnstitchableError("no triangles are left after repair")
    measured, before = len(points), used(faces, len(points))
    points, faces = _patched(points, faces, field, ground, counts)
    gone |= (before & ~used(faces, len(points))[:measured])[: len(gone)]
    if ground is not None:
        own = faces[faces.max(axis=1) < measured]
        counts["cut_faces"] = int((ground.heights(points)[own].min(axis=1) < 0).sum())
        points, faces = cut(points, faces, measured, ground)
    if not _is_solid(points, faces):
        raise _UnstitchableError("the patched mesh encloses no volume" if is_watertight(faces) else "it stays open")
    return points, faces, gone


def _patched(
    points: np.ndarray,
    faces: np.ndarray,
    field: Callable[[], Field] | None,
    ground: Ground | None,
    counts: Counter[str],
) -> tuple[np.ndarray, np.ndarray]:
    """A repaired mesh, closed above the ground. Patches that stand count as part of it in later attempts."""
    given, area, spare = faces, _area(points, faces), MOST_LOST * len(faces) - counts["dangling_faces"]
    faces, pieces, holes = find_holes(points, faces, counts)
    if _area(points, faces) < (1 - MOST_CRUMBS) * area:
        raise _UnstitchableError("much of it is loose sheets, which enclose nothing")
    counts["holes"], counts["islands"] = len(holes), sum(len(hole.islands) for hole in holes)
    holes = _above(ground, points, holes)
    for attempt in range(MOST_ATTEMPTS):
        walls = attempt > 0 and attempt % 2 == 0
        holes = join_walls(holes) if walls else holes if attempt else join_ends(points, faces, holes)
        stitcher = Stitcher(points, faces, pieces, holes, field, ground)
        added, blamed = stitcher.stitch()
        points = stitcher.points
        counts["predicted_holes"] += sum(kinds[0] is Kind.PREDICTED for kinds in stitcher.choices)
        if not blamed:
            return points, np.concatenate([faces, added])
        # What is in the way is most often the rim itself, where a scan is ragged and curls.
        trimmed = [rows for number, rows in blamed.items() if holes[number].partner < 0 and len(rows) < MOST_BLAMED]
        ragged = used(np.concatenate([np.empty(0, np.int64), *trimmed]), len(points))[faces].any(axis=1)
        ragged &= ragged.sum() <= spare
        spare -= ragged.sum()
        counts["rim_faces"] += int(ragged.sum())
        faces = unpinch(np.concatenate([faces[~ragged], added]), counts)
        faces, pieces, holes = find_holes(points, faces, counts, settled=True)
        holes = _above(ground, points, holes)
        if not holes:
            return points, faces
        if walls and not ragged.any() and not len(added):
            break
    # A mesh that crosses itself anyway is better off with a few more crossings than without its triangles.
    if len(crossing_pairs(points, given, given)):
        stitcher = Stitcher(points, faces, pieces, holes, None, ground)
        added, faulty = stitcher.force()
        if _area(stitcher.points, faulty) < MOST_CROSSING * area:
            counts["crossing_faces"] = len(faulty)
            return stitcher.points, np.concatenate([faces, added])
    raise _UnstitchableError(f"every patch crosses the mesh in {len(holes):,} of its holes")


def _above(ground: Ground | None, points: np.ndarray, holes: list[Hole]) -> list[Hole]:
    """The holes that the cut at the ground will not close."""
    return [hole for hole in holes if ground is None or ground.heights(points[np.concatenate(hole.rims)]).max() > 0]


def _area(points: np.ndarray, faces: np.ndarray) -> float:
    return float(lengths(face_normals(points, faces)).sum() / 2)


def with_generated(measured: PointCloud, positions: np.ndarray, faces: np.ndarray) -> PointCloud:
    """The mesh of (F, 3) faces on (N, 3) positions, which start with the measured vertices.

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
