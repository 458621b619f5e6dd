import numpy as np
import pytest
from solids import block

from pointmend.geometry.surface import sample_surface, unit
from pointmend.geometry.walls import wall_evidence

RNG = np.random.default_rng(0)
BALL, SIDES, NOISE = unit(RNG.normal(size=(8000, 3))), RNG.choice([-1, 1], (8000, 1)), RNG.normal(size=(8000, 3))


@pytest.mark.parametrize(("thickness", "noise"), [(0.005, 0), (0.02, 0.001), (0.05, 0.002)])
def test_two_layers_are_a_wall(thickness, noise):
    assert wall_evidence(BALL * (1 + thickness / 2 * SIDES) + noise * NOISE).mean() > 0.5


@pytest.mark.parametrize("noise", [0, 0.003, 0.02])
def test_noise_and_edges_are_not(noise):
    box = sample_surface(block(), 8000, np.random.default_rng(0)).positions
    assert not wall_evidence(BALL + noise * NOISE).any() and not wall_evidence(box + noise * NOISE).any()


def test_normals_are_evidence_only_if_they_face_both_ways():
    assert wall_evidence(BALL, BALL * SIDES).mean() > 0.9
    assert not wall_evidence(BALL, BALL).any() and not wall_evidence(BALL, -BALL).any()
