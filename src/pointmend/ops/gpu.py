"""The index operators on accelerators: the reference, or on request the Triton kernels for the jobs that they take."""

import importlib
import os
import warnings
from functools import cache
from types import ModuleType

import torch
from torch import Tensor

from pointmend.ops import reference

MAX_SAMPLED_CLOUD = 16384  # The sampling kernel holds a whole cloud in one block.
MAX_NEIGHBORS = 64


@cache
def _probed_kernels(device: torch.device) -> ModuleType | None:
    """The Triton kernels, if they build on this device and agree with the reference on a small job."""
    try:
        kernels = importlib.import_module("pointmend.ops.triton_kernels")
        points = torch.rand(2, 150, 3, generator=torch.Generator().manual_seed(0), dtype=torch.float32).to(device)
        if not (
            kernels.farthest_points(points, 8).equal(reference.farthest_points(points, 8))
            and kernels.nearest_neighbors(points[:, :9], points, 3).equal(
                reference.nearest_neighbors(points[:, :9], points, 3)
            )
        ):
            raise RuntimeError("their results differ from the reference")
    except Exception as error:  # Triton, its C compiler and the driver each fail in their own way.
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        warnings.warn(f"The Triton kernels do not work on {device} ({cause}); using plain torch", stacklevel=2)
        return None
    return kernels


def _backend(points: Tensor, fits: bool) -> ModuleType:
    if fits and points.dtype == torch.float32 and os.environ.get("POINTMEND_TRITON") == "1":
        return _probed_kernels(points.device) or reference
    return reference


def farthest_points(points: Tensor, count: int) -> Tensor:
    """As in `reference`."""
    fits = len(points) * count > 0 and points.shape[1] <= MAX_SAMPLED_CLOUD
    return _backend(points, fits).farthest_points(points, count)


def nearest_neighbors(query: Tensor, points: Tensor, k: int) -> Tensor:
    """As in `reference`."""
    fits = query.numel() * k > 0 and k <= MAX_NEIGHBORS
    return _backend(points, fits).nearest_neighbors(query, points, k)
