"""Channel-wise attention over neighbours (SeedFormer, Eqs. 3 to 6)."""

from torch import Tensor, nn

from pointmend.layers.mlp import MLP, BatchNorm
from pointmend.ops import gather


class VectorAttention(nn.Module):
    """Makes `rate` new features per point, each a weighted sum over the point's neighbours."""

    def __init__(self, width: int, hidden: int, rate: int = 1) -> None:
        super().__init__()
        self.rate = rate
        self.position = MLP([3, width, width], batch_norm=True)
        self.relation = nn.Linear(width, hidden)
        self.relation_norm = BatchNorm(hidden)
        self.logits = nn.Linear(hidden, rate * width)

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, points: Tensor, neighbors: Tensor, region: Tensor | None = None
    ) -> Tensor:
        """(B, N, C) features at (B, N, 3) points with (B, N, k) neighbours give (B, N * rate, C)."""
        delta = self.position(points[:, :, None] - gather(points, neighbors))
        if region is not None:
            delta = delta + region[:, :, None] - gather(region, neighbors)
        relation = self.relation(query[:, :, None] - gather(key, neighbors) + delta)
        logits = self.logits(self.relation_norm(relation).relu()).unflatten(-1, (self.rate, -1))
        values = gather(value, neighbors) + delta
        return (logits.softmax(dim=2) * values[:, :, :, None]).sum(dim=2).flatten(1, 2)
