"""The three kinds of result: points, a new mesh, and a mended one."""

import functools
from dataclasses import replace

import numpy as np

from pointmend.cloud import Origin, PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.surface import has_faces
from pointmend.io.conversion import converted
from pointmend.io.geographic import check_lengths
from pointmend.io.units import factor, labelled, unit_of
from pointmend.meshing.ground import find_ground
from pointmend.meshing.measures import vertex_normals
from pointmend.meshing.simplify import simplify
from pointmend.model.interface import Model
from pointmend.model.loading import DEFAULT_MODEL, shipped
from pointmend.restoration.carry import carry, thinned
from pointmend.restoration.certainty import Doubts
from pointmend.restoration.evidence import Evidence
from pointmend.restoration.generate import MOST_NEW, NewPoints, sample, wanted_points
from pointmend.restoration.guided import formed
from pointmend.restoration.hints import sensor_used
from pointmend.restoration.infer import Inference, infer
from pointmend.restoration.mending import mended
from pointmend.restoration.merge import merge
from pointmend.restoration.options import Options
from pointmend.restoration.painting import with_look
from pointmend.restoration.report import Report
from pointmend.restoration.scan import (
    FEWEST_IN_BOX,
    FEWEST_POINTS,
    MESH_POINTS,
    Scan,
    as_cloud,
    chunks,
    rounded,
    spatial_hash,
)
from pointmend.restoration.straighten import straightened
from pointmend.restoration.surface import Surface, surface_of

MOST_MESHED = 1_500_000  # points


def restored(model: Model, given: PointCloud | np.ndarray, options: Options) -> PointCloud:
    """The result that the options ask for, with its report."""
    options.check_guide(model)
    source = labelled(as_cloud(given), options.units, options.to_units)
    check_lengths(source)
    is_mesh = has_faces(source) and bool(np.isfinite(source.positions).all())
    if model.capabilities.displaces:
        return _guided(model, source if is_mesh else source[:], options)
    if options.sensor is None and "sensor" in source.metadata:
        options = replace(options, sensor=np.asarray(source.metadata["sensor"], float), sensor_from_file=True)
    fewest, bends = FEWEST_POINTS if options.box is None else FEWEST_IN_BOX, None
    if options.straighten:
        source, bends = straightened(model, source, Scan.of(source, fewest))
    if is_mesh and isinstance(options.ground, str):
        options = replace(options, ground=find_ground(source))
    if options.keep_measured and options.mesh and not is_mesh:
        raise PointmendError(
            "a mesh made from points has vertices of its own; ask for points to keep the measured ones"
        )

    @functools.cache
    def inference() -> Inference:
        return infer(model, Scan.of(source, fewest), options)

    report = Report(
        read=len(source),
        sensor=None if options.sensor is None else options.sensor.tolist(),
        ground=options.ground.tolist() if isinstance(options.ground, np.ndarray) else None,
    )
    result, doubts = None, None
    if options.mesh and is_mesh and options.guide is None:
        result = mended(source, inference, options, report)
    if result is None:
        result, doubts = _from_field(source if is_mesh else None, inference(), options, report)
        report.sensor = sensor_used(inference().scan.frame, inference().hints, options)
        result.metadata.pop("sensor", None)
    if bends is not None:
        _count_bends(bends, result, report)
    if options.faces is not None:
        result = simplify(result, options.faces)
    result = with_look(source, result)
    if result.faces is not None:
        invented = result.attributes["origin"] == Origin.GENERATED
        report.added, report.faces = int(invented.sum()), len(result.faces)
        report.measure_solid(result.positions, result.faces, invented)
        doubts = doubts or Doubts.of_mended(result, invented)
    assert doubts is not None
    report.volume_range = (report.volume * doubts.spread(model.card.tuning)).tolist()
    return _finished(result, source, options, report)


def _guided(model: Model, source: PointCloud, options: Options) -> PointCloud:
    """The result of a displacer. If points are to become a mesh, the default model closes them once they are formed."""
    if options.mesh and not has_faces(source):
        points = _guided(
            model, source, Options(guide=options.guide, units=options.units, straighten=options.straighten)
        )
        result = restored(shipped(DEFAULT_MODEL), points, replace(options, guide=None, straighten=False))
        first, report = points.metadata["report"], result.metadata["report"]
        scale = factor(first["units"], report["units"]) if first["units"] else 1.0
        report |= {name: first[name] for name in ("read", "non_finite")}
        report |= {name: max(report[name], scale * first[name]) for name in ("mean_move", "largest_move")}
        report["corrected"] = min(max(report["corrected"], first["corrected"]), first["read"])
        report["warnings"] += first["warnings"]
        return result
    options.check_forming()
    report, bends = Report(read=len(source)), None
    if options.straighten:
        source, bends = straightened(model, source, Scan.of(source))
    result = formed(model, source, options, report)
    if bends is not None:
        _count_bends(bends, result, report)
    return _finished(result, source, options, report)


