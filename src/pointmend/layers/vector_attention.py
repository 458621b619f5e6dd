"""Channel-wise attention over neighbours (SeedFormer, Eqs. 3 to 6)."""

from typing import Literal

import torch
from torch import Tensor, nn

from pointmend.layers.mlp import MLP, BatchNorm
from pointmend.ops import gather

Softmax = Literal["softmax", "none", "scaled", "log"]
Position = Literal["separate", "combined", "none"]
INITIAL_SCALE = 4.0


class VectorAttention(nn.Module):
    """Makes `rate` new features per point, each a weighted sum over the point's neighbours.

    Args:
        per_channel: Each channel has its own weights; otherwise a neighbour has one weight (Eq. 9).
        softmax: What turns logits into weights. `scaled` multiplies the softmax by a learned number.
        position: Whether an edge's offset is encoded `separate`ly from its regional features, `combined` with them in
            one MLP, or not at all.
    """

    def __init__(
        self,
        width: int,
        hidden: int,
        rate: int = 1,
        *,
        per_channel: bool = True,
        softmax: Softmax = "softmax",
        position: Position = "separate",
    ) -> None:
        super().__init__()
        self.rate, self.softmax, self.combined = rate, softmax, position == "combined"
        widths = [3 + width * self.combined, width, width]
        self.position = None if position == "none" else MLP(widths, batch_norm=True)
        self.relation = nn.Linear(width, hidden)
        self.relation_norm = BatchNorm(hidden)
        self.logits = nn.Linear(hidden, rate * width if per_channel else rate)
        self.scale = nn.Parameter(torch.tensor(INITIAL_SCALE)) if softmax == "scaled" else None

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        points: Tensor,
        neighbors: Tensor,
        region: Tensor | None = None,
        record: list[Tensor] | None = None,
    ) -> Tensor:
        """(B, N, C) features at (B, N, 3) points with (B, N, k) neighbours give (B, N * rate, C).

        A `record` receives the (B, N * rate, k) weights, averaged over the channels.
        """
        delta = self._encode(points, neighbors, region)
        relation = self.relation(query[:, :, None] - gather(key, neighbors) + delta)
        weights = self._weigh(self.logits(self.relation_norm(relation).relu()).unflatten(-1, (self.rate, -1)))
        if record is not None:
            record.append(weights.mean(dim=-1).transpose(2, 3).flatten(1, 2))
        values = gather(value, neighbors) + delta
        return (weights * values[:, :, :, None]).sum(dim=2).flatten(1, 2)

    def _encode(self, points: Tensor, neighbors: Tensor, region: Tensor | None) -> Tensor | float:
        if self.position is None:
            return 0.0
        offsets = points[:, :, None] - gather(points, neighbors)
        if region is None:
            return self.position(offsets)
        changes = region[:, :, None] - gather(region, neighbors)
        return self.position(offsets, changes) if self.combined else self.position(offsets) + changes

    def _weigh(self, logits: Tensor) -> Tensor:
        if self.softmax == "none":
            return logits
        if self.softmax == "log":
            return logits.log_softmax(dim=2)
        return logits.softmax(dim=2) if self.scale is None else self.scale * logits.softmax(dim=2)
