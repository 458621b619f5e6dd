"""What a restoration did, in numbers that a user can check."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from pointmend.cloud import Origin, PointCloud
from pointmend.geometry.surface import used_vertices
from pointmend.meshing.box import oriented_box
from pointmend.meshing.measures import areas_and_volume, face_means
from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.clutter import SCENE_ADVICE, scene_warning
from pointmend.restoration.infer import Inference

FAR = 0.12  # in working coordinates
REACH_SAMPLES = 4096
MANY_DROPPED = 0.35  # of the points, or of the surface that they lie on


@dataclass
class Report:
    """Counts of points or vertices, and measures in the scan's own units. docs/restoring.md explains each."""

    read: int
    non_finite: int = 0
    dropped: int = 0
    corrected: int = 0
    added: int = 0
    written: int = 0
    size: float = 0.0
    mean_move: float = 0.0
    largest_move: float = 0.0
    mean_reach: float = 0.0
    largest_reach: float = 0.0
    unexplained: float = 0.0
    volume: float = 0.0
    volume_range: list[float] = field(default_factory=list)
    box: dict[str, list] = field(default_factory=dict)
    invented: float = 0.0
    faces: int = 0
    sensor: list[float] | None = None
    ground: list[float] | None = None
    repairs: dict[str, int] = field(default_factory=dict)
    units: str | None = None
    warnings: tuple[str, ...] = ()

    def measure_solid(self, vertices: np.ndarray, faces: np.ndarray, invented: np.ndarray) -> None:
        """Take the figures of a closed mesh, of which `invented` (V,) marks the vertices that were not measured."""
        areas, self.volume = areas_and_volume(vertices, faces)
        self.box = oriented_box(used_vertices(vertices, faces), None if self.ground is None else self.ground[:3])
        self.invented = float(areas @ face_means(invented, faces) / areas.sum())

    def measure_reach(self, new: np.ndarray, measured: np.ndarray, scale: float = 1.0) -> None:
        """How far the (M, 3) new points lie from the (N, 3) measured ones, both in units of `scale`."""
        if len(new):
            reach = nearest_neighbors(new[:: len(new) // REACH_SAMPLES + 1], measured, 1)[1]
            self.mean_reach, self.largest_reach = scale * float(reach.mean()), scale * float(reach.max())

    def measure_corrections(self, inference: Inference, stays: np.ndarray, moves: np.ndarray) -> None:
        """`stays` (N,) marks the points that were not dropped, and `moves` are lengths in working coordinates."""
        scan, support, moves = inference.scan, inference.support, moves[moves > 0] * inference.scan.frame.scale
        self.dropped, self.corrected = len(stays) - int(stays.sum()), len(moves)
        if len(moves):
            self.mean_move, self.largest_move = float(moves.mean()), float(moves.max())
        gaps = nearest_neighbors(support.corrected[support.kept][::4], inference.guess.points, 1)[1]
        self.unexplained = float(np.mean(gaps > FAR))

        origin, in_scene = scan.frame.enter(np.zeros(3)), inference.hints.in_scene
        advice = "it may be several objects" if in_scene else SCENE_ADVICE
        if warning := scene_warning(support.corrected[~support.stray], self.unexplained, origin, advice):
            self.warn(warning)
        kept, gone = scan.areas @ stays[scan.probes], scan.areas @ (scan.on_surface & ~stays[scan.probes])
        lost = float(gone / max(kept + gone, 1e-30))
        share, what = max((self.dropped / len(stays), "points were"), (lost, "scan's surface was"))
        if share > MANY_DROPPED:
            advice = "" if in_scene else "; --keep-measured keeps it all"
            self.warn(f"{share:.0%} of the {what} dropped as not part of the object{advice}")

    def warn(self, text: str) -> None:
        self.warnings += (text,)

    def finished(self, result: PointCloud) -> dict[str, Any]:
        """The report on a result, as plain data."""
        positions = used_vertices(result.positions, result.faces)
        self.written, self.size = len(result), float(np.linalg.norm([np.ptp(column) for column in positions.T]))
        return asdict(self)


def remeasured(earlier: dict[str, Any], result: PointCloud) -> dict[str, Any]:
    """The report on what was made from the solid of an `earlier` one: a part of it, or points on it."""
    report = Report(**earlier)
    before = report.volume
    report.faces = 0 if result.faces is None else len(result.faces)
    if result.faces is not None:
        report.measure_solid(result.positions, result.faces, result.attributes["origin"] == Origin.GENERATED)
        report.volume_range = [value * report.volume / before for value in report.volume_range]
    return report.finished(result)