def _count_bends(bends: np.ndarray, result: PointCloud, report: Report) -> None:
    """Add the (N,) lengths of straightening's moves to the result's marks and to the report."""
    origin = result.attributes["origin"]
    result.attributes["origin"] = np.where(origin == Origin.MEASURED, Origin.CORRECTED, origin).astype(origin.dtype)
    report.corrected = report.read - report.non_finite - report.dropped
    # The points had other moves too, in directions that are unrelated.
    report.mean_move = float(np.hypot(report.mean_move, bends.mean()))
    report.largest_move = max(report.largest_move, float(bends.max()))


def _finished(result: PointCloud, source: PointCloud, options: Options, report: Report) -> PointCloud:
    """The result with its hints and its report, in the unit that was asked for."""
    hints = {"sensor": report.sensor, "ground": report.ground}
    result.metadata.pop("non_finite", None)
    result.metadata |= {name: tuple(map(float, value)) for name, value in hints.items() if value is not None}
    report.units = unit_of(source)
    result.metadata["report"] = report.finished(result)
    return converted(labelled(result, report.units), options.to_units)


def _from_field(
    mesh: PointCloud | None, inference: Inference, options: Options, report: Report
) -> tuple[PointCloud, Doubts]:
    """Points or a new mesh. `mesh` is the input if it is one, and the scan is then a sample of it."""
    scan, hints = inference.scan, inference.hints
    if hints.ground is not None and report.ground is None:
        report.ground = scan.frame.leave_plane(hints.ground).tolist()
    stays, moves = (np.ones(len(scan.cloud), bool), None) if options.keep_measured else carry(scan, inference.support)
    report.measure_corrections(inference, stays, np.zeros(0) if moves is None else np.linalg.norm(moves[stays], axis=1))
    if mesh is not None and options.keep_measured:
        scan, stays = replace(scan, cloud=mesh[:]), np.ones(len(mesh), bool)
    report.read, report.non_finite = len(scan.cloud) + scan.non_finite, scan.non_finite
    dense = None
    # A sensor's frame is dense too, but its detail is mostly noise, and its objects are wanted quickly.
    if options.mesh and stays.sum() >= MESH_POINTS and not options.in_scene:
        # Denoising works at the support's coarse scale, and would smooth the detail away.
        dense = _shuffled(_corrected(scan, stays, moves if inference.support.shift.any() else None)[0].positions, scan)
    surface = surface_of(
        Evidence.of(inference.support, inference.field, hints, inference.walled, inference.pieces, dense)
    )
    noise, logs = inference.support.error, inference.field.volume_range
    doubts = Doubts.of(surface.vertices, surface.faces, surface.confidence, noise, surface.cell, logs)
    if options.mesh:
        measured = _corrected(scan, stays, moves)[0]
        return _new_mesh(scan, surface, measured, moves is not None, report), doubts

    if options.keep_measured and options.points is not None and options.points < len(stays):
        raise PointmendError(f"cannot keep all {len(stays):,} measured points in a result of {options.points:,}")
    wanted, share = wanted_points(surface, int(stays.sum()), options.points, options.min_confidence)
    if options.points is not None and share < 1 and not options.keep_measured:
        stays = thinned(
            scan, stays, min(round(share * stays.sum()), options.points) if wanted.any() else options.points
        )
    count = min(round(wanted.sum()), MOST_NEW) if options.points is None else options.points - int(stays.sum())
    new = sample(surface, wanted, count)
    measured, moved = _corrected(scan, stays, moves)
    report.added, report.corrected = count, int(moved.sum())
    report.measure_reach(new.points, scan.support, scan.frame.scale)
    report.measure_solid(scan.frame.leave(surface.vertices), surface.faces, surface.invented)
    return merge(measured, moved, new, scan.frame), doubts


def _shuffled(positions: np.ndarray, scan: Scan) -> np.ndarray:
    """The (N, 3) points in working coordinates, ordered by a hash of their places, so that row order has no say."""
    keys = np.concatenate([spatial_hash(64 * scan.frame.enter(part)) for part in chunks(positions)])
    return rounded(scan.frame.enter(positions[np.argsort(keys)[:MOST_MESHED]]))


def _corrected(scan: Scan, stays: np.ndarray, moves: np.ndarray | None) -> tuple[PointCloud, np.ndarray]:
    """The points that stay, after their (N, 3) moves in working coordinates; and which of them moved."""
    measured = scan.cloud[slice(None) if stays.all() else np.flatnonzero(stays)]
    if moves is None:
        return measured, np.zeros(len(measured), bool)
    moves = moves[stays]
    measured.positions = measured.positions + np.multiply(moves, scan.frame.scale, dtype=np.float64)
    return measured, moves.any(axis=1)


def _new_mesh(scan: Scan, surface: Surface, measured: PointCloud, moved: bool, report: Report) -> PointCloud:
    """The surface in the user's coordinates. Its vertices borrow their attributes from the measured points."""
    report.measure_reach(surface.vertices[surface.invented], scan.support, scan.frame.scale)
    vertices = NewPoints(surface.vertices, vertex_normals(surface.vertices, surface.faces), surface.confidence)
    result = merge(measured, None, vertices, scan.frame)
    result.attributes["origin"][~surface.invented] = Origin.CORRECTED if moved else Origin.MEASURED
    result.faces = surface.faces
    return result
