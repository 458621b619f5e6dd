"""Echoes: copies of a scan's points under its likely symmetries, each with the chance that it lies on the object.

A small PointNet judges each plane from how the mirror image meets the scan, the prior and the hints. The planes that
promise the most new surface then mirror the scan, and the best two together turn it about their common line.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pointmend.learn.networks.layers.hints import LOCAL, OVERALL, HintTensors
from pointmend.learn.networks.layers.mlp import MLP, JointLinear, max_pool
from pointmend.learn.networks.layers.precision import full_precision
from pointmend.learn.networks.mirrors import SCAN_TARGETS, Outline, alike, dot, find_mirrors, mirrored
from pointmend.model.conventions import PADDING
from pointmend.ops import gather, nearest_neighbors

MIRRORS = 3  # planes that mirror the whole scan
ECHOES = 1024  # the most that are passed on
LEAST_GAP = 0.05  # in the object's radius: nearer to the scan than this, an echo tells nothing new
SPACINGS = 1.4  # the same, in the spacing of a scan that had to be thinned
LEAST_TRUST = -0.2  # the logit below which an echo is left out
CLUES = 10  # see `_clues`


class Trust(NamedTuple):
    """Mirrored points, and what the network thinks of them."""

    places: Tensor  # (B, N, 3)
    logits: Tensor  # (B, N) that a place is on the true surface
    new: Tensor  # (B, N): which are away from the scan


class Echoes(NamedTuple):
    points: Tensor  # (B, ECHOES, 3), padded with far points
    marks: Tensor  # (B, ECHOES, MARKS + ECHO_MARKS): their sources' and their own
    judged: Trust  # every point that was considered, for training

    @property
    def kept(self) -> Tensor:
        return self.points[..., 0] < PADDING


class _Space(NamedTuple):
    """The object's unit sphere, in which planes are found, and what is known in it."""

    centre: Tensor  # (B, 1, 3)
    radius: Tensor  # (B, 1, 1)
    scan: Tensor  # (B, S, 3)
    outline: Outline
    hints: HintTensors
    least_gap: Tensor  # (B, 1, 1)


class EchoNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.describe = MLP([CLUES + LOCAL, width, width])
        self.judge_plane = MLP([2 * width + OVERALL + 7, 2 * width, width])
        self.compare = MLP([2 * width, 2 * width, width])
        self.compose = MLP([2 * width + 1, 2 * width, width])
        self.join, self.head = JointLinear(width, width), nn.Linear(width, 1)

    def forward(
        self,
        scan: Tensor,
        prior: Tensor,
        log_error: Tensor,
        hints: HintTensors,
        marks: Tensor,
        centre: Tensor,
        radius: Tensor,
    ) -> Echoes:
        """The first five are as for `SurfaceNet.encode`; the others are the (B, 1, 3) and (B, 1, 1) of the prior."""
        with torch.no_grad(), full_precision(scan):
            own = (scan - centre) / radius
            outline = Outline.of(own, (prior - centre) / radius, log_error.exp() / radius[..., 0])
            # In farthest-point order, the last point's gap is the widest that the sampling left.
            steps = own[:, :-1] - own[:, -1:]
            spacing = dot(steps, steps).amin(dim=1).sqrt()[:, None, None]
            space = _Space(centre, radius, own, outline, hints, (SPACINGS * spacing).clamp_min(LEAST_GAP))
            planes, sources = find_mirrors(outline, hints.ground[:, :3]), outline.sources()
            places, clues, new = _clues(space, sources, _reflected(sources, planes))
        features = self.describe(clues).relu()
        contexts = self._contexts(features, new, planes, hints)
        logits = self._logits(features, contexts)
        probed = Trust(places, logits.flatten(1), new.flatten(1))

        with torch.no_grad(), full_precision(scan):
            best = _most_promising(planes, ((logits.sigmoid() - 0.15) * new).sum(dim=-1))
            planes, sources = gather(planes, best), outline.rows(slice(SCAN_TARGETS))
            images = _reflected(sources, planes)
            turned = _reflected(Outline(*(values[:, :1] for values in images)), planes[:, 1:2])
            images = Outline(*(torch.cat(pair, dim=1) for pair in zip(images, turned, strict=True)))
            places, clues, new = _clues(space, sources, images)
            cosine = dot(planes[:, :1, :3], planes[:, 1:2, :3]).abs()[..., None]
        contexts = gather(contexts, best)
        contexts = torch.cat([contexts, self.compose(contexts[:, :1], contexts[:, 1:2], cosine)], dim=1)
        whole = Trust(places, self._logits(self.describe(clues).relu(), contexts).flatten(1), new.flatten(1))
        judged = Trust(*(torch.cat([a, b[:, ::3]], dim=1) for a, b in zip(probed, whole, strict=True)))

        # The scan's first rows are spread the widest, so they go first if there are too many.
        rows = torch.arange(whole.logits.shape[1], device=scan.device) % SCAN_TARGETS
        logits = whole.logits.detach()
        kept = whole.new & (logits > LEAST_TRUST)
        order = (kept * (logits.sigmoid() + 1 - rows / SCAN_TARGETS)).topk(ECHOES, dim=1).indices
        points = torch.where(kept.gather(1, order)[..., None], gather(places, order), PADDING)
        trust = torch.stack([torch.ones_like(logits), 2 - 3 * logits.sigmoid()], dim=-1) * kept[..., None]
        return Echoes(points, torch.cat([gather(marks, rows[order]), gather(trust, order)], dim=-1), judged)

    def _contexts(self, features: Tensor, new: Tensor, planes: Tensor, hints: HintTensors) -> Tensor:
        """(B, P, C) for the (B, P, 4) planes, from their points' (B, P, N, C) features, and from each other."""
        overall, normals = hints.overall()[:, None], planes[..., :3]
        known = (hints.ground[:, None, :3], hints.towards()[:, None])
        pose = [normals.abs(), 3 * planes[..., 3:].abs(), *(dot(normals, other).abs()[..., None] for other in known)]
        # Where an image falls on the scan it can be checked, and where it is new it has to be plausible.
        groups = torch.stack([new, ~new], dim=2).to(features.dtype)
        pooled = (groups @ features / (groups.sum(dim=-1, keepdim=True) + 8)).flatten(2)
        own = self.judge_plane(torch.cat([pooled, *pose, 2 * new.float().mean(dim=-1, keepdim=True)], -1), overall)
        return own + self.compare(own, max_pool(own, 1, keepdim=True))

    def _logits(self, features: Tensor, contexts: Tensor) -> Tensor:
        return 2 * self.head((self.join(features) + contexts[:, :, None]).relu()).float()[..., 0]


