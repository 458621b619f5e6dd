"""A form of `Mixture` that keeps the shapes on the training device and damages a whole batch there at once."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, where
from torch.nn.functional import normalize

from pointmend.data import device_damage as damage
from pointmend.data.damage import FEWEST_POINTS
from pointmend.data.device_damage import Dice, hidden_away
from pointmend.data.mixture import LEAST_GAP, Mixture
from pointmend.data.pair import Batch
from pointmend.data.shape import EVEN_POINTS
from pointmend.geometry.frame import describe_box, input_frame
from pointmend.ops import farthest_points, gather, nearest_distances, nearest_neighbors

SURFACE_POINTS = 8192
OCCLUDER_POINTS = 2048  # these replace as many of the object's own
SCAN_POINTS = 2048


@dataclass(frozen=True)
class Scan:
    """(B, N) rows, of which the first of each sample are `valid`."""

    clean: Tensor
    normals: Tensor
    foreign: Tensor
    valid: Tensor


class DeviceMixture:
    """Gives the labels of `Mixture`. Views come from a depth image of the surface points, and not from the mesh.

    Only the frames are found on the host, from each sample's few hundred input points, by the code that restoring uses.
    """

    def __init__(self, mixture: Mixture, device: torch.device) -> None:
        self.config, self.device = mixture.config, device
        targets, surfaces = [], []
        for shape in mixture.shapes:
            targets.append(np.resize(shape.points, (self.config.target_points, 3)))
            start = EVEN_POINTS if len(shape.points) >= 3 * EVEN_POINTS else 0
            surfaces.append(np.resize(np.hstack([shape.points, shape.normals])[start:], (SURFACE_POINTS, 6)))
        self.targets, self.surfaces = (torch.from_numpy(np.stack(rows)).to(device) for rows in (targets, surfaces))
        self.kinds = list(mixture.kinds)
        self.kind_odds = self._tensor(list(mixture.kinds.values()))
        self.odds = self._tensor(np.diff(mixture.odds, prepend=0))
        self.vehicles, self.occluders = (
            self._tensor(np.isin(np.arange(len(mixture)), rows or [0]))
            for rows in (mixture.vehicles, mixture.occluders)
        )

    def _tensor(self, values: object) -> Tensor:
        return torch.from_numpy(np.array(values, np.float32)).to(self.device)

    def batch(self, count: int, rng: np.random.Generator) -> Batch:
        """Pairs that depend on nothing but the generator and the kind of device."""
        dice = Dice(count, torch.Generator(self.device).manual_seed(int(rng.integers(2**62))))
        drawn = dice.pick(self.kind_odds)[:, None]

        def is_kind(*names: str) -> Tensor:
            return self._tensor([kind in names for kind in self.kinds]).bool()[drawn]

        occluded, viewed, whole = is_kind("occlusion"), is_kind("view", "views", "occlusion"), is_kind("whole")
        points, normals, target = self._posed(
            where(occluded[:, 0], dice.pick(self.vehicles), dice.pick(self.odds)), dice
        )
        sensor = _sensor(dice, low=occluded)
        points, normals, foreign, boxed = self._with_occluder(points, normals, occluded, sensor, dice)

        corner = dice.normal(1, 3).sign()
        viewpoint = where(
            dice.chance(0.6, 1, 1), corner, normalize(dice.normal(1, 3), dim=-1) * dice.log_uniform(0.9, 4, 1, 1)
        )
        cropped = damage.crop_mask(points, viewpoint, dice.uniform(0.15, 0.8, 1)) & ~foreign
        density = _density(points, normals, sensor) * boxed
        if "views" in self.kinds and self.config.views:
            density = density + is_kind("views") * _density(points, normals, _sensor(dice, low=occluded))
        viewed = viewed & (((density > 0) & ~foreign).sum(dim=1, keepdim=True) >= 4 * FEWEST_POINTS)
        density = where(viewed, density, where(whole, 1.0, cropped.float()))

        # Sampling without replacement in proportion to the density: the largest of density / exponential win.
        keys, rows = (density / -dice.uniform(1e-7, 1 - 1e-7, SURFACE_POINTS).log()).topk(SCAN_POINTS, dim=1)
        size = where(dice.chance(0.15, 1), dice.log_uniform(200, SCAN_POINTS, 1), SCAN_POINTS)
        valid = (keys > 0) & (torch.arange(SCAN_POINTS, device=self.device) < size)
        scan = Scan(gather(points, rows), gather(normals, rows), foreign.gather(1, rows), valid)
        bent = scan.clean + is_kind("deform")[..., None] * damage.gabor_shift(scan.clean, dice)
        raw, outlier = _noisy(bent, valid, viewed, sensor, dice)
        labels = _patch_labels(raw, bent, scan, outlier, self.config.patches, dice) if self.config.patches else {}
        degraded, more = self._input(raw, bent, scan, outlier, target, dice)
        more["unseen"] &= ~whole
        return self._framed(degraded, target, labels | more, valid.sum(dim=1), rng)

    def _posed(self, index: Tensor, dice: Dice) -> tuple[Tensor, Tensor, Tensor]:
        mirror = where(dice.chance(0.5, 1, 3) & self._tensor([1, 0, 1]).bool(), -1.0, 1.0)
        stretch = (dice.uniform(-1, 1, 1, 3) * self.config.stretch).exp() * mirror
        stretch = stretch / (self.targets[index] * stretch).norm(dim=-1).amax(dim=1)[:, None, None]
        points, normals = self.surfaces[index].split(3, dim=-1)
        return points * stretch, normalize(normals / stretch, dim=-1), self.targets[index] * stretch

    def _with_occluder(
        self, points: Tensor, normals: Tensor, occluded: Tensor, sensor: Tensor, dice: Dice
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The scene's points and normals, which of them are foreign, and which lie in a loose box around the object."""
        level, up = self._tensor([1, 0, 1]), self._tensor([0, 1, 0])
        low, high = points.amin(dim=1, keepdim=True), points.amax(dim=1, keepdim=True)
        middle, half = (low + high) / 2, (high - low) / 2
        side = normalize((normalize(sensor, dim=-1) + 0.5 * dice.normal(1, 3)) * level, dim=-1)
        edge = (half / side.abs().clamp_min(1e-9))[..., ::2].amin(dim=-1, keepdim=True)
        foot = (middle + (edge + dice.uniform(0.02, 0.25, 1, 1)) * side) * level + low * up
        other, other_normals = self.surfaces[dice.pick(self.occluders)].split(3, dim=-1)
        other = foot + (other - other.amin(dim=1, keepdim=True) * up) * dice.uniform(0.25, 0.65, 1, 1)
        foreign = occluded & (torch.arange(SURFACE_POINTS, device=self.device) < OCCLUDER_POINTS)
        points, normals = where(foreign[..., None], other, points), where(foreign[..., None], other_normals, normals)
        reach = half * dice.uniform(1.1, 1.4, 1, 1) + dice.uniform(-0.4, 0.4, 1, 1).relu()
        return points, normals, foreign, ~foreign | ((points - middle).abs() <= reach).all(dim=-1)

    def _input(
        self, raw: Tensor, bent: Tensor, scan: Scan, outlier: Tensor, target: Tensor, dice: Dice
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The network's input, from which the patch network has taken most noise and outliers, and its labels."""
        size = self.config.input_points
        points = where(outlier[..., None], raw, raw + dice.uniform(0.3, 0.8, 1, 1) * (bent - raw))[:, : 3 * size]
        kept = (scan.valid & (~outlier | dice.chance(0.03, SCAN_POINTS)))[:, : 3 * size]
        rows = where(kept, torch.arange(kept.shape[1], device=self.device), 0)  # the others repeat the first point
        rows = rows.gather(1, farthest_points(gather(points, rows), size))
        clean, normals, foreign = (
            gather(scan.clean, rows),
            gather(scan.normals, rows),
            (scan.foreign | outlier).gather(1, rows),
        )
        shift = normals * ((clean - gather(bent, rows)) * normals).sum(dim=-1, keepdim=True) * ~foreign[..., None]

        points, count = gather(points, rows), kept.sum(dim=1, keepdim=True)
        probes, others = points[:, :32], hidden_away(points, torch.arange(size, device=self.device) < count)
        spacing = (gather(others, nearest_neighbors(probes, others, 2)[..., 1]) - probes).norm(dim=-1).clamp_max(0.15)
        spacing = spacing.mean(dim=1) * (3 * size / count[:, 0]).clamp(1.35, 3)
        return points, {
            "shift": shift,
            "foreign": foreign,
            "unseen": nearest_distances(target, hidden_away(clean, ~foreign)) > spacing.clamp_min(LEAST_GAP)[:, None],
            "distorted": shift.abs().amax(dim=(1, 2)) > 1e-4,
        }

    def _framed(
        self, degraded: Tensor, target: Tensor, labels: dict[str, Tensor], counts: Tensor, rng: np.random.Generator
    ) -> Batch:
        clouds, bounds = degraded.cpu().numpy(), torch.stack(target.aminmax(dim=1), dim=1).cpu().numpy()
        frames = [input_frame(cloud[:count]) for cloud, count in zip(clouds, counts.tolist(), strict=True)]
        boxes = [
            describe_box(frame, (low + high) / 2, np.diag(high - low) / 2) * (rng.random() < self.config.box)
            for frame, (low, high) in zip(frames, bounds + rng.normal(0, 0.01, bounds.shape), strict=True)
        ]
        centres = self._tensor([frame.centre for frame in frames])[:, None]
        turns = self._tensor([frame.axes.T / frame.scale for frame in frames])
        labels |= {
            "unit": self._tensor([frame.scale for frame in frames]),
            "box": self._tensor(boxes),
            "shift": labels["shift"] @ turns,
        }
        floats = {name: values.float() for name, values in labels.items()}
        return Batch((degraded - centres) @ turns, (target - centres) @ turns, None, floats)


def _sensor(dice: Dice, low: Tensor) -> Tensor:
    """(B, 1, 3) places: anywhere, or a little above the horizon."""
    angle, height = dice.uniform(0, 2 * np.pi, 1), where(low, dice.uniform(-0.05, 0.25, 1), dice.uniform(-0.05, 1, 1))
    held = torch.stack([angle.cos(), height, angle.sin()], dim=-1)
    direction = where((low | dice.chance(0.4, 1))[..., None], held, dice.normal(1, 3))
    return normalize(direction, dim=-1) * dice.log_uniform(1.7, 4, 1, 1)


def _density(points: Tensor, normals: Tensor, sensor: Tensor) -> Tensor:
    """How many of a camera's rays meet the surface around each point."""
    sight = points - sensor
    return damage.sight_mask(points, normals, sensor) * (normals * sight).sum(dim=-1).abs() / sight.norm(dim=-1) ** 3


def _noisy(points: Tensor, valid: Tensor, viewed: Tensor, sensor: Tensor, dice: Dice) -> tuple[Tensor, Tensor]:
    """The points with noise, some of them replaced by outliers, and which those are."""
    count = points.shape[1]
    heavy = where(viewed, dice.uniform(0.008, 0.016, 1), dice.uniform(0.008, 0.028, 1))
    sigma = where(dice.chance(0.6, 1), dice.log_uniform(0.001, 0.012, 1), heavy)
    sigma = sigma * (dice.uniform(0, 1, 1) >= where(viewed, 0.15, 0.45))
    along_sight = dice.normal(count, 1) * normalize(points - sensor, dim=-1)
    noise = where((viewed & dice.chance(0.4, 1))[..., None], along_sight, dice.normal(count, 3))

    outlier = valid & dice.chance(0.3, 1) & (dice.uniform(0, 1, count) < dice.uniform(0.002, 0.06, 1))
    outlier[:, 0] = False
    low, high = where(valid[..., None], points, points[:, :1]).aminmax(dim=1, keepdim=True)
    room = dice.uniform(0, 0.25, 1, 1) * (high - low).norm(dim=-1, keepdim=True)
    strays = torch.lerp(low - room, high + room, dice.uniform(0, 1, count, 3))
    return where(outlier[..., None], strays, points + sigma[..., None] * noise), outlier


def _patch_labels(raw: Tensor, bent: Tensor, scan: Scan, outlier: Tensor, count: int, dice: Dice) -> dict[str, Tensor]:
    rows = (dice.uniform(0, 1, count) * scan.valid.sum(dim=1, keepdim=True)).long().clamp_max(SCAN_POINTS - 1)
    points, sizes, axes, radii = damage.cut_patches(raw, scan.valid, rows)
    own, stray = gather(raw, rows), outlier.gather(1, rows)
    rows = where(stray, nearest_neighbors(own, hidden_away(bent, scan.valid), 1)[..., 0], rows)
    move = gather(bent, rows) - own
    return {
        "patch_points": points,
        "patch_sizes": sizes,
        "patch_move": (axes @ move[..., None])[..., 0] / radii[..., None],
        "patch_normal": (axes @ gather(scan.normals, rows)[..., None])[..., 0],
        "patch_stray": stray & (move.norm(dim=-1) > LEAST_GAP),
    }
