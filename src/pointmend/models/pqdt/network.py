"""PQDT, the Pseudo-Query Dual Transformer (Eqs. 1 to 3, 10)."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from pointmend.layers.mlp import MLP, JointLinear, leaky_relu
from pointmend.layers.upsample import Upsampler
from pointmend.models.losses import completion_loss
from pointmend.models.network import Network
from pointmend.models.pqdt.assessor import Assessor
from pointmend.models.pqdt.config import PQDTConfig
from pointmend.models.pqdt.seeds import SeedDecoder
from pointmend.models.pqdt.selection import QuerySelection
from pointmend.models.pqdt.stack import Stack
from pointmend.models.pqdt.stem import Stem
from pointmend.models.prediction import Prediction
from pointmend.models.refiner import Refiner
from pointmend.ops import farthest_points, gather

BOX_NUMBERS = 13


class Summary(MLP):
    """One (B, 1, C) feature for a whole set of tokens."""

    def __init__(self, config: PQDTConfig) -> None:
        super().__init__([config.width, config.global_width, config.global_width], leaky_relu)

    def forward(self, *parts: Tensor) -> Tensor:
        return super().forward(*parts).max(dim=1, keepdim=True).values


class PQDT(Network):
    config: PQDTConfig
    noise: Tensor

    def __init__(self, config: PQDTConfig) -> None:
        super().__init__()
        width, wide = config.width, config.global_width
        self.config = config
        self.register_buffer("noise", torch.tensor(float(config.gumbel_scale)), persistent=False)

        self.stem = Stem(config)
        self.project = MLP([config.stem_widths[-1], width, width], leaky_relu, batch_norm=True)
        self.box = MLP([BOX_NUMBERS, width, width]) if config.takes_box else None
        self.first_encoder = Stack(config, config.encoder_blocks[0], decoder=False)
        self.first_summary = Summary(config)
        self.seeds = SeedDecoder(config)
        self.first_selection = QuerySelection(config, config.pseudo_queries)

        self.second_encoder = Stack(config, config.encoder_blocks[1], decoder=False)
        self.second_summary = Summary(config)
        self.second_selection = QuerySelection(config, config.queries)
        self.embed_queries = MLP([2 * wide + 3, wide, wide, width], leaky_relu)
        self.decoder = Stack(config, config.decoder_blocks[1], decoder=True)
        self.last_summary = Summary(config)
        self.proxies = JointLinear(wide + width + 3, config.proxy_width or width)

        self.upsampler = Upsampler(config.proxy_width or width, config.upsample)
        self.assessor = Assessor(config) if config.assess else None
        self.refiner = Refiner(config.refiner_width) if config.refiner_width else None

    def anneal(self, progress: float) -> None:
        self.noise.fill_(self.config.gumbel_scale * (1 + math.cos(math.pi * progress)) / 2)

    def forward(self, points: Tensor, *, box: Tensor | None = None) -> Prediction:
        """Restore (B, N, 3) points.

        `box` (B, 13) is for networks that take one: 1, the box's centre and the 3 x 3 matrix that maps a unit sphere to
        the ellipsoid inside it; or zeros where the box is unknown.
        """
        points = points.float()
        centres, x = self.stem(points)
        x = self.project(x)
        if self.box is not None:
            x = x + self.box(points.new_zeros(len(points), BOX_NUMBERS) if box is None else box)[:, None]
        encoded = self.first_encoder(x, centres)
        first_summary = self.first_summary(encoded)
        seeds, x = self.seeds(encoded, first_summary)
        candidates = torch.cat([centres, seeds], dim=1)
        pseudo = self.first_selection(candidates, torch.cat([encoded, x], dim=1), first_summary, self.noise)

        x = self.second_encoder(pseudo.queries, pseudo.points)
        second_summary = self.second_summary(x)
        offered = self._input_candidates(points)
        x = F.pad(x + pseudo.features, (0, 0, 0, offered.shape[1]))
        chosen = self.second_selection(torch.cat([pseudo.points, offered], dim=1), x, second_summary, self.noise)
        x = self.embed_queries(first_summary, second_summary, chosen.points)
        if self.config.query_skip:
            x = x + chosen.features
        x = self.decoder(x, chosen.points, chosen.queries)
        proxies = self.proxies(self.last_summary(x), x, chosen.points)

        stages, features = self.upsampler(chosen.points, chosen.points, proxies)
        assessment = None
        if self.assessor is not None:
            assessment = self.assessor(points, centres, encoded, x, stages[-1], features)
        return Prediction(
            stages, candidates, chosen.points, pseudo.points, (pseudo.ranking, chosen.ranking), assessment
        )

    def _input_candidates(self, points: Tensor) -> Tensor:
        # The stem's centres are the first picks of the same sampling.
        skipped = self.config.stem_points[-1] if self.config.fresh_candidates else 0
        return gather(points, farthest_points(points, skipped + self.config.input_candidates)[:, skipped:])

    def loss(self, prediction: Prediction, points: Tensor, target: Tensor) -> Tensor:
        """Eqs. 11 to 13."""
        return completion_loss([prediction.seeds, prediction.queries, *prediction.stages], target)
