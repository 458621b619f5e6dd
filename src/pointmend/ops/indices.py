"""The index operators on tensors."""

import torch
from torch import Tensor

from pointmend.ops import cpu


def _exact(points: Tensor) -> Tensor:
    return points.detach() if points.dtype == torch.float64 else points.detach().float()


def farthest_points(points: Tensor, count: int) -> Tensor:
    found = min(count, points.shape[1])
    index = torch.from_numpy(cpu.farthest_points(_exact(points).numpy(), found))
    return index if found == count else index[:, torch.arange(count) % found]


def nearest_neighbors(query: Tensor, points: Tensor, k: int) -> Tensor:
    found = min(k, points.shape[1])
    index = torch.from_numpy(cpu.nearest_neighbors(_exact(query).numpy(), _exact(points).numpy(), found))
    return index if found == k else index[..., torch.arange(k).clamp(max=found - 1)]
