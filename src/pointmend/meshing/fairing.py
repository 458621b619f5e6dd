"""The shape of a patch: a thin plate that is clamped to the mesh around it, under tension or drawn to a field."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial.distance import cdist

from pointmend.geometry.surface import face_normals
from pointmend.meshing.measures import dots, lengths, vertex_normals
from pointmend.meshing.patch import Patch
from pointmend.meshing.topology import half_edges

Field = Callable[[np.ndarray], np.ndarray]  # (N, 3) points to (N,) signed distances, negative inside

# Lengths are in working coordinates, in which the object's size is 1.
FIELD_REACH = 0.05  # beyond this distance a field tells only the side
FIELD_ERROR = 0.01  # within this distance of the predicted surface, fairing knows better
FIELD_DETAIL = 0.02  # the plate smooths away smaller features of the field
FOLLOWING_STEPS = 12
MOST_ANCHORS = 200


def laplacian(points: np.ndarray, faces: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """The positive semi-definite cotangent Laplacian (N, N), and the area (N,) that belongs to each vertex."""
    sides = points[faces[:, [1, 2, 0]]] - points[faces]
    # A sliver counts as a little wider than it is, which bounds its weights.
    doubled = np.maximum(lengths(face_normals(points, faces)), 1e-3 * dots(sides, sides).max(axis=1) + 1e-30)
    weights = -dots(sides[:, [1, 2, 0]], sides[:, [2, 0, 1]]) / (2 * doubled[:, None])
    areas = np.bincount(faces.ravel(), doubled.repeat(3) / 6, len(points))
    return graph_laplacian(faces, weights.ravel(), len(points)), areas


def graph_laplacian(faces: np.ndarray, weights: np.ndarray, count: int) -> sparse.csr_array:
    """The (count, count) Laplacian with a weight (3F,) from each half-edge."""
    links = sparse.csr_array((weights, half_edges(faces)), shape=(count, count))
    links = links + links.T
    return (sparse.diags_array(links.sum(axis=1)) - links).tocsr()


def solver(matrix: sparse.sparray) -> Callable[[np.ndarray], np.ndarray]:
    """Factorise a symmetric positive definite matrix. Without pivoting, SuperLU keeps to its fill-reducing order."""
    options = {"SymmetricMode": True}
    return splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).solve


class Plate:
    """Fairs a patch. It takes its slope at the rim from the faces of the mesh that touch it."""

    def __init__(self, patch: Patch, points: np.ndarray, faces: np.ndarray) -> None:
        on_rim = np.zeros(len(points), bool)
        on_rim[patch.rim] = True
        collar = faces[on_rim[faces].any(axis=1)]
        vertices, rows = np.unique(collar, return_inverse=True)
        self.patch, self.fixed, self.collar = patch, points[vertices], rows.reshape(-1, 3)
        self.rim = np.searchsorted(vertices, patch.rim)

    def fair(self, tension: np.ndarray, pull: float = 0.0, towards: np.ndarray | None = None) -> np.ndarray:
        """Minimise bending, plus `tension` (per hole) times stretching, plus `pull` times the offsets from `towards`.

        Without the last two, the patch is biharmonic. Returns how far each inner vertex would sag under an even load.
        """
        patch, count = self.patch, len(self.fixed)
        inner = patch.points[patch.inner]
        if not len(inner):
            return np.empty(0)
        rows = np.concatenate([self.rim, count + np.arange(len(inner))])
        stretch, areas = laplacian(
            np.concatenate([self.fixed, inner]), np.concatenate([self.collar, rows[patch.faces]])
        )
        free, own = stretch[count:], areas[count:]
        energy = free @ sparse.diags_array(1 / areas) @ stretch
        energy = energy + sparse.diags_array(tension[patch.hole[patch.inner]]) @ free
        # Offsets from where the patch is are solved for: rounding then costs nothing once it has settled.
        forces = -(energy @ np.concatenate([self.fixed, inner]))
        if towards is not None:
            forces += pull * own[:, None] * (towards - inner)
        matrix = energy[:, count:] + sparse.diags_array(pull * own + 1e-14 * energy.diagonal(count))
        solved = solver(matrix)(np.column_stack([forces, own]))
        inner += solved[:, :3]
        return solved[:, 3]

    def settle(self, tension: np.ndarray) -> np.ndarray:
        """Fair and remesh in turn, since the weights depend on the shape. Returns what `fair` does."""
        for _ in range(2):
            self.fair(tension)
            self.patch.remesh(2)
        return self.fair(tension)

    def follow(self, field: Field) -> np.ndarray:
        """Grow a faired patch to the zero level of a field. Returns, for each hole, whether it arrived there."""
        patch, slack = self.patch, np.zeros(self.patch.hole.max() + 1)
        field = self._through_rims(field)
        for _ in range(FOLLOWING_STEPS):
            excess = self._excess(field)
            if np.abs(excess).max(initial=0) < FIELD_ERROR / 4:
                break
            steps = -excess[:, None] * vertex_normals(patch.points, patch.faces)[patch.inner]
            self.fair(slack, FIELD_DETAIL**-4, patch.points[patch.inner] + steps)
            patch.remesh(1)
        lost = np.abs(self._excess(field)) > FIELD_REACH / 2
        holes = patch.hole[patch.inner]
        return np.bincount(holes, lost, len(slack)) <= 0.2 * np.bincount(holes, minlength=len(slack))

    def _through_rims(self, field: Field) -> Field:
        """The field less its values on the rims, which are its error there, spread by Shepard's interpolation."""
        rim = self.patch.points[: len(self.rim) : len(self.rim) // MOST_ANCHORS + 1].copy()
        errors = field(rim)

        def corrected(points: np.ndarray) -> np.ndarray:
            weights = 1 / (cdist(points, rim, "sqeuclidean") + 1e-6) ** 2
            return field(points) - weights @ errors / weights.sum(axis=1)

        return corrected

    def _excess(self, field: Field) -> np.ndarray:
        """The signed distance of each inner vertex beyond what the field's own error explains."""
        distances = field(self.patch.points[self.patch.inner]).clip(-FIELD_REACH, FIELD_REACH)
        return distances - distances.clip(-FIELD_ERROR, FIELD_ERROR)
