"""Differentiable distances. The search returns indices; autograd sees only the gathered points."""

import torch
from torch import Tensor

from pointmend.ops.indices import comparable, nearest_neighbors


def gather(values: Tensor, index: Tensor) -> Tensor:
    """The rows of `values` (B, N, C) named by `index` (B, ...), as (B, ..., C)."""
    batch, rows, channels = values.shape
    if batch > 1:
        starts = torch.arange(0, batch * rows, rows, device=index.device)
        index = index + starts.view(batch, *[1] * (index.dim() - 1))
    return values.reshape(batch * rows, channels).index_select(0, index.reshape(-1)).view(*index.shape, channels)


def _offsets(a: Tensor, b: Tensor) -> Tensor:
    """The vector to each point of `a` from its nearest point of `b`, in float32 or better."""
    a, b = comparable(a, b)
    return a - gather(b, nearest_neighbors(a, b, 1)[..., 0])


def nearest_distances(a: Tensor, b: Tensor) -> Tensor:
    """Euclidean distance (B, Na) from each point of `a` to the nearest of `b`. Where it is 0, so is its gradient."""
    return torch.linalg.vector_norm(_offsets(a, b), dim=-1)


def chamfer_l1(a: Tensor, b: Tensor) -> Tensor:
    """CD-L1 (B,) of clouds (B, Na, 3) and (B, Nb, 3): the mean of the two mean Euclidean distances."""
    return (nearest_distances(a, b).mean(1) + nearest_distances(b, a).mean(1)) / 2


def chamfer_l2(a: Tensor, b: Tensor) -> Tensor:
    """CD-L2 (B,) of clouds (B, Na, 3) and (B, Nb, 3): the sum of the two mean squared distances, not halved."""
    return _offsets(a, b).square().sum(-1).mean(1) + _offsets(b, a).square().sum(-1).mean(1)
