"""Which hollows are filled, on fields made by hand."""

import numpy as np
import pytest

from pointmend.geometry.frame import Frame
from pointmend.geometry.lattice import Lattice
from pointmend.meshing.fit import Discs
from pointmend.restoration.cavity import without_cavity
from pointmend.restoration.field import Field

COARSE = Lattice(Frame(np.full(3, -1.2), 0.06, np.eye(3)), (41, 41, 41))
FINE = COARSE.finer()
PLACES = FINE.places(np.ones(FINE.shape, bool)).reshape(*FINE.shape, 3)
RADII = np.linalg.norm(PLACES, axis=-1)


def jar(hollow, mouth, confidence):
    """The distances of a hollow unit ball with a round mouth along z, before and after. Its underside is measured."""
    neck = np.maximum(np.linalg.norm(PLACES[..., :2], axis=-1) - mouth, -PLACES[..., 2])
    distances = np.maximum(RADII - 1, -np.minimum(RADII - hollow, neck)).astype(np.float32)
    near = np.full(COARSE.shape, np.log(confidence / (1 - confidence)), np.float32)
    points = np.random.default_rng(0).normal(size=(2000, 3))
    points = (points / np.linalg.norm(points, axis=1, keepdims=True))[points[:, 2] < 0]
    field = Field(FINE, distances, COARSE, near, np.zeros_like(near), 1.0)
    return distances, without_cavity(field, distances.copy(), 0.0, Discs.of(points, points))


def test_a_doubtful_hollow_is_filled_and_the_outside_stays():
    before, after = jar(hollow=0.8, mouth=0.3, confidence=0.3)
    assert (before[RADII < 0.7] > 0).all()
    assert (after[(RADII < 0.95) & (PLACES[..., 2] < 0.4)] < 0).all()
    assert (after[RADII > 1.001] > 0).all()
    outside = (np.abs(RADII - 1) < FINE.cell) & (PLACES[..., 2] < 0.7)
    np.testing.assert_allclose(after[outside], before[outside], atol=0.1 * FINE.cell)


@pytest.mark.parametrize(
    ("hollow", "mouth", "confidence"),
    [(0.8, 0.3, 0.8), (0.3, 0.15, 0.3), (0.0, 0.0, 0.3)],
    ids=["believed", "recess", "solid"],
)
def test_other_shapes_stay_as_they_are(hollow, mouth, confidence):
    np.testing.assert_array_equal(*jar(hollow, mouth, confidence))
