"""The networks' part of a restoration: from a scan to its corrected support and the predicted field."""

from dataclasses import dataclass, replace

import numpy as np

from pointmend.errors import PointmendError
from pointmend.geometry.frame import Frame
from pointmend.geometry.hints import Hints
from pointmend.geometry.walls import wall_evidence
from pointmend.model.interface import Model
from pointmend.model.loading import DEFAULT_MODEL, shipped
from pointmend.restoration.correct import Bleed, Support, below, denoise, moved_onto, unoccluded
from pointmend.restoration.field import Field, adapted, read_field
from pointmend.restoration.hints import held_in, hints_of, holding
from pointmend.restoration.options import Options, box_in, frame_from_box, frame_from_whole
from pointmend.restoration.predict import Guess, predict
from pointmend.restoration.scan import Scan


@dataclass(frozen=True)
class Inference:
    """All in the scan's working coordinates."""

    scan: Scan
    support: Support
    hints: Hints
    guess: Guess
    field: Field
    walled: bool  # the scan mostly shows thin walls, or is said to
    pieces: np.ndarray  # (S,): labels of the support's connected pieces


def infer(model: Model, scan: Scan, options: Options) -> Inference:
    """Correct the scan and predict the whole object. A model without a surface stage borrows the shipped one's."""
    card, takes = model.card, model.capabilities
    if options.sheet and takes.surface and not takes.marks:
        raise PointmendError("this model was not trained on sheets; leave out --sheet, or use the shipped model")
    support = denoise(scan.support, model)
    hints = hints_of(scan, support, options)
    support, guide = below(support, hints.ground), _guide(scan, options)
    bleed = Bleed.of(support)

    def whole() -> np.ndarray:
        """Points on the complete object, for what needs its extent before this model has run."""
        points = support.denoised[support.kept & ~bleed.far]
        if guide is not None:
            return np.concatenate([points, guide])
        return _completion(points if takes.refines else _cleaned(points), replace(hints, box=None))

    if options.box is not None:
        centre = None
        if len(options.box) == 3:
            centre, points = frame_from_whole("unit-box", whole(), options.up).centre, support.denoised
            centre = holding(centre, options.box / (2 * scan.frame.scale), points[support.kept & ~bleed.far])
        box, support = held_in(box_in(scan.frame, options.box, options.up, centre), support, options.in_scene)
        hints = replace(hints, box=box)
    frame: Frame | None = None
    if card.frame != "input":
        given = hints.box
        frame = (
            frame_from_box(card.frame, given, options.up)
            if given
            else frame_from_whole(card.frame, whole(), options.up)
        )
    rows = np.flatnonzero(support.kept & ~bleed.far)
    walls = wall_evidence(support.measured[rows], None if scan.normals is None else scan.normals[rows])
    guess = predict(model, support.denoised[rows], walls, hints, frame, guide)

    passes = guess.passes
    if guide is not None and not options.keep_measured:
        support = moved_onto(support, guess.points)
        passes = [replace(run, even=run.even + support.shift_at(run.even)) for run in passes]
    elif guide is None and options.occluded:
        support = unoccluded(support, rows, guess, card.tuning.foreign)
    if not takes.surface:
        model, passes = shipped(DEFAULT_MODEL), [adapted(run, hints) for run in passes]
    field = read_field(model, passes, support.corrected[support.kept & ~bleed.far], hints)
    support = bleed.dropped_from(support, field)
    if options.straighten and not takes.surface:  # a paper's network may have been trained to undo distortion itself
        support = support.projected(field)
    return Inference(scan, support, hints, guess, field, options.sheet or walls.mean() > 0.4, bleed.pieces)


def _cleaned(points: np.ndarray) -> np.ndarray:
    """The (N, 3) points after the shipped patch network. One outlier left among them would set the object's extent."""
    support = denoise(points, shipped(DEFAULT_MODEL))
    return support.denoised[support.kept]


def _completion(points: np.ndarray, hints: Hints) -> np.ndarray:
    """(M, 3) places on the shipped model's surface for the (N, 3) points, spread evenly by area.

    The prior's own points would not do: they crowd on the scan, and a few scatter far from it.
    """
    passes = predict(shipped(DEFAULT_MODEL), points, wall_evidence(points), hints).passes
    field = read_field(shipped(DEFAULT_MODEL), passes, points, hints)
    on_surface = np.abs(field.distances) < field.lattice.cell
    return field.lattice.places(on_surface | field.lattice.nearest_to(points))


def _guide(scan: Scan, options: Options) -> np.ndarray | None:
    if options.guide is None:
        return None
    try:
        own = Scan.of(options.guide)
    except PointmendError as error:
        raise PointmendError(f"the guide: {error}") from None
    return scan.frame.enter(own.frame.leave(own.support))