def _reflected(cloud: Outline, planes: Tensor) -> Outline:
    """A (B, P or 1, N, ...) cloud in each of the (B, P, 4) planes."""
    through_origin = planes * planes.new_tensor([1, 1, 1, 0])
    errors = cloud.errors.expand(-1, planes.shape[1], -1)
    return Outline(mirrored(cloud.points, planes), mirrored(cloud.normals, through_origin), errors)


def _clues(space: _Space, sources: Outline, images: Outline) -> tuple[Tensor, Tensor, Tensor]:
    """For (B, P, N, ...) images: their (B, P * N, 3) places, (B, P, N, CLUES + LOCAL) clues, and which are new."""
    flat, match = images.points.flatten(1, 2), space.outline.nearest(images.points)
    to_scan = (gather(space.scan, nearest_neighbors(flat, space.scan, 1)[..., 0]) - flat).view_as(images.points)
    misses, moves, reach = images.points - match.points, images.points - sources.points, dot(flat, flat)
    gaps, apart = dot(to_scan, to_scan), dot(misses, misses)
    squares = [gaps, apart, dot(misses, match.normals) ** 2, match.errors**2, images.errors**2, dot(moves, moves) / 16]
    lengths = 0.5 * (torch.stack(squares).clamp_max(1) + 2e-5).log() + 3
    real = (dot(sources.points, sources.points) < PADDING).expand_as(gaps)
    others = [
        2 * dot(images.normals, match.normals) ** 2 - 1,
        2 * dot(images.normals, sources.normals).abs() - 1,
        reach.view_as(gaps).clamp_max(4).sqrt(),
        1 - real.float(),
    ]
    places = flat * space.radius + space.centre
    clues = torch.cat([lengths, torch.stack(others)]).permute(1, 2, 3, 0)
    clues = torch.cat([clues, space.hints.at(places).view(*gaps.shape, -1)], dim=-1)
    return places, clues, real & (gaps > space.least_gap**2)


def _most_promising(planes: Tensor, gains: Tensor) -> Tensor:
    """(B, MIRRORS) indices of (B, P, 4) planes with high (B, P) gains, no two of them alike."""
    chosen = []
    for _ in range(MIRRORS):
        chosen.append(gains.argmax(dim=1, keepdim=True))
        gains = gains - 1000 * alike(planes, gather(planes, chosen[-1]))
    return torch.cat(chosen, dim=1)
