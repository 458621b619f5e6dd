"""A sensor's frame with its restored objects, each in its box, as one panel."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.viewer.layer import overlay_layer, surface_layer
from pointmend.viewer.layout import Marker, Panel, Part, Place, View, ball, finite_numbers
from pointmend.viewer.sample import Detail, Sample, counted, take_sample

BOX_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
# Anticlockwise from outside.
BOX_SIDES = ((0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3))
SURROUNDINGS = 0.15  # of the objects' extent, held in view on each side
FRAME_SETBACK = 0.12  # of an object's radius, so that the points it was made from, and their noise, do not cover it
LEAST_DETAIL = 2_000


def scene_view(
    title: str, frame: PointCloud, objects: Sequence[tuple[str, PointCloud]], detail: Detail, metres: bool
) -> View:
    """The camera holds the objects; the rest of the frame is there for whoever zooms out."""
    share = Detail(*(max(most // max(len(objects), 1), LEAST_DETAIL) for most in detail))
    backdrop = replace(take_sample(frame, detail), origin=None, confidence=None)
    named = [(name, sample) for name, cloud in objects if len((sample := take_sample(cloud, share)).core)]
    samples = [sample for _, sample in named]
    markers = [Marker(_label(name, sample, metres), _corners(sample)) for name, sample in named]

    core = backdrop.core
    if samples:
        core = np.concatenate([sample.core for sample in samples] + [marker.corners for marker in markers])
        core = core + 2 * SURROUNDINGS * (core - ball(core)[0])
    place = Place.around([core], [backdrop, *samples])
    size = float(np.median([ball(sample.core)[1] for sample in samples])) / place.radius if samples else 0.0

    setback = -FRAME_SETBACK * size
    parts = [Part(backdrop, surface_layer(backdrop, place.into(backdrop.positions), setback), is_frame=True)]
    parts += [Part(sample, surface_layer(sample, place.into(sample.positions))) for sample in samples]
    boxed = np.zeros(len(backdrop.positions), bool)
    for marker in markers:
        boxed |= _within(backdrop.positions, marker.corners)
    overlay = overlay_layer(place.into(backdrop.positions[boxed]), size) if boxed.any() else None
    caption = f"{counted(len(samples), 'object')} in {backdrop.caption}"
    markers = [Marker(marker.label, place.into(marker.corners)) for marker in markers]
    return View([Panel(title, caption, place, parts, place.into(core), overlay, markers)], is_scene=True)


def _reported(sample: Sample, name: str) -> Any:
    return sample.source.metadata.get("report", {}).get(name)


def _label(name: str, sample: Sample, metres: bool) -> str:
    volume = finite_numbers(_reported(sample, "volume"), ())
    if volume is None:
        return name
    if not metres:
        return f"{name}: volume {_three_digits(volume)}"
    per_unit, unit = (1, "m³") if volume >= 1 else (1e3, "L") if volume >= 1e-3 else (1e6, "mL")
    return f"{name}: {_three_digits(volume * per_unit)} {unit}"


def _three_digits(value: np.ndarray) -> str:
    return np.format_float_positional(float(value), 3, fractional=False, trim="-")


def _corners(sample: Sample) -> np.ndarray:
    box = _reported(sample, "box") or {}
    centre, size = (finite_numbers(box.get(name), (3,)) for name in ("centre", "size"))
    axes = finite_numbers(box.get("axes"), (3, 3))
    if centre is None or size is None or axes is None:
        return ball(sample.core)[0][None]
    # Left-handed axes would turn the sides inside out.
    return centre + (BOX_CORNERS * size) @ axes * (-1 if np.linalg.det(axes) < 0 else 1)


def _within(positions: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Which of the (N, 3) positions lie in a box, or within a tenth of its size beyond."""
    if len(corners) < len(BOX_CORNERS):
        return np.zeros(len(positions), bool)
    edges = corners[[4, 2, 1]] - corners[0]
    return (np.abs((positions - corners.mean(axis=0)) @ edges.T) <= 0.55 * (edges**2).sum(axis=1)).all(axis=1)
