"""The surface stage: from a scan and a shape prior's points to a signed distance field.

The scan is first joined by its trusted mirror images, which are marked as such: see `echoes`.
Both clouds are binned into a coarse grid, on which a U-Net with a transformer at its bottom decides the shape. The
field itself is implicit, as in convolutional occupancy networks: a small MLP reads the grid at any place, together with
the offsets to the nearest points of both clouds. Those keep sheets and struts that are thinner than a cell.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pointmend.learn.networks.echoes import ECHOES, Echoes, EchoNet
from pointmend.learn.networks.footing import FOOTING, footing, underfoot
from pointmend.learn.networks.layers.attention import Block, SelfAttention
from pointmend.learn.networks.layers.hints import LOCAL, OVERALL, HintTensors, silent_linear
from pointmend.learn.networks.layers.mlp import MLP, max_pool
from pointmend.learn.networks.pqdt.config import PQDTConfig
from pointmend.learn.networks.prediction import FieldValues
from pointmend.model.conventions import ECHO_MARKS, MARKS, PADDING
from pointmend.ops import gather, nearest_neighbors

CELLS = 16  # along each side of the finest grid
GRID_MARGIN = 0.16  # around the clouds, in the object's radius
LEAST_ASPECT = 0.3  # the grid's shortest side, over its longest
NEAREST_POINTS = 4
MOMENTS = 11  # for each cloud in a cell: see `_binned`
# Places at which training reads the field: near the prior, near the scan, underfoot, and anywhere.
TRAINING_PROBES = (608, 256, 128, 352)
SEEN_WEIGHT = 0.15  # how often a prior's point on the scan is probed, against one that is far from it


class Encoding(NamedTuple):
    """All that is needed to read the field anywhere. Everything is in the network's frame."""

    features: Tensor  # (B, CELLS, CELLS, CELLS, C)
    centre: Tensor  # (B, 1, 3) of the grid
    half: Tensor  # (B, 1, 3): half its sizes
    radius: Tensor  # (B, 1, 1): the object's, as far as the prior tells
    scan: Tensor  # (B, S, 3), and then its echoes
    prior: Tensor  # (B, M, 3)
    doubt: Tensor  # (B, M, 1): the prior's log errors, scaled to about -1 to 1
    hints: HintTensors
    marks: Tensor  # (B, S, MARKS + ECHO_MARKS)
    echoes: Echoes | None = None
    volume_range: Tensor | None = None  # (B, 2): the logs of a low and a high true volume, over the field's


