import numpy as np
import pytest
from skimage.measure import euler_number

from pointmend.meshing.tunnels import plug_tunnels

X, Y, Z = np.indices((24, 24, 24), dtype=np.float32) - 11.5
BLOCK = np.maximum.reduce([abs(X), abs(Y), abs(Z) + 3]) - 8
UNMEASURED = np.zeros(BLOCK.shape, bool)


def drilled(radius, slant=0.0):
    return np.maximum(BLOCK, radius - np.hypot(X - slant * Z, Y))


def plugged(distances, measured=UNMEASURED):
    plug_tunnels(distances := distances.copy(), measured)
    return distances


@pytest.mark.parametrize("slant", [0, 0.4, 1])
def test_a_narrow_guessed_tunnel_is_filled(slant):
    before = drilled(1.1, slant)
    after = plugged(before)
    assert euler_number(before < 0, connectivity=1) == 0
    assert [euler_number(after < 0, connectivity=each) for each in (1, 3)] == [1, 1]
    assert (after[BLOCK > 0] > 0).all()


def test_a_measured_bore_stays():
    before = drilled(1.1)
    assert np.array_equal(plugged(before, abs(before) < 0.5), before)


def test_a_pinhole_that_is_barely_open_is_filled_though_measured():
    before = drilled(0.8)
    assert euler_number(before < 0, connectivity=1) == 0
    assert euler_number(plugged(before, abs(before) < 0.5) < 0, connectivity=1) == 1


@pytest.mark.parametrize(
    "before",
    [BLOCK, drilled(3), np.maximum(BLOCK, 1 - abs(X)), np.maximum(BLOCK, np.minimum(1 - abs(X), Z))],
    ids=["block", "wide tunnel", "two pieces", "groove"],
)
def test_other_shapes_stay_as_they_are(before):
    assert np.array_equal(plugged(before), before)
