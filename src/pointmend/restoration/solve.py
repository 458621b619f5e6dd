"""The networks' part of a restoration: from a scan to its corrected support and the predicted field."""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.geometry.frame import Frame
from pointmend.geometry.hints import Hints
from pointmend.meshing.fit import Discs
from pointmend.meshing.ground import find_ground
from pointmend.models.network import Network
from pointmend.restoration.correct import Support, assessed, denoise, moved_onto, without_bleed
from pointmend.restoration.field import Field, adapted, read_field
from pointmend.restoration.options import Options, box_in, frame_from_box, frame_from_whole
from pointmend.restoration.predict import Guess, predict
from pointmend.restoration.scan import Scan, rounded
from pointmend.weights.card import ModelCard, Tuning
from pointmend.weights.files import DEFAULT_MODEL
from pointmend.weights.loading import load_for_inference

BESIDE_BOX = 0.25  # in working coordinates: half the scan must lie this near to the box


class Model(NamedTuple):
    network: Network
    card: ModelCard


@functools.cache
def shipped() -> Model:
    return Model(*load_for_inference(DEFAULT_MODEL))


@dataclass(frozen=True)
class Solution:
    """All in the scan's working coordinates."""

    scan: Scan
    support: Support
    hints: Hints
    guess: Guess
    field: Field
    tuning: Tuning  # of the model whose surface stage made the field

    @property
    def discs(self) -> Discs:
        """The measured surface, after correction."""
        return Discs.of(self.support.corrected[self.support.kept], self.support.normals[self.support.kept])


def solve(model: Model, scan: Scan, options: Options) -> Solution:
    """Correct the scan and predict the whole object. A model without a surface stage borrows the shipped one's."""
    network, card = model
    support = denoise(scan.support, network.refiner, card.tuning)
    hints = _hints(scan, support, options)
    support = without_bleed(support, hints.ground)
    points, guide = support.denoised[support.kept], _guide(scan, options)

    def whole() -> np.ndarray:
        """Points on the complete object, for what needs its extent before this model has run."""
        if guide is not None:
            return np.concatenate([points, guide])
        return _completion(_cleaned(points) if network.refiner is None else points, replace(hints, box=None))

    if options.box is not None:
        centre = None
        if len(options.box) == 3:
            centre = frame_from_whole("unit-box", whole(), options.up).centre
            centre = _holding(centre, options.box / (2 * scan.frame.scale), points)
        box = box_in(scan.frame, options.box, options.up, centre)
        if (np.abs((points - box.centre) @ box.axes.T) <= box.half_sizes + BESIDE_BOX).all(axis=1).mean() < 0.5:
            raise PointmendError("most of the scan lies outside the box, which is in the scan's own coordinates")
        hints = replace(hints, box=replace(box, centre=rounded(box.centre)))
    frame: Frame | None = None
    if card.frame != "input":
        given = hints.box
        frame = (
            frame_from_box(card.frame, given, options.up)
            if given
            else frame_from_whole(card.frame, whole(), options.up)
        )
    guess = predict(network, card, points, hints, frame, guide)

    passes = guess.passes
    if guide is not None and not options.keep_measured:
        support = moved_onto(support, guess.points)
        passes = [replace(run, even=run.even + support.shift_at(run.even)) for run in passes]
    elif guide is None:
        straighten = options.straighten or (guess.distorted > card.tuning.distorted and not options.keep_measured)
        support = assessed(support, guess, card.tuning, straighten)
    if network.surface is None:
        (network, card), passes = shipped(), [adapted(run, hints) for run in passes]
    assert network.surface is not None
    field = read_field(network.surface, passes, support.corrected[support.kept], hints)
    if options.straighten:
        support = support.projected(field)
    return Solution(scan, support, hints, guess, field, card.tuning)


def _cleaned(points: np.ndarray) -> np.ndarray:
    """The (N, 3) points after the shipped patch network. One outlier left among them would set the object's extent."""
    network, card = shipped()
    support = denoise(points, network.refiner, card.tuning)
    return support.denoised[support.kept]


def _completion(points: np.ndarray, hints: Hints) -> np.ndarray:
    """(M, 3) places on the shipped model's surface for the (N, 3) points, spread evenly by area.

    The prior's own points would not do: they crowd on the scan, and a few scatter far from it.
    """
    network, card = shipped()
    assert network.surface is not None
    field = read_field(network.surface, predict(network, card, points, hints).passes, points, hints)
    on_surface = np.abs(field.distances) < field.lattice.cell
    return field.lattice.places(on_surface | field.lattice.nearest_to(points))


def _holding(centre: np.ndarray, half_sizes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The centre nearest to `centre` of an axis-aligned box that holds the (N, 3) points, or else lies inside them."""
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    slack = np.abs(half_sizes - (high - low) / 2)
    return centre.clip((low + high) / 2 - slack, (low + high) / 2 + slack)


def _hints(scan: Scan, support: Support, options: Options) -> Hints:
    """The hints but the box, in working coordinates."""
    points, sensor, ground, surroundings = support.denoised[~support.stray], None, None, None
    if options.sensor is not None:
        sensor = rounded(scan.frame.enter(options.sensor).clip(-1e9, 1e9))
        if options.surroundings is not None:
            surroundings = rounded(scan.frame.enter(options.surroundings))
    if isinstance(options.ground, str):
        ground = find_ground(PointCloud(points))
    elif options.ground is not None:
        ground = scan.frame.enter_planes(options.ground)
        ground[3] = rounded(ground[3])
        if np.mean(points @ ground[:3] + ground[3] > -0.01) < 0.5:
            raise PointmendError("most of the scan lies below the ground; the object is where Ax + By + Cz + D >= 0")
    return Hints(sensor, ground, None, surroundings, options.straighten)


def _guide(scan: Scan, options: Options) -> np.ndarray | None:
    if options.guide is None:
        return None
    try:
        own = Scan.of(options.guide)
    except PointmendError as error:
        raise PointmendError(f"the guide: {error}") from None
    return scan.frame.enter(own.frame.leave(own.support))
