"""Carrying what was found on the support over to every point of the scan."""

import numpy as np

from pointmend.ops.arrays import nearest_neighbors
from pointmend.restoration.correct import Support
from pointmend.restoration.scan import CELL, Scan, chunks, spatial_hash

NEAREST = 4
REACH = 0.8  # in patch radii: farther than this from the support, a point is suspected of being an outlier
COMPANY = 6  # a suspect stays if it has this many others about as near as the scan's points usually are


def carry(scan: Scan, support: Support) -> tuple[np.ndarray, np.ndarray | None]:
    """Which of the scan's points stay, and how far each moves in working coordinates; None if none moves."""
    moving = support.noise > 0 or bool(support.shift.any())
    dense = len(scan.cloud) > 2 * len(support.measured)
    suspect, foreign, moves = [], [], []
    for part in chunks(scan.cloud.positions):
        points = scan.frame.enter(part).clip(-1e6, 1e6)
        nearest, distances = nearest_neighbors(points, support.measured, NEAREST if moving else 1)
        first = nearest[:, 0]
        suspect.append(support.stray[first] | (distances[:, 0] > REACH * support.radii[first]))
        foreign.append(support.foreign[first])
        if moving:
            moves.append(_moves(points, nearest, distances, support).astype(np.float32))
    dropped = np.concatenate(suspect)
    if dense and dropped.sum() > COMPANY:
        dropped[dropped] = _alone(scan.frame.enter(scan.cloud.positions[dropped]), support, len(scan.cloud))
    return ~(dropped | np.concatenate(foreign)), np.concatenate(moves) if moving else None


def _moves(points: np.ndarray, nearest: np.ndarray, distances: np.ndarray, support: Support) -> np.ndarray:
    """A point of the support moves as the networks say; any other moves towards the planes of those around it."""
    weights = support.kept[nearest] / (distances + 0.1 * support.radii[nearest[:, :1]]) ** 2 + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    moves = np.einsum("nk,nki->ni", weights, support.shift.take(nearest, axis=0))
    if support.noise:
        normals = support.normals.take(nearest, axis=0)
        heights = np.einsum("nki,nki->nk", support.denoised.take(nearest, axis=0) - points[:, None], normals)
        # A plane that is far beyond the noise belongs to another part of the surface.
        plausible = weights * np.exp(-0.5 * np.minimum(heights / (3 * support.noise), 8) ** 2)
        moves += np.einsum("nk,nki->ni", plausible * heights / (plausible.sum(axis=1, keepdims=True) + 0.02), normals)
    own = np.flatnonzero(distances[:, 0] < CELL / 4)
    moves[own] = (support.corrected - support.measured)[nearest[own, 0]]
    return moves


def _alone(suspects: np.ndarray, support: Support, count: int) -> np.ndarray:
    """A thin part can be too small for the support and still be well sampled by the whole scan: those are not alone."""
    usual = np.median(support.radii) * np.sqrt(len(support.radii) / count * COMPANY / 32)
    distances = nearest_neighbors(suspects, suspects, COMPANY + 1)[1][:, -1]
    return (distances > 2.5 * usual) | (distances == 0) | (np.abs(suspects).max(axis=1) > 50)


def thinned(scan: Scan, stays: np.ndarray, count: int) -> np.ndarray:
    """`count` of the points that stay, as if picked at random."""
    rows = np.flatnonzero(stays)
    keys = np.concatenate([spatial_hash(64 * scan.frame.enter(scan.cloud.positions[part])) for part in chunks(rows)])
    fewer = np.zeros_like(stays)
    fewer[rows[np.argpartition(keys, max(count - 1, 0))[:count]]] = True
    return fewer
