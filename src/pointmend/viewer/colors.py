"""The ways to colour a scene, each with its legend."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from pointmend.cloud import Origin, PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.surface import as_points
from pointmend.viewer.scene import Scene, merge_duplicates

Color = tuple[int, int, int]

MODES = ("distance", "origin", "rgb", "height", "confidence", "plain")  # `auto` takes the first that applies
REFERENCE_MESH_POINTS = 500_000

ORIGIN_COLORS = {Origin.MEASURED: (104, 156, 222), Origin.CORRECTED: (72, 190, 160), Origin.GENERATED: (250, 160, 66)}
GREY = (200, 203, 208)
NO_VALUE = 255  # the palette's last row; the rows before it are a ramp
HEIGHT_RAMP = [(74, 96, 190), (76, 160, 214), (96, 200, 170), (200, 222, 110), (252, 206, 92)]
DISTANCE_RAMP = [(84, 130, 214), (140, 204, 220), (250, 226, 130), (246, 146, 64), (208, 48, 52)]


@dataclass
class Legend:
    """Labelled swatches, and a ramp between two labels."""

    title: str
    swatches: list[tuple[str, Color]] = field(default_factory=list)
    ends: tuple[str, str] | None = None


@dataclass
class Coloring:
    """For each panel, uint8 values: (N,) rows of the palette, or (N, 3) colours."""

    values: list[np.ndarray]
    palette: np.ndarray
    legend: Legend

    def colors(self, panel: int) -> np.ndarray:
        values = self.values[panel]
        return values if values.ndim == 2 else self.palette[values]


def check_mode(color: str, has_reference: bool) -> str:
    """The mode's proper name. Refuses what is wrong whatever the clouds hold."""
    mode = color.strip().lower()
    if mode not in ("auto", *MODES):
        raise PointmendError(f"unknown colouring '{color}': choose from auto, {', '.join(sorted(MODES))}")
    if mode == "distance" and not has_reference:
        raise PointmendError("colouring by distance needs a reference (--reference FILE)")
    return mode


def colorings(scene: Scene, color: str, reference: PointCloud | None) -> tuple[dict[str, Coloring], str]:
    """Every colouring that the scene's clouds allow, and the name of the one that `color` asks for."""
    mode = check_mode(color, reference is not None)
    clouds = [panel.cloud for panel in scene.panels]
    candidates = {
        "distance": None if reference is None else _by_distance(clouds, reference),
        "origin": _by_origin(clouds),
        "rgb": _by_rgb(clouds),
        "height": _by_height(scene),
        "confidence": _by_confidence(clouds),
        "plain": _plain(clouds),
    }
    found = {name: coloring for name in MODES if (coloring := candidates[name])}
    if mode != "auto" and mode not in found:
        titles = ", ".join(panel.title for panel in scene.panels)
        raise PointmendError(f"{titles}: no {mode} values to colour by; choose from {', '.join(sorted(found))}")
    return found, next(iter(found)) if mode == "auto" else mode


def _plain(clouds: list[PointCloud]) -> Coloring:
    values = [np.zeros(len(cloud), np.uint8) for cloud in clouds]
    return Coloring(values, _palette([ORIGIN_COLORS[Origin.MEASURED]]), Legend(""))


def _by_rgb(clouds: list[PointCloud]) -> Coloring | None:
    own = [_eight_bit_colors(cloud) for cloud in clouds]
    if all(colors is None for colors in own):
        return None
    values = [
        np.full(len(cloud), NO_VALUE, np.uint8) if colors is None else colors
        for cloud, colors in zip(clouds, own, strict=True)
    ]
    swatches = [("no colour", GREY)] if any(colors is None for colors in own) else []
    return Coloring(values, _palette([GREY]), Legend("", swatches))


def _eight_bit_colors(cloud: PointCloud) -> np.ndarray | None:
    """LAS files often hold 8-bit values, or only zeros, in their 16-bit fields, so the values decide the range."""
    colors = cloud.attributes.get("color")
    if colors is None or colors.shape[1:] not in ((3,), (4,)) or not colors[:, :3].any():
        return None
    values = np.nan_to_num(colors[:, :3].astype(np.float32))
    full = 65535 if values.max() > 255 else 1 if colors.dtype.kind == "f" and values.max() <= 1 else 255
    return np.rint(np.clip(values / full, 0, 1) * 255).astype(np.uint8)


