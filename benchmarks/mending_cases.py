"""Closed meshes, and the damage that the mending benchmark does to them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import manifold3d
import numpy as np

from pointmend import PointCloud, read
from pointmend.geometry.surface import sample_surface
from pointmend.meshing.solid import is_closed
from pointmend.meshing.topology import renumber, used

SHARED = Path(__file__).resolve().parents[2] / "shared"  # beside the checkout: meshes too large for the repository


@dataclass
class Case:
    name: str
    whole: PointCloud
    damaged: PointCloud
    removed: PointCloud
    ground: np.ndarray | None = None


def size_of(mesh: PointCloud) -> float:
    """The diagonal of the bounding box."""
    return float(np.linalg.norm(np.ptp(mesh.positions, axis=0)))


def as_manifold(mesh: PointCloud) -> manifold3d.Manifold:
    return manifold3d.Manifold(manifold3d.Mesh64(np.array(mesh.positions), np.array(mesh.faces, np.uint64)))


def as_mesh(solid: manifold3d.Manifold) -> PointCloud:
    """In the precision of a file."""
    mesh = solid.to_mesh64()
    return PointCloud(mesh.vert_properties[:, :3].astype(np.float32), faces=mesh.tri_verts.astype(np.int64))


def closed_meshes(pattern: str) -> Iterator[tuple[str, PointCloud]]:
    """The closed meshes below `SHARED`. Long edges are divided, so that a hole has the size that it is meant to."""
    for path in sorted(SHARED.glob(pattern)):
        mesh = read(path)
        if is_closed(mesh.positions, mesh.faces):
            fine = len(mesh.faces) > 10_000
            yield path.stem, mesh if fine else as_mesh(as_manifold(mesh).refine_to_length(size_of(mesh) / 40))


def _without(name: str, mesh: PointCloud, lost: np.ndarray, ground: np.ndarray | None = None) -> Case:
    kept = used(mesh.faces[~lost], len(mesh))
    damaged = PointCloud(mesh.positions[kept], faces=renumber(mesh.faces[~lost], kept))
    return Case(name, mesh, damaged, PointCloud(mesh.positions, faces=mesh.faces[lost]), ground)


def with_holes(name: str, mesh: PointCloud, rng: np.random.Generator) -> Case:
    """Without the faces in one to four balls, of 4 to 15% of the size in radius."""
    middles = mesh.positions[mesh.faces].mean(axis=1)
    lost = np.zeros(len(middles), bool)
    for centre in sample_surface(mesh, rng.integers(1, 5), rng).positions:
        lost |= np.linalg.norm(middles - centre, axis=1) < rng.uniform(0.04, 0.15) * size_of(mesh)
    return _without(name, mesh, lost)


def without_base(name: str, mesh: PointCloud, up: np.ndarray, rng: np.random.Generator) -> Case:
    """Without the faces in the lowest 5 to 20% of the height. The ground is where the whole object stood."""
    heights = mesh.positions @ up
    lost = heights[mesh.faces].mean(axis=1) < heights.min() + rng.uniform(0.05, 0.2) * np.ptp(heights)
    return _without(name, mesh, lost, np.append(up, -heights.min()))
