"""How sure a solid's volume is. `benchmarks.volumes` calibrates and checks it."""

from typing import NamedTuple

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.meshing.measures import areas_and_volume, face_means, lengths
from pointmend.model.card import Tuning
from pointmend.model.conventions import NEAR

LEAST_CONFIDENCE = 0.1
UNSURE = 0.2  # with less than this share of the surface guessed, the model's own range counts for less


class Doubts(NamedTuple):
    """Reasons why a volume may be off, each as a share of it."""

    guessed: float  # the volume within the expected error of the surface that was not measured
    measured: float  # the same for the surface that was
    thin: float  # the square of the share within a cell of that: a lattice holds thick parts exactly, thin ones not
    less: float  # the model's own opinion, which knows that a pot may be hollow
    more: float

    @classmethod
    def of(
        cls,
        vertices: np.ndarray,
        faces: np.ndarray,
        confidence: np.ndarray,
        noise: float = 0.0,
        cell: float = 0.0,
        logs: np.ndarray | None = None,
    ) -> "Doubts":
        """For a closed mesh. `confidence` is (V,), and 1 where it was measured, with errors of the size `noise`.

        `cell` is that of the lattice that it came from, and `logs` are the model's: see `Field.volume_range`.
        """
        areas, enclosed = areas_and_volume(vertices, faces)
        middle = np.array([column.min() + column.max() for column in vertices.T]) / 2
        radius, enclosed = lengths(vertices - middle).max(), max(enclosed, 1e-300)
        # Errors are taken to be exponentially distributed.
        errors = NEAR * radius / -np.log1p(-confidence.astype(float).clip(LEAST_CONFIDENCE, 1 - 1e-9))
        unseen, guessed = (areas @ face_means(each * (confidence < 1), faces) for each in (1, errors))
        # Without the model's opinion, the surface's errors stand in for it.
        own = (
            np.full(2, guessed / enclosed)
            if logs is None
            else np.expm1(np.abs(logs)) * min(unseen / areas.sum() / UNSURE, 1)
        )
        seen = (areas.sum() - unseen) / enclosed
        return cls(guessed / enclosed, noise * seen, (cell * seen) ** 2, *own)

    @classmethod
    def of_mended(cls, mesh: PointCloud, invented: np.ndarray) -> "Doubts":
        """For a mesh of which only the (V,) invented vertices are in doubt."""
        assert mesh.faces is not None
        confidence = np.nan_to_num(mesh.attributes["confidence"], nan=0.5)
        return cls.of(mesh.positions, mesh.faces, np.where(invented, confidence, 1))

    def spread(self, tuning: Tuning) -> np.ndarray:
        """The low and the high end of the range, over the volume."""
        factors = 1 + np.array([[self.guessed, self.measured, self.thin, own] for own in (self.less, self.more)])
        below, above = np.prod(factors ** np.reshape(tuning.volume_spread, (2, 4)), axis=1)
        return np.array([1 / below, above])
