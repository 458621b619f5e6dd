"""A small network that corrects one point at a time, from the patch of neighbours around it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pointmend.learn.networks.layers.mlp import MLP, JointLinear, max_pool

CONTEXT = 16


class Refinement(NamedTuple):
    """Per patch, in the patch's own axes and in units of its radius."""

    move: Tensor  # (B, P, 3): from the point to the surface
    normal: Tensor  # (B, P, 3): of unit length and either sign
    stray: Tensor  # (B, P): logit that the point is an outlier
    log_noise: Tensor | None = None  # (B,): of the whole cloud's error, against its spread. Ripples and warps count too


class Refiner(nn.Module):
    """Two rounds of a PointNet on each patch. The mean over a cloud's patches tells each how noisy the cloud is."""

    def __init__(self, width: int, gauges: bool) -> None:
        super().__init__()
        self.first = MLP([4, width, width])
        self.pooled = nn.Linear(2 * width, width)
        self.second = JointLinear(width, width)
        self.patch = MLP([3 * width + 2, 3 * width, 2 * width])
        self.context = MLP([2 * width, width, CONTEXT])
        self.head = MLP([2 * width + CONTEXT, 2 * width, 2 * width, 7])
        self.gauge = nn.ModuleList([MLP([2 * width, 2 * width, width]), MLP([width, width, 1])] if gauges else [])

    def forward(self, patches: Tensor, sizes: Tensor) -> Refinement:
        """Refine (B, P, k, 3) patches with (B, P, 2) sizes, as `geometry.patches` cuts them."""
        return self.decide(self.describe(patches, sizes))

    def describe(self, patches: Tensor, sizes: Tensor) -> Tensor:
        """One feature per patch. This is the costly half, and patches are independent in it."""
        # Height above the patch's plane is small and matters most, so it is magnified.
        x = torch.cat([patches, (patches * patches).sum(-1, keepdim=True)], dim=-1)
        x = self.first((x.flatten(2) * x.new_tensor([2, 2, 4, 2] * x.shape[2])).view_as(x)).relu()
        mean = x.mean(dim=2)
        x = (self.second(x) + self.pooled(torch.cat([mean, max_pool(x, 2)], dim=-1))[:, :, None]).relu()
        return self.patch(mean, x.mean(dim=2), max_pool(x, 2), sizes).relu()

    def decide(self, features: Tensor) -> Refinement:
        context = self.context(features).mean(dim=1, keepdim=True)
        move, tilt, stray = self.head(features, context).float().split([3, 3, 1], dim=-1)
        normal = nn.functional.normalize(tilt + tilt.new_tensor([0, 0, 1]), dim=-1)
        log_noise = self.gauge[1](self.gauge[0](features).mean(dim=1)).float()[:, 0] - 5 if self.gauge else None
        return Refinement(0.2 * move, normal, 2 * stray.squeeze(-1) - 4, log_noise)
