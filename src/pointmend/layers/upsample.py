"""The Upsample Transformer and the coarse-to-fine layer that both families build from it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pointmend.layers.mlp import MLP, ResidualMLP, fourier_features
from pointmend.layers.vector_attention import VectorAttention
from pointmend.ops import gather, nearest_neighbors

NEAREST_SEEDS = 3


@dataclass(frozen=True)
class UpsampleConfig:
    """The coarse-to-fine layers. The defaults are SeedFormer's for ShapeNet-55."""

    rates: tuple[int, ...] = (1, 4, 4)
    width: int = 128
    neighbors: int = 20
    attention_width: int = 64
    attention_hidden: int = 256
    point_width: int = 128
    query_hidden: int = 256
    offset_hidden: int = 64
    position_bands: int = 0  # octaves of Fourier features beside the coordinates
    refine: bool = True  # a transformer that does not upsample comes before the one that does
    offset_limits: tuple[float, ...] = ()  # how far each layer can move a point along an axis; 1 if not given


def interpolate(points: Tensor, seeds: Tensor, features: Tensor) -> Tensor:
    """The nearest seeds' features, weighted by inverse squared distance (SeedFormer, Eq. 2)."""
    nearest = nearest_neighbors(points, seeds, NEAREST_SEEDS)
    squared = (gather(seeds.float(), nearest) - points.float()[:, :, None]).square().sum(dim=-1, keepdim=True)
    weights = 1 / (squared + 1e-8)
    return (gather(features, nearest) * (weights / weights.sum(dim=2, keepdim=True))).sum(dim=2)


class UpsampleTransformer(nn.Module):
    """Turns each point's feature into `rate` features, by attention over its neighbours."""

    def __init__(self, width_in: int, width_out: int, region_width: int, rate: int, config: UpsampleConfig) -> None:
        super().__init__()
        inner = config.attention_width
        self.rate = rate
        self.merge = ResidualMLP(2 * width_in, width_in, width_in)
        self.query = nn.Linear(width_in, inner)
        self.key = nn.Linear(width_in, inner)
        self.value = nn.Linear(width_in, inner)
        self.region = nn.Linear(region_width, inner) if region_width else None
        self.attention = VectorAttention(inner, config.attention_hidden, rate)
        self.out = nn.Linear(inner, width_out)
        self.shortcut = nn.Identity() if width_in == width_out else nn.Linear(width_in, width_out)

    def forward(
        self, key: Tensor, query: Tensor, points: Tensor, neighbors: Tensor, region: Tensor | None = None
    ) -> Tensor:
        merged = self.merge(key, query)
        region = None if self.region is None else self.region(region)
        children = self.attention(self.query(query), self.key(key), self.value(merged), points, neighbors, region)
        return self.out(children) + self.shortcut(merged).repeat_interleave(self.rate, dim=1)


class UpsampleLayer(nn.Module):
    """Splits every point into `rate` points, guided by the seeds' features."""

    def __init__(self, seed_width: int, rate: int, offset_limit: float, config: UpsampleConfig) -> None:
        super().__init__()
        width = config.width
        self.config, self.rate, self.offset_limit = config, rate, offset_limit
        self.point = MLP([3 + 6 * config.position_bands, config.point_width // 2, config.point_width])
        self.query = MLP([2 * config.point_width + seed_width, config.query_hidden, width])
        self.refine = UpsampleTransformer(width, width, seed_width, 1, config) if config.refine else None
        self.split = UpsampleTransformer(width, width, seed_width, rate, config)
        self.child = ResidualMLP(2 * width, width, width)
        self.offset = MLP([width, config.offset_hidden, 3])

    def forward(
        self, points: Tensor, features: Tensor | None, seeds: Tensor, seed_features: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The new points and their features; `features` are the previous layer's, if there is one."""
        region = interpolate(points, seeds, seed_features)
        neighbors = nearest_neighbors(points, points, self.config.neighbors)
        own = self.point(fourier_features(points, self.config.position_bands))
        parents = self.query(own, own.max(dim=1, keepdim=True).values, region)
        if self.refine is not None:
            parents = self.refine(parents if features is None else features, parents, points, neighbors, region)
        children = self.split(parents if features is None else features, parents, points, neighbors, region)
        features = self.child(children.unflatten(1, (-1, self.rate)), parents[:, :, None]).flatten(1, 2)
        offsets = self.offset_limit * torch.tanh(self.offset(features.relu()).float())
        return points.repeat_interleave(self.rate, dim=1) + offsets, features


class Upsampler(nn.Module):
    """All the coarse-to-fine layers."""

    def __init__(self, seed_width: int, config: UpsampleConfig) -> None:
        super().__init__()
        limits = config.offset_limits or (1.0,) * len(config.rates)
        self.layers = nn.ModuleList(
            UpsampleLayer(seed_width, rate, limit, config) for rate, limit in zip(config.rates, limits, strict=True)
        )

    def forward(self, points: Tensor, seeds: Tensor, seed_features: Tensor) -> tuple[tuple[Tensor, ...], Tensor]:
        """Every layer's points, and the last layer's features."""
        stages, features = [], None
        for layer in self.layers:
            points, features = layer(points, features, seeds, seed_features)
            stages.append(points)
        assert features is not None
        return tuple(stages), features
