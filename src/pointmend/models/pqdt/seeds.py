"""Stage I's decoder: seeds from queries on a sphere."""

import math

import torch
from torch import Tensor, nn

from pointmend.layers.mlp import MLP, leaky_relu
from pointmend.models.pqdt.config import PQDTConfig
from pointmend.models.pqdt.stack import Stack

SPHERE_RADIUS = 0.8


def fibonacci_sphere(count: int) -> Tensor:
    """Evenly spread points on the unit sphere, in float64."""
    index = torch.arange(count, dtype=torch.float64)
    height = 1 - (2 * index + 1) / count
    radius, angle = (1 - height**2).sqrt(), index * math.pi * (3 - math.sqrt(5))
    return torch.stack([radius * angle.cos(), height, radius * angle.sin()], dim=-1)


class SeedDecoder(nn.Module):
    """Decodes the sphere's queries against the encoded input, and moves each to a place on the object."""

    sphere: Tensor

    def __init__(self, config: PQDTConfig) -> None:
        super().__init__()
        width, wide = config.width, config.global_width
        self.reach = config.seed_reach
        self.register_buffer("sphere", (SPHERE_RADIUS * fibonacci_sphere(config.sphere_points)).float(), False)
        self.embed = MLP([wide + 3, wide, wide, width], leaky_relu)
        self.decoder = Stack(config, config.decoder_blocks[0], decoder=True)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.offset = MLP([width, width, 3])

    def forward(self, memory: Tensor, summary: Tensor) -> tuple[Tensor, Tensor]:
        """The seeds and their features."""
        starts = self.sphere.expand(len(memory), -1, -1)
        x = self.decoder(self.embed(summary, starts), starts, memory)
        weights = (self.query(x) @ self.key(x).transpose(1, 2) / math.sqrt(x.shape[-1])).float().softmax(dim=-1)
        with torch.autocast(x.device.type, enabled=False):
            base = weights @ starts
        return base + self.reach * torch.tanh(self.offset(x).float()), x
