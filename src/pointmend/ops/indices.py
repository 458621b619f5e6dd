"""The index operators on tensors: registered with torch, which picks a kernel by device and compiles around them."""

import torch
from torch import Tensor

from pointmend.errors import PointmendError
from pointmend.ops import cpu, gpu
from pointmend.ops.checks import check_shape, distinct_count

# `torch.library.custom_op` would import torch's compiler on the first eager call, which takes seconds.
_library = torch.library.Library("pointmend", "DEF")
_library.define("farthest_points(Tensor points, SymInt count) -> Tensor")
_library.define("nearest_neighbors(Tensor query, Tensor points, SymInt k) -> Tensor")


def _farthest_on_cpu(points: Tensor, count: int) -> Tensor:
    return torch.from_numpy(cpu.farthest_points(points.numpy(force=True), count))


def _nearest_on_cpu(query: Tensor, points: Tensor, k: int) -> Tensor:
    return torch.from_numpy(cpu.nearest_neighbors(query.numpy(force=True), points.numpy(force=True), k))


def _farthest_shape(points: Tensor, count: int) -> Tensor:
    return points.new_empty((points.shape[0], count), dtype=torch.int64)


def _nearest_shape(query: Tensor, points: Tensor, k: int) -> Tensor:
    return query.new_empty((*query.shape[:2], k), dtype=torch.int64)


_library.impl("farthest_points", _farthest_on_cpu, "CPU")
_library.impl("nearest_neighbors", _nearest_on_cpu, "CPU")
_library.impl("farthest_points", gpu.farthest_points, "CompositeExplicitAutograd")  # Every other device.
_library.impl("nearest_neighbors", gpu.nearest_neighbors, "CompositeExplicitAutograd")
torch.library.register_fake("pointmend::farthest_points", _farthest_shape, lib=_library)
torch.library.register_fake("pointmend::nearest_neighbors", _nearest_shape, lib=_library)


def comparable(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Two batches of clouds in one type: float64 if either is, and otherwise float32."""
    check_shape("a batch of clouds", a.shape, batched=True)
    check_shape("a batch of clouds", b.shape, batched=True)
    if a.shape[0] != b.shape[0]:
        raise PointmendError(f"the batches must be equally long, but hold {a.shape[0]} and {b.shape[0]} clouds")
    if a.device != b.device:
        raise PointmendError(f"the clouds must be on one device, but are on {a.device} and {b.device}")
    dtype = torch.float64 if torch.float64 in (a.dtype, b.dtype) else torch.float32
    return a.to(dtype), b.to(dtype)


def farthest_points(points: Tensor, count: int) -> Tensor:
    """Indices (B, count) of a farthest point sample of `points` (B, N, 3).

    The first is 0, and each further one is the point farthest from those before it, with ties to the lower index.
    No index comes twice until all N have come; then the sequence starts again.
    """
    check_shape("a batch of clouds", points.shape, batched=True)
    found = distinct_count("count", count, points.shape[1])
    points = points.detach() if points.dtype == torch.float64 else points.detach().float()
    picks = torch.ops.pointmend.farthest_points.default(points, found)
    return picks if found == count else picks[:, torch.arange(count, device=picks.device) % found]


def nearest_neighbors(query: Tensor, points: Tensor, k: int) -> Tensor:
    """Indices (B, Q, k) of the `points` (B, N, 3) nearest to each `query` (B, Q, 3).

    The nearest comes first, with ties to the lower index. If k exceeds N, the farthest neighbour is repeated.
    """
    query, points = comparable(query.detach(), points.detach())
    found = distinct_count("k", k, points.shape[1])
    indices = torch.ops.pointmend.nearest_neighbors.default(query, points, found)
    return indices if found == k else indices[..., torch.arange(k, device=indices.device).clamp(max=found - 1)]
