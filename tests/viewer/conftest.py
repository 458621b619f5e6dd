import numpy as np
import pytest

from pointmend.cloud import Origin, PointCloud


@pytest.fixture(scope="session")
def whole():
    """An egg, long in x, with z up: red, measured and sure above its equator; blue, generated and unsure below."""
    directions = np.random.default_rng(0).normal(size=(3000, 3))
    positions = directions / np.linalg.norm(directions, axis=1, keepdims=True) * [5, 2, 3]
    top = positions[:, 2] > 0
    attributes = {
        "color": np.where(top[:, None], [255, 0, 0], [0, 0, 255]).astype(np.uint8),
        "origin": np.where(top, Origin.MEASURED, Origin.GENERATED).astype(np.uint8),
        "confidence": np.where(top, 1.0, 0.0),
    }
    return PointCloud(positions, attributes)


@pytest.fixture(scope="session")
def scan(whole):
    """The egg's upper half, with no attributes."""
    return PointCloud(whole.positions[whole.positions[:, 2] > 0])
