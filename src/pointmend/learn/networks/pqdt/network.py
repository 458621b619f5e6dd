"""PQDT, the Pseudo-Query Dual Transformer (Eqs. 1 to 3, 10)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pointmend.learn.networks.extras import Extras
from pointmend.learn.networks.layers.attention import attention_map
from pointmend.learn.networks.layers.hints import HintReader, HintTensors, silent_linear
from pointmend.learn.networks.layers.mlp import MLP, JointLinear, leaky_relu, max_pool
from pointmend.learn.networks.layers.upsample import Upsampler
from pointmend.learn.networks.losses import completion_loss
from pointmend.learn.networks.network import Network
from pointmend.learn.networks.pqdt.assessor import Assessor
from pointmend.learn.networks.pqdt.config import PQDTConfig
from pointmend.learn.networks.pqdt.seeds import SeedDecoder, SeedProjection
from pointmend.learn.networks.pqdt.selection import FixedSelection, QuerySelection, Selected
from pointmend.learn.networks.pqdt.stack import Stack
from pointmend.learn.networks.pqdt.stem import Stem
from pointmend.learn.networks.prediction import Prediction
from pointmend.learn.networks.refiner import Refiner
from pointmend.learn.networks.straightener import Straightener
from pointmend.learn.networks.surface import SurfaceNet
from pointmend.model.conventions import MARKS
from pointmend.ops import farthest_points, gather, nearest_neighbors

BOX_NUMBERS = 13
MARKED_NEIGHBORS = 8


class Summary(MLP):
    """One (B, 1, C) feature for a whole set of tokens."""

    def __init__(self, config: PQDTConfig) -> None:
        super().__init__([config.width, config.global_width, config.global_width], leaky_relu)

    def forward(self, *parts: Tensor) -> Tensor:
        return max_pool(super().forward(*parts), 1, keepdim=True)


class PQDT(Network):
    config: PQDTConfig
    noise: Tensor

    def __init__(self, config: PQDTConfig) -> None:
        super().__init__()
        config.check()
        width, wide = config.width, config.global_width
        self.config = config
        self.register_buffer("noise", torch.tensor(float(config.gumbel_scale)), persistent=False)

        self.stem = Stem(config)
        self.project = MLP([config.stem_widths[-1], width, width], leaky_relu, batch_norm=True)
        self.box = MLP([BOX_NUMBERS, width, width]) if config.takes_box else None
        first_blocks = config.encoder_blocks[0] if config.stages == 2 else sum(config.encoder_blocks)
        self.first_encoder = Stack(config, first_blocks, decoder=False)
        self.first_summary = Summary(config)
        self.seeds = SeedProjection(config) if config.seed_source == "linear" else SeedDecoder(config)

        # Without selection, the seeds are kept ahead of the input's points.
        if config.stages == 2:
            self.first_selection = _selection(config, config.pseudo_queries, slice(-config.pseudo_queries, None))
            self.second_encoder = Stack(config, config.encoder_blocks[1], decoder=False)
            self.second_summary = Summary(config)
        self.second_selection = _selection(config, config.queries, slice(config.queries))
        self.embed_queries = MLP([config.stages * wide + 3, wide, wide, width], leaky_relu)
        self.decoder = Stack(config, config.decoder_blocks[1], decoder=True)
        self.last_summary = Summary(config)
        self.proxies = JointLinear(wide + width + 3, config.proxy_width or width)

        self.upsampler = Upsampler(config.proxy_width or width, config.upsample)
        self.assessor = Assessor(config) if config.assess else None
        self.refiner = Refiner(config.refiner_width, config.gauges_noise) if config.refiner_width else None
        self.hint_readers = nn.ModuleList(HintReader(width) for _ in range(3 * config.takes_hints))
        self.marks = silent_linear(2 * MARKS, width) if config.takes_marks else None
        self.surface = SurfaceNet(config) if config.surface_width else None
        self.straightener = Straightener(config.straightener_width) if config.straightener_width else None

    def anneal(self, progress: float) -> None:
        self.noise.fill_(self.config.gumbel_scale * (1 + math.cos(math.pi * progress)) / 2)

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
        if self.straightener is not None and extras is not None and extras.bent is not None:
            rounds = (points[:, None] + self.straightener(extras.bent).moves).unbind(dim=1)
            return Prediction(rounds, seeds=points, queries=points)
        source, two_stages = points.float(), self.config.stages == 2
        hints, scan, patches, marks, *_ = extras or Extras()
        points, centres, encoded = self._encode(source, box, guide, hints, marks)
        record: list[Tensor] | None = [] if attention else None
        summaries = [self.first_summary(encoded)]
        seeds, x = self.seeds(points, encoded, summaries[0], record)
        maps = [attention_map(seeds, centres, record.pop())] if record else []
        candidates = torch.cat([centres, seeds], dim=1)
        x = torch.cat([encoded, self._hinted(1, x, seeds, hints)], dim=1)

        if two_stages:
            pseudo = self.first_selection(candidates, x, summaries[0], self.noise)
            x = self.second_encoder(pseudo.queries, pseudo.points)
            summaries.append(self.second_summary(x))
            x = x + pseudo.features
        else:
            pseudo = Selected(candidates, x, x, ())
        offered = self._input_candidates(points, centres)
        x = F.pad(x, (0, 0, 0, offered.shape[1]))
        chosen = self.second_selection(torch.cat([pseudo.points, offered], dim=1), x, summaries[-1], self.noise)

        x = self._hinted(2, self.embed_queries(*summaries, chosen.points), chosen.points, hints)
        if self.config.query_skip:
            x = x + chosen.features
        if not two_stages:
            x = x + chosen.queries  # with two stages they are the memory instead
        keys, memory = (chosen.points, chosen.queries) if two_stages else (centres, encoded)
        x = self.decoder(x, chosen.points, memory, record)
        maps += [attention_map(chosen.points, keys, record.pop())] if record else []
        proxies = self.proxies(self.last_summary(x), x, chosen.points)

        stages, features = self.upsampler(chosen.points, chosen.points, proxies)
        assessment = field = echoes = volume_range = None
        if self.assessor is not None:
            assessment = self.assessor(source, centres, encoded, stages[-1], features)
            if self.surface is not None and scan is not None and hints is not None:
                # Detached, so that the points stay a prior that any other network's can replace.
                field, encoding = self.surface(scan, stages[-1].detach(), assessment.log_error.detach(), hints, marks)
                echoes, volume_range = encoding.echoes, encoding.volume_range
        return Prediction(
            stages,
            seeds=candidates,
            queries=chosen.points,
            pseudo_queries=pseudo.points if two_stages else None,
            rankings=pseudo.rankings + chosen.rankings,
            assessment=assessment,
            attention=tuple(maps),
            refinement=self.refiner(*patches) if self.refiner is not None and patches else None,
            field=field,
            echoes=echoes,
            volume_range=volume_range,
        )

    def _hinted(self, reader: int, x: Tensor, points: Tensor, hints: HintTensors | None) -> Tensor:
        """Features at (B, N, 3) points, with what the hints say about those places."""
        return x + self.hint_readers[reader](hints, points) if self.hint_readers else x

    def _encode(
        self, points: Tensor, box: Tensor | None, guide: Tensor | None, hints: HintTensors | None, marks: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The input and its centres, each joined with the guide's if there is one, and the centres' features."""
        source = points
        centres, x = self.stem(points)
        if guide is not None:
            pairs = zip((points, centres, x), (guide.float(), *self.stem(guide.float())), strict=True)
            points, centres, x = (torch.cat(pair, dim=1) for pair in pairs)
        x = self._hinted(0, self.project(x), centres, hints)
        if self.marks is not None and marks is not None:
            around = gather(marks, nearest_neighbors(centres, source, MARKED_NEIGHBORS)).mean(dim=2)
            x = x + self.marks(3 * torch.cat([around, around.mean(dim=1, keepdim=True).expand_as(around)], dim=-1))
        if self.box is not None:
            x = x + self.box(points.new_zeros(len(points), BOX_NUMBERS) if box is None else box)[:, None]
        return points, centres, self.first_encoder(x, centres)

    def _input_candidates(self, points: Tensor, centres: Tensor) -> Tensor:
        # The stem's centres are the first picks of the same sampling.
        skipped = centres.shape[1] if self.config.fresh_candidates else 0
        return gather(points, farthest_points(points, skipped + self.config.input_candidates)[:, skipped:])

    def loss(self, prediction: Prediction, points: Tensor, target: Tensor) -> Tensor:
        """Eqs. 11 to 13."""
        return completion_loss([prediction.seeds, prediction.queries, *prediction.stages], target)


def _selection(config: PQDTConfig, count: int, fixed_rows: slice) -> nn.Module:
    return QuerySelection(config, count) if config.selection else FixedSelection(fixed_rows)
