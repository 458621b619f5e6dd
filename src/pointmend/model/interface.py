"""What restoring asks of a model, for one scan and in NumPy arrays, whatever runs its networks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pointmend.errors import PointmendError
from pointmend.geometry.waves import Waves, surface_samples
from pointmend.model.card import Capabilities, ModelCard
from pointmend.model.conventions import PADDING, SCAN_POINTS
from pointmend.ops.threads import side_by_side

Arrays = dict[str, np.ndarray]
Runner = Callable[[str, Arrays], Arrays]
"""Runs the named stage of `learn.weights.stages` on float32 batches of one. It ignores arrays that it does not need."""

# As many as stay in the CPU's cache together.
PATCH_CHUNK = 128
PLACE_CHUNK = 4096
PAIR_CHUNK = 1 << 17  # places times anchors

STRAIGHTENING_LOOKS = 5  # samples of a scan, whose answers are averaged


class Refined(NamedTuple):
    """See `learn.networks.refiner.Refinement`."""

    move: np.ndarray
    normal: np.ndarray
    stray: np.ndarray
    log_noise: np.ndarray | None = None


class Prior(NamedTuple):
    """The (M, 3) points of the whole object, and the fields of an `Assessment` if the model gives one."""

    points: np.ndarray
    log_error: np.ndarray | None = None
    foreign: np.ndarray | None = None


class Encoded(NamedTuple):
    """An object as the surface stage sees it, in the network's frame."""

    radius: float
    echoes: np.ndarray  # (E, 3): the scan's trusted mirror images
    volume_range: np.ndarray | None  # (2,): the logs of a low and a high true volume, over the field's
    state: Arrays  # for `Model.read`


@dataclass(frozen=True)
class Model:
    card: ModelCard
    capabilities: Capabilities
    runner: Runner

    def refine(self, patches: np.ndarray, sizes: np.ndarray) -> Refined:
        """The patch network on (P, k, 3) patches with (P, 2) sizes."""

        def describe(rows: slice) -> np.ndarray:
            return self._run("describe", {"patches": patches[rows], "sizes": sizes[rows]})["features"]

        features = np.concatenate(side_by_side(describe, _chunks(len(patches), PATCH_CHUNK)))
        return Refined(**_widened(self._run("decide", {"features": features})))

    def straighten(self, points: np.ndarray) -> Waves:
        """The displacement that undoes the distortion of (N, 3) points without outliers."""
        drawn = [surface_samples(points, look / STRAIGHTENING_LOOKS) for look in range(STRAIGHTENING_LOOKS)]
        amplitudes = [self._run("straighten", {"samples": samples})["amplitudes"] for *_, samples in drawn]
        return Waves(drawn[0][0], np.mean(amplitudes, axis=0))

    def displace(self, anchors: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The displacer on one or more places: see `geometry.guidance.Displace`."""

        def displace(rows: slice) -> np.ndarray:
            return self._run("displace", {"anchors": anchors, "places": places[rows]})["moves"]

        return np.concatenate(side_by_side(displace, _chunks(len(places), PAIR_CHUNK // max(len(anchors), 64))))

    def predict(self, points: np.ndarray, hints: Arrays, marks: np.ndarray, guide: np.ndarray | None) -> Prior:
        """The shape prior on (N, 3) points, with their `Hints.arrays` and their rows of `marked`."""
        given = {"input": points, "marks": marks, **hints} | ({} if guide is None else {"guide": guide})
        return Prior(**_widened(self._run("predict", given)))

    def encode(
        self, scan: np.ndarray, prior: np.ndarray, log_error: np.ndarray, hints: Arrays, marks: np.ndarray
    ) -> Encoded:
        """The surface stage on a `padded` scan, and a (M, 3) prior with its (M,) log errors."""
        state = self._run("encode", {"scan": scan, "prior": prior, "log_error": log_error, "marks": marks, **hints})
        echoes, volume_range = state["joined"][SCAN_POINTS:], state.pop("volume_range", None)
        state |= {name: values.astype(np.float32) for name, values in (hints | {"prior": prior}).items()}
        return Encoded(state["radius"].item(), echoes[echoes[:, 0] < PADDING], volume_range, state)

    def read(self, encoded: Encoded, places: np.ndarray) -> np.ndarray:
        """(2, Q): the `distance` and `near` of `FieldValues`, at one or more (Q, 3) places."""

        def read(rows: slice) -> Arrays:
            return self._run("read", encoded.state | {"places": places[rows]})

        parts = side_by_side(read, _chunks(len(places), PLACE_CHUNK))
        return np.concatenate([[part["distance"], part["near"]] for part in parts], axis=1)

    def _run(self, stage: str, inputs: Arrays) -> Arrays:
        outputs = self.runner(stage, {name: np.asarray(values, np.float32)[None] for name, values in inputs.items()})
        if not all(np.isfinite(values).all() for values in outputs.values()):
            raise PointmendError("the model's output is not finite; its weights are broken")
        return {name: values[0] for name, values in outputs.items()}


def _chunks(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def _widened(arrays: Arrays) -> Arrays:
    return {name: values.astype(np.float64) for name, values in arrays.items()}
