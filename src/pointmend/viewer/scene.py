"""Clouds made ready to draw: thinned, upright and in one unit ball, with a splat for each point."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from pointmend.cloud import Origin, PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.surface import as_points, has_faces
from pointmend.viewer.pose import guess_azimuth, guess_elevation, guess_up, upright

MAX_POINTS = 300_000
MAX_PANELS = 16
MESH_POINTS = 100_000
NEIGHBOURS = 12
MAX_SPLAT = 0.03  # of the scene's radius
SAMPLED_SPLAT_GROWTH = 1.4  # closes the gaps that our own random sampling leaves


@dataclass
class Panel:
    """One cloud as it is drawn."""

    title: str
    caption: str
    cloud: PointCloud  # the points drawn, in their file's coordinates
    positions: np.ndarray  # the same points in the scene's
    framed: np.ndarray  # mask of those that the view must hold: all but far strays
    normals: np.ndarray
    radii: np.ndarray


@dataclass
class Scene:
    """Panels that share one scale, with +z up."""

    panels: list[Panel]
    up: np.ndarray  # unit vector in the files' coordinates
    azimuth: float = 0.0
    elevation: float = 0.0

    @property
    def columns(self) -> int:
        """Up to four panels stand in a row; more fill even rows."""
        rows = -(-len(self.panels) // 4)
        return -(-len(self.panels) // rows)

    def bounds(self, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Along a camera's axes, the middle and the extent of a box that holds every cloud with a margin."""
        seen = np.concatenate([panel.positions[panel.framed] for panel in self.panels]) @ axes.T
        low, high = (seen.min(axis=0), seen.max(axis=0)) if len(seen) else np.zeros((2, 3))
        return (low + high) / 2, np.maximum(1.08 * (high - low) + 2 * MAX_SPLAT, 0.5)


def check_panel_count(count: int) -> None:
    if not 1 <= count <= MAX_PANELS:
        raise PointmendError(f"a view holds 1 to {MAX_PANELS} clouds, not {count}")


def build_scene(
    clouds: Sequence[tuple[str, PointCloud]], up: str | None, max_points: int = MAX_POINTS, triangles: bool = False
) -> Scene:
    """Place titled clouds in one frame. Clouds that lie far apart keep the common scale but are centred one by one."""
    check_panel_count(len(clouds))
    shown, captions = zip(*(_thin(cloud, max_points, triangles) for _, cloud in clouds), strict=True)
    framed = [_without_strays(cloud.positions) for cloud in shown]
    cores = [cloud.positions[mask] for cloud, mask in zip(shown, framed, strict=True)]
    center, radius = _ball(np.concatenate(cores))
    centers, radii = zip(*map(_ball, cores), strict=True)
    apart = 0 < 4 * max(radii) < radius
    if apart:
        center, radius = centers[0], max(radii)
    radius = radius or 1.0
    rotation = upright(guess_up(cores[0] if apart else np.concatenate(cores)) if up is None else up)

    panels = []
    for (title, source), caption, cloud, mask, own_center in zip(clouds, captions, shown, framed, centers, strict=True):
        positions = np.clip((cloud.positions - (own_center if apart else center)) / radius, -1e6, 1e6) @ rotation.T
        caption += ", centred on its own" if apart else ""
        normals, splats = (positions[:0], np.zeros(0)) if has_faces(cloud) else _splats(positions, cloud)
        splats *= SAMPLED_SPLAT_GROWTH if has_faces(source) or len(cloud) == max_points else 1
        panels.append(Panel(title, caption, cloud, positions, mask, normals, splats))
    filled = [panel.positions[panel.framed] for panel in panels if len(panel.cloud)]
    if not filled:
        return Scene(panels, rotation[2])
    origin = rotation @ -center / radius
    return Scene(panels, rotation[2], guess_azimuth(filled, origin), guess_elevation(np.concatenate(filled)))


def _thin(cloud: PointCloud, max_points: int, triangles: bool) -> tuple[PointCloud, str]:
    """At most `max_points` finite points, and a caption that says what they stand for."""
    if triangles and cloud.faces is not None and len(cloud.faces) and np.isfinite(cloud.positions).all():
        return cloud, f"mesh, {len(cloud.faces):,} triangles"
    points = as_points(cloud, min(MESH_POINTS, max_points), np.random.default_rng(0))
    rows = np.flatnonzero(np.isfinite(points.positions).all(axis=1))
    caption = f"{len(rows):,} point{'' if len(rows) == 1 else 's'}"
    if len(rows) > max_points:
        rows = np.sort(np.random.default_rng(0).choice(rows, max_points, replace=False))
        caption += f", {max_points:,} shown"
    if points is not cloud and cloud.faces is not None:
        caption = f"mesh, {len(cloud.faces):,} triangles"
    return points[rows], caption


def _without_strays(positions: np.ndarray) -> np.ndarray:
    if not len(positions):
        return np.zeros(0, bool)
    reach = np.abs(positions - np.median(positions, axis=0)).max(axis=1)
    return reach <= 3 * np.quantile(reach, 0.98, method="lower")


def _ball(positions: np.ndarray) -> tuple[np.ndarray, float]:
    if not len(positions):
        return np.zeros(3), 0.0
    center = (positions.min(axis=0) + positions.max(axis=0)) / 2
    return center, float(np.linalg.norm(positions - center, axis=1).max())


def _splats(positions: np.ndarray, cloud: PointCloud) -> tuple[np.ndarray, np.ndarray]:
    """Unoriented normals, and radii at which neighbouring splats just about close the surface."""
    distinct, row = merge_duplicates(positions)
    if len(distinct) < NEIGHBOURS:
        return np.tile([0.0, 0.0, 1.0], (len(positions), 1)), np.full(len(positions), MAX_SPLAT)
    distances, neighbours = KDTree(distinct, balanced_tree=False).query(distinct, NEIGHBOURS)
    patches = distinct.astype(np.float32)[neighbours]
    patches -= patches.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches)[1][row, :, 0]
    radii = 0.68 * distances[:, -1][neighbours].mean(axis=1)[row]

    # An outlier must not swell into a balloon, but new surface may be far sparser than the scan beside it.
    origin = cloud.attributes.get("origin", np.zeros(0))
    generated = origin == Origin.GENERATED if origin.shape == radii.shape else np.zeros(len(radii), bool)
    for group in (generated, ~generated):
        if group.any():
            radii[group] = np.minimum(radii[group], 1.5 * np.quantile(radii[group], 0.8))
    return normals, radii / (1 + radii / MAX_SPLAT)  # a sparse cloud stays a cloud of dots


def merge_duplicates(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distinct positions, and the row of each input among them. Copies would shrink splats and stall the tree."""
    anchor = np.median(positions[:: 1 + len(positions) // 100], axis=0) if len(positions) else 0
    _, first, row = np.unique((positions - anchor) @ np.sqrt([2, 3, 5]), return_index=True, return_inverse=True)
    return positions[first], row
