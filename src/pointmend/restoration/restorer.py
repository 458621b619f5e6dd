"""The one object that owns a restoration from the user's coordinates and back."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io import MOST_POINTS
from pointmend.models.network import Network
from pointmend.restoration.box import Box, check_box, frame_from_box, frame_from_whole, upright_axes
from pointmend.restoration.carry import carry, thinned
from pointmend.restoration.clean import Support, clean
from pointmend.restoration.generate import MOST_NEW, Surface
from pointmend.restoration.merge import merge
from pointmend.restoration.predict import Guess, predict
from pointmend.restoration.report import make_report
from pointmend.restoration.scan import Scan
from pointmend.restoration.verdict import followed, judged, unshifted
from pointmend.weights.card import ModelCard
from pointmend.weights.files import DEFAULT_MODEL
from pointmend.weights.loading import load_for_inference


class Restorer:
    """A loaded model. Call it on a cloud to restore that cloud."""

    def __init__(self, network: Network, card: ModelCard) -> None:
        self._network, self._card = network, card

    @classmethod
    def load(cls, name_or_path: str | os.PathLike[str] = DEFAULT_MODEL, *, device: Any = "cpu") -> "Restorer":
        """Load a shipped model by name, a weights file, or a training run's folder."""
        network, card = load_for_inference(name_or_path)
        return cls(network.to(device), card)

    @torch.inference_mode()
    def __call__(
        self,
        cloud: PointCloud | np.ndarray,
        *,
        points: int | None = None,
        keep_measured: bool = False,
        min_confidence: float = 0.0,
        box: Sequence[float] | None = None,
        up: str = "y",
        guide: PointCloud | np.ndarray | None = None,
    ) -> PointCloud:
        """Restore a scan of one object, in its own coordinates.

        Args:
            cloud: A cloud, a mesh or an (N, 3) array.
            points: The exact size of the result. By default new surface matches the scan's density.
            keep_measured: Return every finite input point unchanged, first and in order, and only add.
            min_confidence: Leave out new surface below this confidence, in 0 to 1.
            box: The complete object's sizes along x, y and z; or its centre and those sizes; or these six and a turn
                about the up axis in degrees.
            up: The scan's up axis, for a turned box and for models that need an upright object.
            guide: The guidance cloud, for a model that was trained with one.

        Returns:
            The measured points that stay and then the new ones, with the attributes `origin` and `confidence`.
            Its `metadata["report"]` tells what was done.
        """
        upright, numbers = upright_axes(up), None if box is None else check_box(box)
        self._check(points, min_confidence, guide is not None)
        scan = Scan.of(cloud)
        if keep_measured and points is not None and points < len(scan.cloud):
            raise PointmendError(f"cannot keep all {len(scan.cloud):,} measured points in a result of {points:,}")

        support = clean(scan.support, self._network.refiner)
        guess = self._guess(scan, support, numbers, upright, guide)
        support = followed(support, guess) if guide is not None else judged(support, guess)
        if keep_measured:
            guess, support = unshifted(guess, support)
        stays, moves = (np.ones(len(scan.cloud), bool), None) if keep_measured else carry(scan, support)
        dropped = len(stays) - int(stays.sum())

        surface = Surface.of(support, guess, min_confidence)
        wanted, share = surface.wanted(len(stays) - dropped, points, min_confidence)
        if points is not None and share < 1 and not keep_measured:
            stays = thinned(scan, stays, min(round(share * stays.sum()), points))
        count = min(round(wanted.sum()), MOST_NEW) if points is None else points - int(stays.sum())
        new = surface.sample(wanted, count)

        measured = scan.cloud[slice(None) if stays.all() else np.flatnonzero(stays)]
        moves = np.zeros((0, 3), np.float32) if moves is None else moves[stays]
        if len(moves):
            measured.positions = measured.positions + np.multiply(moves, scan.frame.scale, dtype=np.float64)
        lengths = np.linalg.norm(moves, axis=1)
        result = merge(measured, lengths > 0 if len(moves) else np.zeros(len(measured), bool), new, scan.frame)
        result.metadata.pop("non_finite", None)
        report = make_report(scan, support, guess, dropped, lengths[lengths > 0], new.points, result)
        result.metadata["report"] = dataclasses.asdict(report)
        return result

    def _check(self, points: int | None, min_confidence: float, guided: bool) -> None:
        """Refuse options that no cloud could satisfy."""
        if points is not None and not 1 <= points <= MOST_POINTS:
            raise PointmendError(f"the number of points must be from 1 to {MOST_POINTS:,}, not {points:,}")
        if not 0 <= min_confidence <= 1:
            raise PointmendError(f"the least confidence must be from 0 to 1, not {min_confidence}")
        if guided != self._network.guided:
            raise PointmendError(
                "this model was not trained for guided restoration, so it cannot use a guide"
                if guided
                else "this model was trained for guided restoration and needs a guide"
            )

    def _guess(
        self, scan: Scan, support: Support, numbers: np.ndarray | None, upright: np.ndarray, guide: Any
    ) -> Guess:
        card, points = self._card, support.denoised[~support.stray]
        guiding = None
        if guide is not None:
            try:
                own = Scan.of(guide)
            except PointmendError as error:
                raise PointmendError(f"the guide: {error}") from None
            guiding = scan.frame.enter(own.frame.leave(own.support))

        def whole() -> np.ndarray:
            if guiding is not None:
                return np.concatenate([points, guiding])
            shipped = _load_once(DEFAULT_MODEL)
            return shipped._guess(scan, clean(scan.support, shipped._network.refiner), None, upright, None).points

        box = None
        if numbers is not None:
            centre = frame_from_whole("unit-box", whole(), upright).centre if len(numbers) == 3 else None
            box = Box.of(numbers, upright, scan.frame, centre)
            inside = np.abs((points - box.centre) @ box.turn.T) <= np.linalg.norm(box.half_edges, axis=1) + 0.25
            if inside.all(axis=1).mean() < 0.5:
                raise PointmendError("most of the scan lies outside the box, which is in the scan's own coordinates")
        frame = None
        if card.frame != "input":
            frame = frame_from_box(card.frame, box, upright) if box else frame_from_whole(card.frame, whole(), upright)
        return predict(self._network, card, points, frame, box, guiding)


def restore(
    cloud: PointCloud | np.ndarray, *, model: str | os.PathLike[str] = DEFAULT_MODEL, **options: Any
) -> PointCloud:
    """Restore a scan of one object, in its own coordinates. The options are those of calling a `Restorer`."""
    return (_load_once(DEFAULT_MODEL) if model == DEFAULT_MODEL else Restorer.load(model))(cloud, **options)


_load_once = functools.cache(Restorer.load)
