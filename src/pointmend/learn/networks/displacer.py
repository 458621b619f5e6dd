"""A small network that forms a guide's features by moving the surface's own points.

A place sees a feature's anchors through Gaussian kernels of several widths. From their moments, a perceptron tells how
far up the flank the place is, and how to mix the kernels' mean offsets into its move. So the move is a smooth function
of the place, and it turns and mirrors with the feature.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from pointmend.errors import PointmendError
from pointmend.geometry.guidance import REACH, Feature, displacement, guide_pieces
from pointmend.learn.networks.extras import Extras
from pointmend.learn.networks.layers.mlp import MLP
from pointmend.learn.networks.layers.precision import full_precision
from pointmend.learn.networks.network import Network
from pointmend.learn.networks.prediction import Prediction
from pointmend.model.card import Capabilities
from pointmend.ops import chamfer_l1

# In a feature's unit.
WIDTHS = (0.15, 0.26, 0.45, 0.77, 1.3, 2.2)  # of the kernels; a narrower one wrinkles the corners
WALL = 0.5  # what lies this near over or under the surface moves with it, as the back of a thin wall must
CLUES = 11  # from each kernel


@dataclass(frozen=True)
class DisplacerConfig:
    width: int = 128
    layers: int = 3

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(guided=True, displaces=True)

    def check(self) -> None:
        for name in ("width", "layers"):
            if getattr(self, name) < 1:
                raise PointmendError(f"setting '{name}' must be above 0")


PRESETS = {"displacer": DisplacerConfig()}
DESCRIPTIONS = {"displacer": "Forms a guide's features by moving the scan's own points; the shipped guided model"}


class Displacer(Network):
    widths: Tensor

    def __init__(self, config: DisplacerConfig) -> None:
        super().__init__()
        config.check()
        self.config = config
        self.register_buffer("widths", torch.tensor(WIDTHS), False)
        self.mlp = MLP([CLUES * len(WIDTHS), *[config.width] * config.layers], nn.SiLU)
        self.answer = nn.Linear(config.width, 1 + len(WIDTHS))
        self.answer.weight.detach().mul_(0.1)

    def forward(
        self,
        points: Tensor,
        *,
        box: Tensor | None = None,
        guide: Tensor | None = None,
        attention: bool = False,
        extras: Extras | None = None,
    ) -> Prediction:
        """The points after their moves. Gradients pass only with `extras.anchors`, which stand for the guide."""
        self._check_input(points, guide)
        if extras is not None and extras.anchors is not None:
            points = points + self.displace(extras.anchors, points)[..., :3]
        elif guide is not None:
            points = points + torch.stack([self._moves(*clouds) for clouds in zip(points, guide, strict=True)])
        return Prediction((points,), seeds=points, queries=points)

    def loss(self, prediction: Prediction, points: Tensor, target: Tensor) -> Tensor:
        return chamfer_l1(prediction.points, target).mean()

    def displace(self, anchors: Tensor, places: Tensor) -> Tensor:
        """(B, Q, 4) for (B, A, 10) anchors and (B, Q, 3) places: see `geometry.guidance.Displace`."""
        with torch.no_grad(), full_precision(places):
            clues, offsets, distances = self._seen(anchors, places)
        hidden = nn.functional.silu(self.mlp(clues))
        with full_precision(places):
            rise, mix = self.answer(hidden.float()).split([1, len(WIDTHS)], dim=-1)
            # The clamps make the plateau and the untouched surface exact.
            rise = (1 - distances + rise).minimum(2 * (REACH - WALL - distances)).clamp(0, 1)
            share = rise * rise * (3 - 2 * rise)
            mix = 3 * (mix - mix.mean(dim=-1, keepdim=True)) + 1 / len(WIDTHS)
            return torch.cat([share * (mix[..., None] * offsets).sum(dim=2), share], dim=-1)

    def _seen(self, anchors: Tensor, places: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each place's (B, Q, K * CLUES) invariants, (B, Q, K, 3) mean offsets, and (B, Q, 1) distance to the feet."""
        feet, offsets, normals, gaps = anchors.split([3, 3, 3, 1], dim=-1)
        heights = places @ normals.mT - _dot(feet, normals).mT
        squares = _dot(places, places) - 2 * places @ feet.mT + _dot(feet, feet).mT
        squares = (squares - heights.square()).relu() + (heights.abs() - WALL).relu().square()
        least = squares.amin(dim=-1, keepdim=True)
        squares = least - squares

        # The floor keeps the kernels clear of denormal numbers, which are slow.
        products = [(vectors[..., None] * vectors[..., None, :]).flatten(2) for vectors in (feet, normals)]
        table = gaps.square() * torch.cat([torch.ones_like(gaps), gaps, feet, offsets, *products], dim=-1)
        sums = torch.stack([(squares / (2 * width**2)).clamp_min(-40).exp() @ table for width in WIDTHS], dim=2)
        area, widths = sums[..., :1], self.widths[:, None]
        gap, centre, offsets, spread, across = (sums[..., 1:] / area).split([1, 3, 3, 9, 9], dim=-1)
        spread = spread.unflatten(-1, (3, 3)) - centre[..., None] * centre[..., None, :]

        away = places[:, :, None] - centre
        away = away - _times(across.unflatten(-1, (3, 3)), away)  # along the surface
        length, depth = (_dot(away, away) + 1e-3).sqrt(), (_dot(offsets, offsets) + 1e-6).sqrt()
        away, usual = away / length, depth[:, :, -1:]
        cover = (area / (2 * torch.pi * widths**2)).log() - least[:, :, None] / (2 * widths**2)
        clues = [
            cover.clamp_max(1).exp(),
            2 * widths * (1 - cover).clamp_min(0.01).sqrt() - 2 * widths,
            length,
            _dot(away, away[:, :, 3:4]),
            _dot(away, away[:, :, 5:]),
            (_dot(away, _times(spread, away)).relu() + 1e-4).sqrt() / widths,
            (_dot(spread.flatten(3), spread.flatten(3)) + 1e-8).sqrt().sqrt() / widths,
            gap.log() + 2,
            depth.log(),
            (10 * (depth / usual - 1)).tanh(),
            (20 * (1 - _dot(offsets, offsets[:, :, -1:]) / (depth * usual))).tanh(),
        ]
        # A soft minimum, since the nearest anchor changes by jumps.
        distances = (-2 * WIDTHS[0] ** 2 * cover[:, :, 0]).relu().add(0.01).sqrt() - 0.1
        return torch.cat(clues, dim=-1).flatten(2), offsets, distances

    @torch.no_grad()
    def _moves(self, points: Tensor, guide: Tensor) -> Tensor:
        """(N, 3) for one cloud and its guide."""

        def displace(*arrays: np.ndarray) -> np.ndarray:
            return self.displace(*(self.widths.new_tensor(array)[None] for array in arrays))[0].numpy(force=True)

        places, cue = (cloud.double().numpy(force=True) for cloud in (points, guide))
        surface = np.random.default_rng(0).permutation(np.unique(places, axis=0))
        features = [Feature.of(piece, surface) for piece in guide_pieces(np.unique(cue, axis=0), surface)]
        return points.new_tensor(displacement(features, displace, places))


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(dim=-1, keepdim=True)


def _times(matrices: Tensor, vectors: Tensor) -> Tensor:
    return (matrices * vectors[..., None, :]).sum(dim=-1)