class Residual(nn.Module):
    """A 3 x 3 x 3 convolution and a linear layer, added to a (B, X, Y, Z, C) grid."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.conv, self.out = (
            nn.LayerNorm(width),
            nn.Conv3d(width, width, 3, padding=1),
            nn.Linear(width, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.out(self.conv(self.norm(x).permute(0, 4, 1, 2, 3)).permute(0, 2, 3, 4, 1).relu())


def _coarser(x: Tensor) -> Tensor:
    """(B, 2n, 2n, 2n, C) to (B, n, n, n, 8C)."""
    batch, half = len(x), x.shape[1] // 2
    return (
        x.reshape(batch, half, 2, half, 2, half, -1).permute(0, 1, 3, 5, 2, 4, 6).reshape(batch, half, half, half, -1)
    )


def _finer(x: Tensor) -> Tensor:
    """The inverse of `_coarser`."""
    batch, half = x.shape[:2]
    return x.reshape(batch, half, half, half, 2, 2, -1).permute(0, 1, 4, 2, 5, 3, 6).reshape(batch, *[2 * half] * 3, -1)


class SurfaceNet(nn.Module):
    cells: Tensor
    corners: Tensor
    scatter: Tensor

    def __init__(self, config: PQDTConfig) -> None:
        super().__init__()
        width, echo_width = config.surface_width, config.echo_width
        middle, wide, hidden = 3 * width, 8 * width, 4 * width
        self.embed = nn.Linear(2 * MOMENTS + LOCAL, width)
        self.fine_in = Residual(width)
        self.to_middle, self.mirrored = nn.Linear(8 * width, middle), nn.Linear(3 * middle, middle)
        self.middle_in = Residual(middle)
        self.to_coarse = nn.Linear(8 * middle, wide)
        self.position = nn.Parameter(0.2 * torch.randn(1, 1, (CELLS // 4) ** 3 * wide))
        self.overall = MLP([OVERALL + 7, hidden, wide])
        self.blocks = nn.ModuleList(
            Block(SelfAttention(wide, 4), wide, config.surface_mlp_ratio * wide) for _ in range(config.surface_blocks)
        )
        self.from_coarse = nn.Sequential(nn.LayerNorm(wide), nn.Linear(wide, 8 * middle))
        self.middle_out = nn.Sequential(Residual(middle), Residual(middle))
        self.from_middle = nn.Sequential(nn.LayerNorm(middle), nn.Linear(middle, 16 * width))
        self.fine_out, self.skip = Residual(width), nn.Linear(width, width)
        self.head = MLP([2 * width + 14 + LOCAL, hidden, hidden, 2])
        # For the cells, for the whole and for the places that are read.
        sizes = (width, wide, 2 * width)
        self.marks = nn.ModuleList(silent_linear(MARKS, size) for size in sizes if config.takes_marks)
        self.echo_marks = nn.ModuleList(silent_linear(ECHO_MARKS, size) for size in sizes if echo_width)
        self.footing = silent_linear(2 * FOOTING, 2 * width) if config.finds_footing else None
        self.echoes = EchoNet(echo_width) if echo_width else None
        self.volume = (
            nn.Sequential(nn.LayerNorm(2 * wide), MLP([2 * wide, hidden, 2])) if config.gauges_volume else None
        )

        steps = (torch.arange(CELLS) + 0.5) * (2 / CELLS) - 1
        self.register_buffer("cells", torch.cartesian_prod(steps, steps, steps), False)
        self.register_buffer("corners", torch.cartesian_prod(*[torch.arange(2)] * 3), False)
        # Fixed, so that validation repeats.
        self.register_buffer(
            "scatter", torch.randn(sum(TRAINING_PROBES), 3, generator=torch.Generator().manual_seed(0)), False
        )

    def forward(
        self, scan: Tensor, prior: Tensor, log_error: Tensor, hints: HintTensors, marks: Tensor | None
    ) -> tuple[FieldValues, Encoding]:
        """The field at places for training. They follow the inputs alone: following the truth would give it away."""
        encoding = self.encode(scan, prior, log_error, hints, marks)
        scatter = torch.randn_like(self.scatter) if self.training else self.scatter
        to_prior, to_scan, to_feet, anywhere = scatter.split(TRAINING_PROBES)
        spread = torch.linspace(0.015, 0.11, TRAINING_PROBES[0], device=scan.device)[:, None] * encoding.radius
        own = scan[:, torch.arange(TRAINING_PROBES[1], device=scan.device) % scan.shape[1]]
        own = torch.where(own < PADDING, own, scan[:, :1])
        if (echoes := encoding.echoes) is not None:
            heard = echoes.points[:, :: 2 * ECHOES // TRAINING_PROBES[1]]
            first, second = own.chunk(2, dim=1)
            own = torch.cat([first, torch.where(heard < PADDING, heard, second)], dim=1)
        places = [
            _mostly_unseen(prior, scan, encoding.radius, TRAINING_PROBES[0]) + to_prior * spread,
            own + 0.035 * encoding.radius * to_scan,
            underfoot(torch.cat([scan, prior], dim=1), hints.ground, TRAINING_PROBES[2])
            + 0.025 * encoding.radius * to_feet,
            encoding.centre + encoding.half * torch.erf(anywhere * 0.5**0.5),
        ]
        return self.read(encoding, torch.cat(places, dim=1)), encoding

    def encode(
        self, scan: Tensor, prior: Tensor, log_error: Tensor, hints: HintTensors, marks: Tensor | None
    ) -> Encoding:
        """A (B, S, 3) evenly spread scan, padded with far points, and a (B, M, 3) prior with its (B, M) log errors."""
        echoes, count = None, scan.shape[1]
        marks = scan.new_zeros(len(scan), count, MARKS) if marks is None else marks[:, :count]
        if self.echoes is not None:
            centre, _, radius = _extent(prior, None)
            echoes = self.echoes(scan, prior, log_error, hints, marks, centre, radius)
        with torch.no_grad():
            centre, half, radius = _extent(prior, echoes)
            half = half + GRID_MARGIN * radius
            half = half.maximum(LEAST_ASPECT * half.amax(dim=-1, keepdim=True))
            doubt = log_error[..., None] - radius.log() + 3.2
            marks = F.pad(marks, (0, ECHO_MARKS))
            if echoes is not None:
                scan, marks = torch.cat([scan, echoes.points], dim=1), torch.cat([marks, echoes.marks], dim=1)
            own = _binned((scan - centre) / half, F.pad(marks, (1, 0), value=1))
            channels = torch.cat(
                [own[..., :MOMENTS], _binned((prior - centre) / half, doubt), hints.at(centre + half * self.cells)],
                dim=-1,
            )
            overall = torch.cat(
                [hints.overall()[:, None], 2 * centre, 2 * (half / radius).log() + 1, 2 * radius.log()], -1
            )

        cells = self._marked(0, self.embed(channels), own[..., MOMENTS:])
        shares = torch.cat([marks[:, :count, :MARKS].mean(dim=1), marks[..., MARKS:].mean(dim=1)], dim=-1)
        whole = self._marked(1, self.overall(overall), shares[:, None])
        fine = self.fine_in(cells.unflatten(1, (CELLS,) * 3))
        middle = self.to_middle(_coarser(fine))
        # Most objects mirror themselves about the middle of their box, along one of the frame's axes.
        middle = self.middle_in(middle + self.mirrored(torch.cat([middle.flip(axis) for axis in (1, 2, 3)], dim=-1)))
        coarse = self.to_coarse(_coarser(middle))
        tokens = coarse.flatten(1, 3) + self.position.view(1, -1, coarse.shape[-1]) + whole
        for block in self.blocks:
            tokens = block(tokens, tokens)
        middle = self.middle_out(middle + _finer(self.from_coarse(tokens).unflatten(1, coarse.shape[1:4])))
        detail, context = _finer(self.from_middle(middle)).chunk(2, dim=-1)
        features = torch.cat([self.fine_out(self.skip(fine) + detail), context], dim=-1).float()
        volume_range = None
        if self.volume is not None:
            logs = self.volume(torch.cat([tokens.mean(dim=1), max_pool(tokens, 1)], dim=-1)).float() - 1.5
            volume_range = F.softplus(logs) * logs.new_tensor([-1, 1])
        return Encoding(features, centre, half, radius, scan, prior, doubt, hints, marks, echoes, volume_range)

    def _marked(self, reader: int, x: Tensor, marks: Tensor) -> Tensor:
        for layers, own in ((self.marks, marks[..., :MARKS]), (self.echo_marks, marks[..., MARKS:])):
            x = x + layers[reader](3 * own) if layers else x
        return x

    def read(self, encoding: Encoding, places: Tensor) -> FieldValues:
        """The field at (B, Q, 3) places."""
        with torch.no_grad():
            to_scan, scan_gaps, measured = _offsets(places, encoding.scan, encoding.radius)
            to_prior, prior_gaps, nearest = _offsets(places, encoding.prior, encoding.radius)
            doubt = gather(encoding.doubt, nearest[:, :2]).mean(dim=1)
            local = torch.cat([to_scan, scan_gaps, to_prior, prior_gaps, doubt], dim=-1)
            given = encoding.hints.at(places)
        x = self._interpolate(encoding.features, (places - encoding.centre) / encoding.half)
        x = self._marked(2, x, gather(encoding.marks, measured).mean(dim=1))
        if self.footing is not None:
            clouds = (encoding.scan, measured[:, 0]), (encoding.prior, nearest[:, 0])
            feet = [footing(places, *each, encoding.hints.ground, encoding.radius[..., 0]) for each in clouds]
            x = x + self.footing(6 * torch.cat(feet, dim=-1))
        # The grid can learn a normal in its first channels, and this product then tells the side of the scan.
        side = (x[..., :3] * to_scan).mT.sum(dim=1)[..., None]
        distance, near = self.head(torch.cat([x, local, side, given], dim=-1)).float().unbind(dim=-1)
        return FieldValues(places, 0.05 * distance, 2 * near)

    def _interpolate(self, features: Tensor, places: Tensor) -> Tensor:
        """Trilinear, at (B, Q, 3) places in -1 to 1. On a CPU a weighted bag is much faster than `grid_sample`."""
        index = ((places + 1) * (CELLS / 2) - 0.5).clamp(0.0, CELLS - 1.001)
        if torch.compiler.is_exporting():  # ONNX has no bags, so a kernel of ours stands in
            given, shape = (features.flatten(1, 3), index), (*places.shape[:2], features.shape[-1])
            return torch.onnx.ops.symbolic(
                "pointmend::trilinear", given, {"count": CELLS}, dtype=features.dtype, shape=shape
            )
        first = index.floor()
        x, y, z = (torch.stack([1 - share, share], dim=1) for share in (index - first).mT.unbind(dim=1))
        weights = ((x[:, :, None] * y[:, None]).flatten(1, 2)[:, :, None] * z[:, None]).flatten(1, 2).mT
        strides = self.corners.new_tensor([CELLS**2, CELLS, 1])
        starts = CELLS**3 * torch.arange(len(places), device=places.device)[:, None]
        rows = ((first.long() * strides).sum(dim=-1) + starts)[..., None] + (self.corners * strides).sum(dim=-1)
        found = F.embedding_bag(
            rows.view(-1, 8), features.flatten(0, 3), per_sample_weights=weights.reshape(-1, 8), mode="sum"
        )
        return found.view(*places.shape[:2], -1)


def _extent(prior: Tensor, echoes: Echoes | None) -> tuple[Tensor, Tensor, Tensor]:
    """The (B, 1, 3) middle and half sizes and the (B, 1, 1) radius of the prior and its echoes, without strays."""
    low, high = -_upper_quantile(-prior, 0.004), _upper_quantile(prior, 0.004)
    if echoes is not None:
        heard = torch.where(echoes.kept[..., None], echoes.points, (low + high) / 2)
        low, high = low.minimum(-_nearly_largest(-heard)), high.maximum(_nearly_largest(heard))
    centre = (low + high) / 2
    radius = _upper_quantile((prior - centre).norm(dim=-1, keepdim=True), 0.01).clamp_min(0.2)
    if echoes is not None:
        radius = radius.maximum(_nearly_largest((heard - centre).norm(dim=-1, keepdim=True)))
    return centre, (high - low) / 2, radius


def _upper_quantile(values: Tensor, share: float) -> Tensor:
    """(B, 1, C): what this share of the (B, N, C) values exceeds."""
    place = share * (values.shape[1] - 1)
    above, below = values.topk(int(place) + 2, dim=1).values[:, -2:].chunk(2, dim=1)
    return above + (place - int(place)) * (below - above)


def _nearly_largest(values: Tensor) -> Tensor:
    return values.topk(4, dim=1).values[:, -1:]


def _mostly_unseen(prior: Tensor, scan: Tensor, radius: Tensor, count: int) -> Tensor:
    """(B, count, 3) of the prior's points. Restoring fits the surface to the scan anyway, so few are taken there."""
    gaps = (gather(scan, nearest_neighbors(prior, scan, 1)[..., 0]) - prior).norm(dim=-1) / radius[..., 0]
    totals = (gaps / 0.04 - 1).clamp(SEEN_WEIGHT, 1).cumsum(dim=1)
    marks = (torch.arange(count, device=prior.device) + 0.5) / count * totals[:, -1:]
    return gather(prior, torch.searchsorted(totals, marks).clamp_max(prior.shape[1] - 1))


