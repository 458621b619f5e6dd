"""Smooth distortion by Gabor noise (PQDT, Eqs. 21 to 25)."""

from dataclasses import dataclass, replace

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.geometry.surface import unit

POINTS_AT_ONCE = 16384


@dataclass(frozen=True)
class GaborField:
    """A displacement field for a cloud in the unit sphere. Each coordinate has its own K kernels."""

    directions: np.ndarray  # (3, K, 3)
    origins: np.ndarray  # (3, K, 3)
    phases: np.ndarray  # (3, K)
    strength: float
    frequency: float
    sigma: float

    @classmethod
    def draw(
        cls,
        rng: np.random.Generator,
        strength: float = 0.4,
        kernels: int = 16,
        frequency: float = 2.0,
        sigma: float = 0.5,
    ) -> "GaborField":
        """Random kernels. The defaults are the paper's for evaluation."""
        directions, origins = unit(rng.normal(size=(3, kernels, 3))), rng.uniform(-5, 5, (3, kernels, 3))
        return cls(directions, origins, rng.uniform(0, 2 * np.pi, (3, kernels)), strength, frequency, sigma)

    @classmethod
    def draw_for_training(cls, rng: np.random.Generator) -> "GaborField":
        """Random kernels with settings from the paper's training ranges."""
        return cls.draw(rng, rng.uniform(0.2, 0.6), int(rng.integers(8, 25)), rng.uniform(1, 3), rng.uniform(0.4, 0.6))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The displacement of (N, 3) points."""
        directions = self.directions.reshape(-1, 3)
        u = (points @ directions.T - (self.origins.reshape(-1, 3) * directions).sum(axis=1)).astype(np.float32)
        waves = np.cos(np.float32(2 * np.pi * self.frequency) * u + self.phases.ravel().astype(np.float32))
        kernels = np.exp(np.maximum(u * u * np.float32(-0.5 / self.sigma**2), -30)) * waves
        return self.strength * kernels.reshape(len(points), *self.phases.shape).mean(axis=2)


def deform(cloud: PointCloud, field: GaborField) -> PointCloud:
    """Move a cloud that lies in the unit sphere by the field."""
    parts = np.array_split(cloud.positions, len(cloud) // POINTS_AT_ONCE + 1)
    return replace(cloud, positions=np.concatenate([part + field(part) for part in parts]))
