"""Booleans on restored objects: standing them on the ground behind what hides them, and keeping them apart."""

from itertools import combinations

import numpy as np
from manifold3d import Manifold, Mesh64

from pointmend.cloud import Origin, PointCloud
from pointmend.geometry.planes import heights
from pointmend.geometry.raycast import look_along
from pointmend.geometry.space import SeenSpace
from pointmend.geometry.surface import face_normals
from pointmend.meshing.box import oriented_box
from pointmend.meshing.measures import lengths, vertex_normals, volume
from pointmend.ops.arrays import nearest_neighbors
from pointmend.scene.pieces import gaps_to

CRUMB_VOLUME = 0.02  # of the volume: a smaller piece that a cut leaves is dropped
VERTEX_GAP = 5e-6  # of the size: the least distance between vertices
NOTABLE = 0.1  # of the volume: a larger loss gets a warning
HOVERS = (0.05, 2.0)  # of an object's height: the gaps above its ground that are closed


def stood(mesh: PointCloud, scan: np.ndarray, ground: np.ndarray, sensor: np.ndarray, others: np.ndarray) -> PointCloud:
    """A mesh that ends in mid-air, with its lowest measured cross-section extruded down to the ground.

    That is only done where the (M, 3) other returns hide the space under it. `scan` is (n, 3).
    """
    above = heights(mesh.positions, ground)
    gap, height = above.min(), np.ptp(above)
    if not HOVERS[0] * height < gap < HOVERS[1] * height:
        return mesh
    level = max(gap, float(np.quantile(heights(scan, ground), 0.01))) + 0.1 * height
    across, centre = look_along(ground[:3])[0], mesh.positions.mean(axis=0)
    axes, foot = (
        np.stack([across, np.cross(ground[:3], across), ground[:3]]),
        centre - heights(centre, ground) * ground[:3],
    )
    solid = _solid(mesh)
    section = solid.transform(np.column_stack([axes, -axes @ foot])).slice(level)
    if section.is_empty():
        return mesh
    # A little narrower than the mesh, so that their walls cross and do not coincide.
    prism = section.offset(-0.005 * height).simplify(0.002 * height).extrude(level)
    prism = prism.transform(np.column_stack([axes.T, foot]))
    corners = np.array(prism.refine_to_length(0.05 * height).to_mesh64().vert_properties)
    corners = corners[heights(corners, ground) < gap]
    if not len(corners):
        return mesh
    clearance, margin = SeenSpace.of(sensor, scan, others).clearance(corners), 0.05 * height
    if np.mean(clearance > margin) > 0.03 or np.mean(np.isfinite(clearance) & (clearance < -margin)) < 0.5:
        return mesh
    return _as_cut(mesh, solid + prism)


def keep_apart(meshes: list[PointCloud], scans: list[np.ndarray]) -> list[PointCloud]:
    """The closed meshes without overlaps. Shared space goes to the object whose (n, 3) measured points are nearer."""
    bounds = [(mesh.positions.min(axis=0), mesh.positions.max(axis=0)) for mesh in meshes]
    solids: dict[int, Manifold] = {}
    cut: set[int] = set()
    for pair in combinations(range(len(meshes)), 2):
        if any((bounds[one][0] >= bounds[other][1]).any() for one, other in (pair, pair[::-1])):
            continue
        solids |= {number: _solid(meshes[number]) for number in pair if number not in solids}
        shared = solids[pair[0]] ^ solids[pair[1]]
        if shared.volume() <= 0:
            continue
        corners = np.array(shared.to_mesh64().vert_properties)
        keeper, loser = sorted(pair, key=lambda number: gaps_to(corners, scans[number]).mean())
        if shared.volume() > 0.9 * solids[loser].volume():  # what lies in a container is not given up to it
            keeper, loser = loser, keeper
        if shared.volume() > 0.9 * solids[loser].volume():
            report = meshes[loser].metadata["report"]
            report["warnings"] += (f"it fills the same space as object {meshes[keeper].metadata['id']}",)
            continue
        solids[loser] -= solids[keeper]
        cut.add(loser)
    return [_as_cut(mesh, solids[number]) if number in cut else mesh for number, mesh in enumerate(meshes)]


def _solid(mesh: PointCloud) -> Manifold:
    return Manifold(Mesh64(np.ascontiguousarray(mesh.positions), np.ascontiguousarray(mesh.faces, np.uint64)))


def _unpinched(points: np.ndarray) -> np.ndarray:
    """The vertices, with those that a cut left almost in one place moved apart, lest readers join them."""
    step, rng = VERTEX_GAP * np.ptp(points, axis=0).max(), np.random.default_rng(0)
    for _ in range(10):
        close = nearest_neighbors(points, points, 2)[1][:, 1] < step
        if not close.any():
            break
        points[close] += rng.uniform(-2 * step, 2 * step, (close.sum(), 3))
    return points


def _as_cut(mesh: PointCloud, solid: Manifold) -> PointCloud:
    """The solid with the mesh's attributes, and with its report brought up to date."""
    parts = [part.to_mesh64() for part in solid.decompose() if abs(part.volume()) > CRUMB_VOLUME * solid.volume()]
    parts = parts or [solid.to_mesh64()]
    starts = np.cumsum([0, *(len(part.vert_properties) for part in parts[:-1])])
    points = np.concatenate([part.vert_properties for part in parts])
    faces = np.concatenate([part.tri_verts.astype(np.int64) + at for part, at in zip(parts, starts, strict=True)])
    points = _unpinched(points)
    nearest, gaps = nearest_neighbors(points, mesh.positions, 1)
    result = mesh[nearest[:, 0]]
    result.positions, result.faces = points, faces
    result.attributes["origin"][gaps[:, 0] > 0] = Origin.GENERATED
    if "confidence" in result.attributes:  # which fades with the distance from the predicted surface
        result.attributes["confidence"] *= np.exp(-gaps[:, 0] / (0.05 * np.ptp(points, axis=0).max()))
    if "normal" in result.attributes:
        result.attributes["normal"] = vertex_normals(points, faces).astype(result.attributes["normal"].dtype)
    report, left = mesh.metadata["report"], volume(points, faces)
    if (lost := 1 - left / report["volume"]) > NOTABLE:
        report["warnings"] += (f"{lost:.0%} of its predicted volume lay in its neighbours, and was cut away",)
    up = None if report["ground"] is None else report["ground"][:3]
    areas, invented = lengths(face_normals(points, faces)), result.attributes["origin"] == Origin.GENERATED
    report["invented"] = float(areas @ invented[faces].mean(axis=1) / areas.sum())
    report |= {"volume": left, "box": oriented_box(points, up), "faces": len(faces), "written": len(points)}
    return result
