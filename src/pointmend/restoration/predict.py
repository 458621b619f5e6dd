"""Running the shape prior on a scan, and joining several runs into one guess at the whole object."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from pointmend.geometry.frame import Frame, input_frame
from pointmend.geometry.hints import Hints
from pointmend.geometry.visibility import spread_directions
from pointmend.model.card import ModelCard
from pointmend.model.conventions import SCAN_POINTS, marked, padded
from pointmend.model.interface import Encoded, Model, Prior
from pointmend.ops.arrays import even_rows, farthest_points, nearest_neighbors

NEAREST_INPUTS = 3


@dataclass(frozen=True)
class Pass:
    """One run of the shape prior, in working coordinates."""

    frame: Frame  # in which it ran
    even: np.ndarray  # (E, 3): the scan in farthest-point order, as the surface stage reads it
    points: np.ndarray  # (M, 3): the whole object
    error: np.ndarray  # (M,): each point's expected distance from the true surface
    hints: dict[str, np.ndarray]  # in `frame`: see `Hints.arrays`
    marks: np.ndarray  # for the rows of `even`: see `marked`


@dataclass(frozen=True)
class Guess:
    """The whole object as a network sees it, and its opinion of the N points that it was given."""

    passes: list[Pass]
    foreign: np.ndarray | None = None  # (N,): probability that a point is not part of the object

    @property
    def points(self) -> np.ndarray:
        return np.concatenate([run.points for run in self.passes])


def predict(
    model: Model,
    points: np.ndarray,
    walls: np.ndarray,
    hints: Hints,
    frame: Frame | None = None,
    guide: np.ndarray | None = None,
) -> Guess:
    """Guess the whole object from (N, 3) points, in the given frame or else in frames found from the points.

    `walls` is their (N,) `wall_evidence`.
    """
    starts = spread_directions(model.card.tuning.passes if model.capabilities.assesses else 1)
    looks = [_pass(model, points, walls, hints, frame, guide, start) for start in starts]
    passes, (_, shown, prior) = [run for run, *_ in looks], looks[0]
    if prior.foreign is None:
        return Guess(passes)
    return Guess(passes, expit(prior.foreign[nearest_neighbors(points, shown, NEAREST_INPUTS)[0]].mean(axis=1)))


def _pass(
    model: Model,
    points: np.ndarray,
    walls: np.ndarray,
    hints: Hints,
    frame: Frame | None,
    guide: np.ndarray | None,
    start: np.ndarray,
) -> tuple[Pass, np.ndarray, Prior]:
    """One run on samples that begin in the direction `start`; with its input and its answer as they were."""
    card, size = model.card, model.card.input_points
    rows = spread_evenly(points, max(SCAN_POINTS, size), start)
    even, marks = points[rows], marked(walls[rows], hints.sheet, size)
    count = min(len(even), size)
    shown = np.resize(even, (size, 3)) if card.sampling == "farthest" else _sample(points, card)
    own = frame or input_frame(shown[:count])
    arrays = hints.arrays(own, even)

    def entered(cloud: np.ndarray) -> np.ndarray:
        return np.pad(own.enter(cloud), ((0, size - len(cloud)), (0, 0)))

    if guide is not None:
        evenly = card.sampling == "farthest"
        guide = entered(
            np.resize(guide[spread_evenly(guide, size, start)], (size, 3)) if evenly else _sample(guide, card)
        )
    prior = model.predict(entered(shown), arrays, marks[:size], guide)
    output = own.leave(prior.points)
    if prior.log_error is None:  # without the network's own opinion, a point is trusted less the farther from the scan
        error = 0.015 + 0.1 * nearest_neighbors(output, points, 1)[1][:, 0]
    else:
        error = np.exp(prior.log_error) * own.scale
    return Pass(own, even, output, error, arrays, marks), shown, prior


def encode(model: Model, run: Pass) -> Encoded:
    """The pass as the model's surface stage sees it."""
    scan, prior = padded(run.frame.enter(run.even[:SCAN_POINTS])), run.frame.enter(run.points)
    return model.encode(scan, prior, np.log(run.error / run.frame.scale), run.hints, run.marks[:SCAN_POINTS])


def spread_evenly(points: np.ndarray, count: int, direction: np.ndarray) -> np.ndarray:
    """Up to `count` rows of the points by farthest point sampling, from the outermost one in the direction."""
    rows = np.roll(np.arange(len(points)), -int(np.argmax(points @ direction)))
    return rows[farthest_points(points[rows].astype(np.float32), min(count, len(points)))]


def _sample(points: np.ndarray, card: ModelCard) -> np.ndarray:
    """The points as if picked at random, for the cards that ask for that. `_pass` adds the rows of zeros."""
    count = card.input_points
    picked = points[even_rows(points, count)]
    return picked if card.sampling == "zero" else np.resize(picked, (count, 3))
