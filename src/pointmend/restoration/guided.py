"""Guided restoration by a displacer: the scan's own points or vertices move, and only those near the guide."""

from dataclasses import replace

import numpy as np

from pointmend.cloud import Mesh, Origin, PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.axes import principal_axes
from pointmend.geometry.surface import has_faces, unit, used_vertices
from pointmend.io.conversion import converted
from pointmend.io.units import unit_of
from pointmend.meshing.box import oriented_box
from pointmend.meshing.measures import lengths, volume
from pointmend.meshing.topology import first_equal, is_watertight
from pointmend.model.interface import Model
from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.carry import thinned
from pointmend.restoration.forming import Forming
from pointmend.restoration.generate import MOST_NEW, NewPoints
from pointmend.restoration.merge import merge, with_marks
from pointmend.restoration.options import Options
from pointmend.restoration.painting import with_look
from pointmend.restoration.report import Report
from pointmend.restoration.scan import FARTHEST, Scan, as_cloud, chunks, spatial_hash

NEIGHBORS = 10
ACROSS_HOLES = 0.5  # the confidence of points there


def formed(model: Model, source: PointCloud, options: Options, report: Report) -> PointCloud:
    """The source with the guide's features: a mesh with its own triangles, or points with more where needed."""
    guide, scan = as_cloud(options.guide), Scan.of(source)
    if options.units is None and unit_of(guide) and unit_of(source):
        guide = converted(guide, unit_of(source))
    forming = Forming.of(model, scan, guide)
    if options.mesh and has_faces(source):
        result, kept = _mesh(source, forming, report), 0
    else:
        if options.keep_measured and has_faces(source):
            scan = replace(scan, cloud=source[:])
        result = with_look(source, _points(scan, forming, options, report))
        kept = len(scan.cloud) if options.keep_measured else 0
    result, moves = _moved(result, forming, kept)
    if not moves.any():
        report.warn("nothing moved: the guide lies on the scan's surface, or beside it")
    _measure(result, moves, forming, report)
    return result


def _mesh(source: Mesh, forming: Forming, report: Report) -> PointCloud:
    mesh = forming.refined(source)
    mesh = replace(
        mesh, attributes=with_marks(mesh.attributes, np.zeros(len(mesh), bool)), metadata=dict(mesh.metadata)
    )
    if len(mesh) == len(source):
        return mesh
    report.added = len(mesh) - len(source)
    return with_look(source, mesh)


def _points(scan: Scan, forming: Forming, options: Options, report: Report) -> PointCloud:
    """The scan and new points on it, all before their moves: across holes, and where flanks will stretch it."""
    rng, surface, stays = np.random.default_rng(0), forming.surface, np.ones(len(scan.cloud), bool)
    nearest = nearest_neighbors(surface, surface, NEIGHBORS)[0]
    normals, moves = principal_axes(surface, nearest)[1][:, 2], forming.surface_moves
    rows, wanted = np.flatnonzero(moves.any(axis=1)), np.zeros(len(surface))
    stretch = lengths(forming.turned(surface[rows], moves[rows], normals[rows]))
    wanted[rows] = forming.density * (stretch if options.keep_measured else (stretch - 1).clip(min=0))
    patches = forming.patches if options.min_confidence <= ACROSS_HOLES else forming.patches[:0]

    count = min(round(wanted.sum()), MOST_NEW)
    if (total := options.points) is not None:
        if options.keep_measured and total < len(stays):
            raise PointmendError(f"cannot keep all {len(stays):,} measured points in a result of {total:,}")
        fixed, matched = len(stays) if options.keep_measured else 0, len(stays) + len(patches) + count
        if total < matched:
            share = (total - fixed) / (matched - fixed)
            patches, count = patches[: int(share * len(patches))], int(share * count)
            stays = _least_crowded(scan, min(total - len(patches) - count, len(stays)))
        else:
            wanted += (total - matched + 1) / len(wanted)
        count = total - int(stays.sum()) - len(patches)

    rows = np.searchsorted(np.cumsum(wanted), (np.arange(count) + 0.5) * (wanted.sum() / max(count, 1)))
    corners = np.take_along_axis(nearest[rows], rng.integers(1, NEIGHBORS, (count, 2)), axis=1)
    between = np.einsum("nk,nki->ni", rng.dirichlet(np.ones(3), count), surface[np.column_stack([rows, corners])])
    new = np.concatenate([between, patches])
    confidence = np.repeat([1.0, ACROSS_HOLES], [count, len(patches)])
    measured = scan.cloud[slice(None) if stays.all() else np.flatnonzero(stays)]
    report.read, report.non_finite, report.added = len(scan.cloud) + scan.non_finite, scan.non_finite, len(new)
    report.measure_reach(new, scan.support, scan.frame.scale)
    added = NewPoints(new, _normals(new, scan, surface, normals), confidence)
    return merge(measured, np.zeros(len(measured), bool), added, scan.frame)