def _by_origin(clouds: list[PointCloud]) -> Coloring | None:
    """A cloud that was never restored counts as measured."""
    own = [_scalar(cloud, "origin") for cloud in clouds]
    marked = [len(values) > 0 and np.isin(values, list(Origin)).all() for values in own]
    if not any(marked):
        return None
    codes = [
        values.astype(np.uint8) if known else np.full(len(values), Origin.MEASURED, np.uint8)
        for values, known in zip(own, marked, strict=True)
    ]
    palette = _palette([GREY])
    palette[list(ORIGIN_COLORS)] = list(ORIGIN_COLORS.values())
    present = [origin for origin in Origin if any((values == origin).any() for values in codes)]
    return Coloring(codes, palette, Legend("", [(origin.name.lower(), ORIGIN_COLORS[origin]) for origin in present]))


def _by_confidence(clouds: list[PointCloud]) -> Coloring | None:
    values = [_scalar(cloud, "confidence") for cloud in clouds]
    if not any(np.isfinite(part).any() for part in values):
        return None
    return _ramp("confidence", values, 0, 1, DISTANCE_RAMP[::-1])


def _by_height(scene: Scene) -> Coloring:
    heights = [panel.cloud.positions @ scene.up for panel in scene.panels]
    framed = np.concatenate([part[panel.framed] for part, panel in zip(heights, scene.panels, strict=True)])
    low, high = np.quantile(framed, [0.005, 0.995]) if len(framed) else (0, 0)
    return _ramp("height", heights, low, high, HEIGHT_RAMP)


def _by_distance(clouds: list[PointCloud], reference: PointCloud) -> Coloring:
    targets = as_points(reference, REFERENCE_MESH_POINTS, np.random.default_rng(0)).positions
    targets = targets[np.isfinite(targets).all(axis=1)]
    if not len(targets):
        raise PointmendError("the reference has no finite points")
    tree = KDTree(merge_duplicates(targets)[0], leafsize=32, balanced_tree=False)
    distances = [tree.query(cloud.positions, eps=0.05)[0] for cloud in clouds]
    worst = max((np.quantile(part, 0.98) or part.max() for part in distances if len(part)), default=0.0)
    return _ramp("distance to reference", distances, 0, worst, DISTANCE_RAMP)


def _scalar(cloud: PointCloud, name: str) -> np.ndarray:
    """The attribute as floats; NaN where the cloud has no such number."""
    values = cloud.attributes.get(name)
    if values is None or values.size != len(cloud) or values.dtype.kind not in "iuf":
        return np.full(len(cloud), np.nan)
    return values.reshape(-1).astype(np.float64)


def _ramp(title: str, values: list[np.ndarray], low: float, high: float, stops: list[Color]) -> Coloring:
    span = (high - low) or 1.0
    steps = [np.rint(np.clip((part - low) / span, 0, 1) * (NO_VALUE - 1)) for part in values]
    codes = [np.nan_to_num(part, nan=NO_VALUE).astype(np.uint8) for part in steps]
    swatches = [("no value", GREY)] if any((part == NO_VALUE).any() for part in codes) else []
    decimals = int(np.clip(2 - np.floor(np.log10(span)), 0, 12))  # three digits of the span, whatever the offset
    first, last = (np.format_float_positional(round(end, decimals) + 0.0, trim="-") for end in (low, high))
    return Coloring(codes, _palette(stops), Legend(title, swatches, (first, last)))


def _palette(stops: list[Color]) -> np.ndarray:
    places = np.linspace(0, len(stops) - 1, NO_VALUE)
    ramp = np.stack([np.interp(places, range(len(stops)), channel) for channel in zip(*stops, strict=True)], axis=1)
    return np.vstack([np.rint(ramp), GREY]).astype(np.uint8)
