"""Muon with weight decay for weight matrices, and Adam without it for everything else, as one optimiser."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ROUNDS = 5
THINNEST = 16  # matrices with a shorter side, such as those that read or write coordinates, go to Adam


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of (B, m, n) matrices towards 1, in float32: bf16 products are slow on most CPUs."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    a, b, c = NEWTON_SCHULZ
    for _ in range(ROUNDS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x


def _as_matrix(weight: Tensor) -> tuple[int, int]:
    """A convolution's kernel counts as one row for each output channel."""
    return len(weight), weight[0].numel()


class Muon(torch.optim.Optimizer):
    """Matrix updates are scaled to the size of AdamW's, so that one learning rate serves both."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay, "betas": (0.9, 0.99)})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            rate, (first, second) = group["lr"], group["betas"]
            by_shape = defaultdict(list)
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                state = self.state[weight]
                if not state:
                    state["momentum"] = torch.zeros_like(weight)
                momentum = state["momentum"].lerp_(weight.grad, 1 - first)
                if min(shape := _as_matrix(weight)) >= THINNEST:
                    by_shape[shape].append((weight, weight.grad.lerp(momentum, first).reshape(shape)))
                    continue
                if "square" not in state:
                    state.update(square=torch.zeros_like(weight), count=0)
                state["count"] += 1
                square = state["square"].lerp_(weight.grad.square(), 1 - second) / (1 - second ** state["count"])
                weight.addcdiv_(momentum, square.sqrt_().add_(1e-8), value=-rate / (1 - first ** state["count"]))
            for shape, members in by_shape.items():
                updates = orthogonalise(torch.stack([direction for _, direction in members]))
                for (weight, _), update in zip(members, updates, strict=True):
                    weight.mul_(1 - rate * group["weight_decay"]).add_(
                        update.reshape(weight.shape), alpha=-rate * 0.2 * max(shape) ** 0.5
                    )
