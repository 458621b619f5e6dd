"""Damage and patches for whole batches in torch, on any device. Clouds keep their size, and masks say what is left."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d, normalize

from pointmend.geometry.patches import PATCH_POINTS
from pointmend.ops import gather, nearest_neighbors

FAR = 100.0  # where points that are masked out wait, so that no search finds them
POINTS_PER_PIXEL = 4
MOST_PIXELS = 64  # along a side
THICKNESS = 0.5  # of a surface, in pixels
STEEPEST = 3.0  # step in depth between neighbouring pixels of a curved surface, in pixels
KERNELS = 16


@dataclass(frozen=True)
class Dice:
    """Random tensors with one row for each of `count` samples."""

    count: int
    generator: torch.Generator

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        drawn = torch.rand(self.count, *shape, generator=self.generator, device=self.generator.device)
        return low + (high - low) * drawn

    def log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self.uniform(math.log(low), math.log(high), *shape).exp()

    def chance(self, share: float, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape) < share

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(self.count, *shape, generator=self.generator, device=self.generator.device)

    def pick(self, odds: Tensor) -> Tensor:
        return torch.multinomial(odds, self.count, replacement=True, generator=self.generator)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean (B, 1, C) of the rows of (B, N, C) values that the (B, N) mask keeps."""
    return (values * mask[..., None]).sum(dim=1, keepdim=True) / mask.sum(dim=1).clamp_min(1)[:, None, None]


def hidden_away(points: Tensor, mask: Tensor) -> Tensor:
    return torch.where(mask[..., None], points, FAR)


def crop_mask(points: Tensor, viewpoint: Tensor, share: Tensor) -> Tensor:
    """Which of (B, N, 3) points remain when the (B, 1) share nearest to a (B, 1, 3) viewpoint is removed."""
    distances = (points - viewpoint).square().sum(dim=-1)
    return distances >= distances.sort(dim=1).values.gather(1, (share * points.shape[1]).long())


def sight_mask(points: Tensor, normals: Tensor, sensor: Tensor) -> Tensor:
    """Which points a (B, 1, 3) sensor sees, by a coarse depth image: those on the nearest surface of their pixel."""
    forward = normalize(-sensor, dim=-1)
    right = normalize(torch.linalg.cross(forward, forward.roll(1, -1) * forward.new_tensor([1, -2, 3])), dim=-1)
    local = (points - sensor) @ torch.cat([right, torch.linalg.cross(forward, right), forward], dim=1).mT
    depth = local[..., 2].clamp_min(0.05)
    image = local[..., :2] / depth[..., None]
    image = image - image.amin(dim=1, keepdim=True)
    extent = image.amax(dim=1).clamp_min(1e-6)
    pixel = (extent.prod(dim=1) * POINTS_PER_PIXEL / points.shape[1]).sqrt().maximum(extent.amax(dim=1) / MOST_PIXELS)
    column, row = (image / pixel[:, None, None]).long().clamp_max(MOST_PIXELS - 1).unbind(dim=-1)
    cells = row * MOST_PIXELS + column

    order = depth.argsort(dim=1)
    empty = depth.new_full((len(points), MOST_PIXELS**2), points.shape[1])
    nearest = empty.scatter_reduce(1, cells, order.argsort(dim=1).to(depth.dtype), "amin")  # as ranks of depth
    around = -max_pool2d(-nearest.view(-1, 1, MOST_PIXELS, MOST_PIXELS), 3, 1, 1).flatten(1)
    width = pixel[:, None] * depth

    def on_surface_of(front: Tensor) -> Tensor:
        return ((points - gather(points, front)) * gather(normals, front)).sum(dim=-1).abs() < THICKNESS * width

    # A pixel at the outline may hold only hidden points. What lies in the pixels around it gives them away.
    own, near = (order.gather(1, ranks.gather(1, cells).long()) for ranks in (nearest, around))
    return on_surface_of(own) & (on_surface_of(near) | (depth - depth.gather(1, near) < STEEPEST * width))


def gabor_shift(points: Tensor, dice: Dice) -> Tensor:
    """The displacement by a field like `GaborField.draw_for_training`'s, with a fixed number of kernels."""
    directions = normalize(dice.normal(3 * KERNELS, 3), dim=-1)
    u = points @ directions.mT - (dice.uniform(-5, 5, 3 * KERNELS, 3) * directions).sum(dim=-1)[:, None]
    waves = torch.cos(2 * math.pi * dice.uniform(1, 3, 1, 1) * u + dice.uniform(0, 2 * math.pi, 1, 3 * KERNELS))
    kernels = (-0.5 * (u / dice.uniform(0.4, 0.6, 1, 1)).square()).clamp_min(-30).exp() * waves
    return dice.uniform(0.2, 0.6, 1, 1) * kernels.unflatten(-1, (3, KERNELS)).mean(dim=-1)


def cut_patches(cloud: Tensor, mask: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The fields of `geometry.patches.Patches` for (B, P) rows of the masked clouds."""
    own = gather(cloud, rows)
    offsets = gather(cloud, nearest_neighbors(own, hidden_away(cloud, mask), PATCH_POINTS)) - own[:, :, None]
    spread = masked_mean((cloud - masked_mean(cloud, mask)).square(), mask).sum(dim=-1).sqrt()
    radii = offsets.norm(dim=-1).amax(dim=-1).maximum(1e-6 * spread)
    offsets = offsets / radii[..., None, None]
    centred = offsets - offsets.mean(dim=2, keepdim=True)
    axes = torch.linalg.eigh(centred.mT @ centred).eigenvectors.mT.flip(-2)
    local = offsets @ axes.mT
    signs = torch.where(local.sum(dim=2, keepdim=True) < 0, -1.0, 1.0)
    sizes = torch.stack([(radii / radii.quantile(0.5, dim=1, keepdim=True)).log(), (radii / spread).log() + 2], dim=-1)
    return local * signs, sizes, axes * signs.mT, radii
