"""Finding the planes in which a scan and its guessed completion mirror themselves.

Many directions are scored through the object's middle, and the best are refined by point-to-plane ICP between the
clouds and their mirror image. Nothing here is learnt, and nothing decides whether a plane is right: see `echoes`.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from pointmend.geometry.visibility import spread_directions
from pointmend.ops import gather, nearest_neighbors

DIRECTIONS = 32  # tried besides the frame's axes
UPRIGHT = 12  # more of them, level with the ground if there is one
PLANES = 12  # that are refined
SCAN_TARGETS = 1024
SOURCES = (104, 24)  # points of the scan and of the prior that are mirrored
NORMAL_NEIGHBORS = 8
ALIKE = 0.93  # the cosine above which two planes near each other count as one
STRIDE = 1.8  # matches that slide make ICP creep, so each step goes this much farther

# In the object's radius.
SCAN_ERROR = 0.012
AXIS_SHIFTS = (-0.36, -0.24, -0.12, 0, 0.12, 0.24, 0.36)  # from the prior's middle, which is off if it is too small
SHIFTS = (-0.17, 0, 0.17)  # the same for the other directions
REACHES = (0.08, 0.05, 0.03, 0.02, 0.012)  # how far off a match may be, in each round


class Outline(NamedTuple):
    """The scan and the prior as one cloud, with the scan's `SCAN_TARGETS` rows first."""

    points: Tensor  # (B, T, 3)
    normals: Tensor  # (B, T, 3) of either sign
    errors: Tensor  # (B, T)

    @classmethod
    def of(cls, scan: Tensor, prior: Tensor, errors: Tensor) -> "Outline":
        """From a (B, S, 3) scan in farthest-point order and a (B, M, 3) prior with its (B, M) expected errors."""
        scan = scan[:, :SCAN_TARGETS]
        return cls(
            torch.cat([scan, prior], dim=1),
            torch.cat([_normals(scan), _normals(prior)], dim=1),
            torch.cat([torch.full_like(scan[..., 0], SCAN_ERROR), errors], dim=1),
        )

    def rows(self, rows: Tensor | slice) -> "Outline":
        """Some of its points, as (B, 1, N, ...), to go with any number of planes."""
        return Outline(*(values[:, None, rows] for values in self))

    def sources(self) -> "Outline":
        own, guessed = (torch.arange(count, device=self.points.device) for count in SOURCES)
        step = (self.points.shape[1] - SCAN_TARGETS) // SOURCES[1]
        return self.rows(torch.cat([own, SCAN_TARGETS + step * guessed]))

    def nearest(self, places: Tensor) -> "Outline":
        """Its point nearest to each of the (B, ..., 3) places, in their shape."""
        rows = nearest_neighbors(places.flatten(1, -2), self.points, 1)[..., 0]
        table = torch.cat([self.points, self.normals, self.errors[..., None]], dim=-1)
        found = gather(table, rows).view(*places.shape[:-1], 7)
        return Outline(found[..., :3], found[..., 3:6], found[..., 6])


def dot(a: Tensor, b: Tensor) -> Tensor:
    """Over a last axis of 3, which torch on a CPU sums far slower than it adds three slices. onnxruntime does not."""
    if torch.compiler.is_exporting():
        return (a * b).sum(dim=-1)
    x, y, z = (a * b).unbind(dim=-1)
    return x + y + z


def mirrored(points: Tensor, planes: Tensor) -> Tensor:
    """(B, P, N, 3): the (B, P or 1, N, 3) points in each of the (B, P, 4) planes, given as unit normal and offset."""
    normals = planes[..., None, :3]
    return points - 2 * (points @ normals.mT + planes[..., None, 3:]) @ normals


def alike(planes: Tensor, other: Tensor) -> Tensor:
    """(B, P): which of the (B, P, 4) planes are nearly the (B, 1, 4) other one."""
    cosines = dot(planes[..., :3], other[..., :3])
    return (cosines.abs() > ALIKE) & ((planes[..., 3] * cosines.sign() - other[..., 3]).abs() < 0.07)


def find_mirrors(outline: Outline, up: Tensor) -> Tensor:
    """(B, PLANES, 4) for an outline in its unit sphere, the likeliest start first. `up` is (B, 3), or zeros."""
    sources = outline.sources()
    starts = _starts(outline.points[:, SCAN_TARGETS::2], up)
    images = mirrored(sources.points[:, :, ::3], starts)
    misses = images - outline.nearest(images).points
    scores = (1 / (1 + dot(misses, misses) / REACHES[0] ** 2)).mean(dim=-1)
    chosen = []
    for _ in range(PLANES):
        chosen.append(gather(starts, scores.argmax(dim=1, keepdim=True)))
        scores = scores - alike(starts, chosen[-1]).float()
    planes = torch.cat(chosen, dim=1)
    for reach in REACHES:
        planes = _refined(planes, sources, outline, reach)
    return planes