def _least_crowded(scan: Scan, count: int) -> np.ndarray:
    """(N,) marks on `count` of the scan's points. Of two that lie close, one goes first, so thinning opens no gaps."""
    stays = thinned(scan, np.ones(len(scan.cloud), bool), min(2 * count, len(scan.cloud)))
    points = scan.frame.enter(scan.cloud.positions[rows := np.flatnonzero(stays)]).clip(-1e6, 1e6)
    keys, room = spatial_hash(64 * points), []
    for own in chunks(np.arange(len(rows))):
        nearest, gaps = nearest_neighbors(points[own], points, 6)
        room.append(np.where(keys[nearest] < keys[own, None], gaps, gaps[:, -1:]).min(axis=1))
    stays[rows[np.argsort(np.concatenate([keys[:0], *room]))[: len(rows) - count]]] = False
    return stays


def _normals(points: np.ndarray, scan: Scan, surface: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(N, 3): the surface's normals at the points, on the side that the scan's own face."""
    given = scan.cloud.attributes.get("normal")
    if given is None or given.shape[1:] != (3,) or not len(points):
        return np.zeros_like(points)
    normals = normals[nearest_neighbors(points, surface, 1)[0][:, 0]]
    rows = np.arange(0, len(given), len(given) // len(surface) + 1)
    rows = rows[nearest_neighbors(points, scan.frame.enter(scan.cloud.positions[rows]).clip(-1e6, 1e6), 1)[0][:, 0]]
    return np.where(np.einsum("ni,ni->n", normals, given[rows])[:, None] < 0, -normals, normals)


def _moved(cloud: PointCloud, forming: Forming, kept: int) -> tuple[PointCloud, np.ndarray]:
    """The cloud or mesh after all but its first `kept` rows have moved; and the (N,) lengths of the moves."""
    frame, positions, attributes = forming.scan.frame, cloud.positions.copy(), dict(cloud.attributes)
    normals, distances = attributes.get("normal"), np.zeros(len(cloud))
    if turns := normals is not None and normals.shape == positions.shape:
        attributes["normal"] = attributes["normal"].astype(np.result_type(attributes["normal"], np.float32))
    for rows in chunks(np.arange(kept, len(cloud))):
        moves = forming.moves(points := frame.enter(positions[rows]).clip(-2 * FARTHEST, 2 * FARTHEST))
        rows, points, moves = (values[moves.any(axis=1)] for values in (rows, points, moves))
        positions[rows] += frame.scale * moves
        distances[rows] = frame.scale * lengths(moves)
        if turns:
            before = np.nan_to_num(attributes["normal"][rows].astype(np.float64))
            attributes["normal"][rows] = unit(forming.turned(points, moves, before))
    if has_faces(cloud):  # the network's rounding differs from row to row, and would open a seam
        first = first_equal(cloud.positions)
        positions, distances = positions[first], distances[first]
    origin = attributes["origin"]
    attributes["origin"] = np.maximum(origin, Origin.CORRECTED * (distances > 0)).astype(origin.dtype)
    return replace(cloud, positions=positions, attributes=attributes), distances


def _measure(result: PointCloud, moves: np.ndarray, forming: Forming, report: Report) -> None:
    """Only a closed mesh has a volume."""
    own, added = np.split(moves, [len(result) - report.added])
    if has_faces(result) and len(added):  # they began on the mesh's own surface
        own, report.mean_reach, report.largest_reach = moves, float(added.mean()), float(added.max())
    if len(own := own[own > 0]):
        report.corrected, report.mean_move, report.largest_move = len(own), float(own.mean()), float(own.max())
    if has_faces(result):
        report.faces, report.box = len(result.faces), oriented_box(used_vertices(result.positions, result.faces))
        if is_watertight(first_equal(result.positions)[result.faces]):
            report.volume = abs(volume(result.positions - forming.scan.frame.centre, result.faces))
    else:
        report.box = oriented_box(forming.scan.frame.leave(forming.surface + forming.surface_moves))
        report.invented = float(np.sum(result.attributes["confidence"][len(result) - report.added :] < 1) / len(result))
    report.volume_range = [report.volume] * 2