def _binned(points: Tensor, values: Tensor) -> Tensor:
    """(B, CELLS ** 3, MOMENTS + V - 1) for (B, N, 3) points in -1 to 1 with (B, N, V) values.

    The channels are a cell's count, the mean of the first value, the first two moments, and the other values' means.
    """
    index = (points + 1) * (CELLS / 2)
    cell = index.floor()
    inside = ((cell >= 0) & (cell < CELLS)).all(dim=-1, keepdim=True)
    offsets = 2 * (index - cell) - 1
    rows = (cell.clamp(0, CELLS - 1).long() * cell.new_tensor([CELLS**2, CELLS, 1]).long()).sum(dim=-1)
    rows = rows + CELLS**3 * torch.arange(len(points), device=points.device)[:, None]
    moments = [
        torch.ones_like(values[..., :1]),
        values[..., :1],
        2 * offsets,
        2 * offsets.square(),
        3 * offsets * offsets.roll(1, dims=-1),
        values[..., 1:],
    ]
    sums = points.new_zeros(len(points) * CELLS**3, MOMENTS + values.shape[-1] - 1)
    sums.index_add_(0, rows.flatten(), (torch.cat(moments, dim=-1) * inside).flatten(0, 1))
    count = sums[:, :1]
    return torch.cat([count.log1p(), sums[:, 1:] / count.clamp_min(1)], dim=-1).view(len(points), CELLS**3, -1)


def _offsets(places: Tensor, cloud: Tensor, radius: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """From each place to its nearest points: their weighted mean offset (B, Q, 3), three lengths, and (B, K, Q) rows.

    The places are the last axis in between, since onnxruntime is slow along a short one.
    """
    nearest = nearest_neighbors(places, cloud, NEAREST_POINTS).mT
    offsets = ((gather(cloud, nearest) - places[:, None]) / radius[..., None]).mT
    squares = offsets.square().sum(dim=2)
    weights = 1 / (squares + 4e-4)
    mean = (weights[:, :, None] * offsets).sum(dim=1) / weights.sum(dim=1, keepdim=True)
    lengths = torch.cat([mean.square().sum(dim=1, keepdim=True), squares[:, :1], squares[:, -1:]], dim=1).sqrt()
    return (2 * mean / (lengths[:, :1] + 0.04)).mT, ((lengths + 0.01).log() + 2.8).mT, nearest