def _starts(prior: Tensor, up: Tensor) -> Tensor:
    """(B, P, 4): many planes near the middle of the (B, M, 3) prior's extent."""
    spread = up.new_tensor(spread_directions(2 * DIRECTIONS)[:DIRECTIONS]).expand(len(up), -1, -1)
    axes = torch.eye(3, device=up.device).expand(len(up), 3, 3)
    up = torch.where(up.any(dim=1, keepdim=True), up, axes[:, 0])  # else the longest axis, as a bottle's is
    first = F.normalize(torch.linalg.cross(up, gather(axes, up.abs().argmin(dim=1, keepdim=True))[:, 0]), dim=-1)
    turns = torch.arange(UPRIGHT, device=up.device)[:, None] * (torch.pi / UPRIGHT)
    level = turns.cos() * first[:, None] + turns.sin() * torch.linalg.cross(up, first)[:, None]
    planes = []
    for normals, shifts in ((axes, AXIS_SHIFTS), (torch.cat([spread, level], dim=1), SHIFTS)):
        along = normals @ prior.mT
        middle = (along.amin(dim=-1, keepdim=True) + along.amax(dim=-1, keepdim=True)) / 2
        planes += [torch.cat([normals, shift - middle], dim=-1) for shift in shifts]
    return torch.cat(planes, dim=1)


def _refined(planes: Tensor, sources: Outline, outline: Outline, reach: float) -> Tensor:
    """One damped Gauss-Newton step, in which a match counts less the farther off and the less sure it is."""
    normal, offset = planes[..., :3], planes[..., 3:]
    images = mirrored(sources.points, planes)
    match = outline.nearest(images)
    misses = images - match.points
    off, variance = dot(misses, match.normals), 6 * (sources.errors.square() + match.errors.square()) + reach**2
    weights = variance / (variance + off.square() + 0.1 * dot(misses, misses)).square()

    # The normal turns about the origin, within the plane.
    facing, heights = match.normals @ normal[..., None], sources.points @ normal[..., None] + offset[..., None]
    turns = facing * sources.points + heights * match.normals
    slopes = -2 * torch.cat([turns - (turns @ normal[..., None]) @ normal[..., None, :], facing], dim=-1)
    weighted = (slopes * weights[..., None]).mT
    damping = 0.004 * weights.sum(dim=-1)[..., None, None] * torch.eye(4, device=planes.device)
    planes = planes - STRIDE * _solved(weighted @ slopes + damping, (weighted @ off[..., None])[..., 0])
    return planes / planes[..., :3].norm(dim=-1, keepdim=True).clamp_min(1e-6)


def _solved(matrix: Tensor, right: Tensor) -> Tensor:
    """Gauss-Jordan on (..., n, n) positive definite matrices. ONNX has no solver."""
    rows = torch.cat([matrix, right[..., None]], dim=-1)
    for index, own in enumerate(torch.eye(matrix.shape[-1], device=matrix.device)[..., None]):
        pivot = rows[..., index : index + 1, :] / rows[..., index : index + 1, index : index + 1].clamp_min(1e-12)
        rows = rows - (rows[..., index : index + 1] - own) * pivot
    return rows[..., -1]


def _normals(points: Tensor) -> Tensor:
    """(B, N, 3) for (B, N, 3) points: the longest row of their neighbours' adjugate covariance."""
    near = gather(points, nearest_neighbors(points, points, NORMAL_NEIGHBORS)).permute(3, 2, 0, 1).contiguous()
    x, y, z = 30 * (near - near.mean(dim=1, keepdim=True))
    xx, yy, zz, xy, xz, yz = ((a * b).mean(dim=0) for a, b in ((x, x), (y, y), (z, z), (x, y), (x, z), (y, z)))
    a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    ab, ac, bc = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    rows = torch.stack([a, ab, ac]), torch.stack([ab, b, bc]), torch.stack([ac, bc, c])
    longest = torch.where(a > b.maximum(c), rows[0], torch.where(b > c, rows[1], rows[2]))
    return (longest / longest.square().sum(dim=0).sqrt().clamp_min(1e-12)).permute(1, 2, 0)
