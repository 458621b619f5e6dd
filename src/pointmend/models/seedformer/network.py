"""SeedFormer (Fig. 2)."""

import torch
from torch import Tensor

from pointmend.layers.attention import AttentionMap
from pointmend.layers.upsample import Upsampler
from pointmend.models.capabilities import Extras
from pointmend.models.losses import completion_loss
from pointmend.models.network import Network
from pointmend.models.prediction import Prediction
from pointmend.models.seedformer.config import SeedFormerConfig
from pointmend.models.seedformer.encoder import Encoder
from pointmend.models.seedformer.seeds import SeedGenerator
from pointmend.ops import farthest_points, gather, nearest_distances


class SeedFormer(Network):
    config: SeedFormerConfig

    def __init__(self, config: SeedFormerConfig) -> None:
        super().__init__()
        config.check()
        self.config = config
        self.encoder = Encoder(config)
        self.seeds = SeedGenerator(config)
        width = config.seed_width if config.patch_seeds else config.code_width
        self.upsampler = Upsampler(width, config.upsample, regional=config.patch_seeds)

    def forward(
        self,
        points: Tensor,
        *,
        box: Tensor | None = None,
        guide: Tensor | None = None,
        attention: bool = False,
        extras: Extras | None = None,
    ) -> Prediction:
        self._check_input(points, guide)
        points = points.float()
        centres, patches, code = self.encoder(points)
        seeds, features = self.seeds(centres, patches, code)
        joined = torch.cat([seeds, points], dim=1)
        queries = gather(joined, farthest_points(joined, self.config.queries))
        maps: list[AttentionMap] | None = [] if attention else None
        stages, _ = self.upsampler(queries, seeds, features if self.config.patch_seeds else code, maps)
        return Prediction(stages, seeds, queries, attention=tuple(maps or ()))

    def loss(self, prediction: Prediction, points: Tensor, target: Tensor) -> Tensor:
        """Eq. 7: the completion loss and the partial matching loss."""
        completion = completion_loss([prediction.seeds, *prediction.stages], target)
        return completion + nearest_distances(points, prediction.points).mean()
