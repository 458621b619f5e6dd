"""Point-wise layers."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LEAK = 0.2


def leaky_relu() -> nn.Module:
    return nn.LeakyReLU(LEAK)


def max_pool(x: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    """The maximum along an axis. Finding where it lies is slow, and pays only if a gradient has to go there.

    The gradient of `amax` looks for the values that equal it. Compiled in bfloat16 it may find none, and divide by 0.
    """
    return x.max(dim, keepdim).values if x.requires_grad else x.amax(dim, keepdim)


class BatchNorm(nn.BatchNorm1d):
    """Batch norm of the last axis, with statistics over all the others."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.reshape(-1, x.shape[-1])).view(x.shape)


class JointLinear(nn.Linear):
    """A linear layer on several tensors joined along their channels.

    Each part meets its own columns of the weight before broadcasting, so a (B, 1, C) global feature is
    multiplied once and not once per point.
    """

    def forward(self, *parts: Tensor) -> Tensor:
        weights = self.weight.split([part.shape[-1] for part in parts], dim=1)
        # As a matrix, so that an exported graph adds the bias within the product.
        rows = parts[0].reshape(-1, weights[0].shape[1])
        total = F.linear(rows, weights[0], self.bias).view(*parts[0].shape[:-1], self.out_features)
        for part, weight in zip(parts[1:], weights[1:], strict=True):
            total = total + F.linear(part, weight)
        return total


class MLP(nn.Module):
    """Linear layers of the given widths, with an activation and optionally a batch norm between them."""

    linears: Any  # a ModuleList, which cannot be told the type of its items
    norms: Any

    def __init__(
        self, widths: Sequence[int], activation: Callable[[], nn.Module] = nn.ReLU, batch_norm: bool = False
    ) -> None:
        super().__init__()
        self.linears = nn.ModuleList(JointLinear(a, b) for a, b in pairwise(widths))
        self.norms = nn.ModuleList(BatchNorm(width) if batch_norm else nn.Identity() for width in widths[1:-1])
        self.activation = activation()

    def forward(self, *parts: Tensor) -> Tensor:
        x = self.linears[0](*parts)
        for index, norm in enumerate(self.norms, start=1):
            x = self.linears[index](self.activation(norm(x)))
        return x


class ResidualMLP(nn.Module):
    """Two linear layers beside a linear shortcut."""

    def __init__(self, width_in: int, hidden: int, width_out: int) -> None:
        super().__init__()
        self.main = MLP([width_in, hidden, width_out])
        self.shortcut = JointLinear(width_in, width_out)

    def forward(self, *parts: Tensor) -> Tensor:
        return self.main(*parts) + self.shortcut(*parts)


def fourier_features(points: Tensor, bands: int) -> Tensor:
    """(..., 3) coordinates, then their sines and cosines in `bands` octaves: (..., 3 + 6 * bands)."""
    if not bands:
        return points
    phases = (points[..., None] * (2.0 * 2.0 ** torch.arange(bands, device=points.device))).flatten(-2)
    return torch.cat([points, phases.sin(), phases.cos()], dim=-1)
