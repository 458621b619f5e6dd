"""From the solved field to a closed surface that does not cross itself."""

from dataclasses import dataclass

import numpy as np

from pointmend.errors import PointmendError
from pointmend.meshing.crossing import moved_safely
from pointmend.meshing.extract import extract
from pointmend.meshing.measures import cone_volumes
from pointmend.meshing.thin import THINNEST, unswelling
from pointmend.meshing.topology import components, edges_once, renumber, used
from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.evidence import Evidence
from pointmend.restoration.solve import Solved, solve

MEASURED = 1.6  # surface within this many spacings of a surfel counts as measured
FEWEST_SURFELS = 8  # on a separate piece. Fewer are outliers
LEAST_GUESSED = 0.15  # of the whole's vertices: a smaller piece of which nothing was measured is dropped


@dataclass(frozen=True)
class Surface:
    """A closed mesh in working coordinates."""

    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3)
    invented: np.ndarray  # (V,) bool: no measured point is near
    confidence: np.ndarray  # (V,): the chance that the true surface is within 5% of the object's radius
    cell: float  # of the lattice that it was extracted from


def surface_of(evidence: Evidence) -> Surface:
    solved = solve(evidence)
    lattice, surfels = solved.lattice, solved.surfels
    vertices, faces = extract(lattice, solved.distances)
    if not len(faces):
        raise PointmendError("nothing of the object is left above the ground and inside the box")
    nearest, gaps = (column[:, 0] for column in nearest_neighbors(vertices, surfels.points, 1))
    measured = gaps < np.hypot(MEASURED * surfels.spacing[nearest], lattice.cell)
    faces = faces.compress(_sound_pieces(vertices, faces, solved, np.where(measured, nearest, -1), evidence.walled), 0)
    kept = used(faces, len(vertices))
    vertices, faces, measured = vertices.compress(kept, 0), renumber(faces, kept), measured[kept]

    # No wall is thinner than the scan's errors.
    moves = unswelling(lattice, solved.distances, vertices, faces, lattice.at(solved.lift, vertices) - solved.error)
    if (ground := evidence.hints.ground) is not None:
        # These slide along their edges of the lattice, up to its layer in the ground.
        heights = vertices @ ground[:3] + ground[3]
        vertices, base = vertices - np.outer(heights.clip(max=0), ground[:3]), heights < 1e-4 * lattice.cell
        sinking = np.minimum(moves @ ground[:3] + np.maximum(heights - THINNEST * lattice.cell, 0), 0)
        moves -= np.outer(np.where(base, moves @ ground[:3], sinking), ground[:3])
    vertices = moved_safely(vertices, faces, moves)
    confidence = np.where(measured, 1, evidence.field.confidence_at(vertices))
    return Surface(vertices, faces, ~measured, confidence, lattice.cell)


def _sound_pieces(
    vertices: np.ndarray, faces: np.ndarray, solved: Solved, nearest: np.ndarray, walled: bool
) -> np.ndarray:
    """(F,) the faces of the pieces that stay. `nearest` is each vertex's surfel, or -1 if it was not measured.

    A hollow needs a wall that was measured with solid behind it, unless the scan is known to be `walled`. So a single
    closed layer is the skin of a solid.
    """
    labels = components(len(vertices), *edges_once(faces).T)
    sizes, volumes = np.bincount(labels), np.bincount(labels[faces[:, 0]], cone_volumes(vertices, faces))
    owners = np.full(len(solved.sides) + 1, len(sizes))
    owners[nearest] = labels
    surfels = np.bincount(owners[:-1], minlength=len(sizes) + 1)[:-1]
    solid = (surfels >= FEWEST_SURFELS) | (sizes >= LEAST_GUESSED * len(vertices))
    backed = np.bincount(labels, np.append((solved.sides != 0) | walled, False)[nearest]) > 0.5 * sizes
    stays = np.where(volumes > 0, solid, backed & (surfels >= 4 * FEWEST_SURFELS))
    stays[volumes.argmax()] = True
    return stays[labels[faces[:, 0]]]
