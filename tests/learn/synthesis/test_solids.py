from dataclasses import replace

import numpy as np
import pytest

from pointmend.geometry import primitives
from pointmend.learn.datasets.shape import DISTANCE_STEP, Shape, prepare_shape, signed_distances
from pointmend.learn.synthesis import plain, procedural, solids
from pointmend.learn.synthesis.mixture import Mixture, MixtureConfig
from pointmend.learn.synthesis.procedural import KINDS, ProceduralShape


def volume(mesh):
    return abs(np.linalg.det(mesh.positions[mesh.faces]).sum()) / 6


@pytest.mark.parametrize(
    ("exponents", "expected"), [((1, 1), 4 / 3 * np.pi), ((0.01, 1), 2 * np.pi), ((0.01, 0.01), 8)]
)
def test_a_superquadric_goes_from_an_ellipsoid_to_a_cylinder_and_a_box(exponents, expected):
    assert volume(primitives.superquadric([1, 2, 3], *exponents)) == pytest.approx(6 * expected, rel=0.03)


@pytest.mark.parametrize(("bevel", "expected"), [(0, 12), (0.5, 6 + 3.5)])  # the middle, and two frustums
def test_a_prism_is_closed_and_loses_its_bevel(bevel, expected):
    mesh = primitives.prism([(1, 1), (4, 1), (4, 3), (1, 3)], 1, bevel)
    assert volume(mesh) == pytest.approx(expected)
    assert volume(primitives.placed(mesh, [5, -7, 3])) == pytest.approx(expected)  # an open mesh's would change


def test_every_solid_is_a_sound_mesh_that_depends_on_its_number_alone():
    meshes = [ProceduralShape(number).mesh() for number in range(10 * len(KINDS))]
    for number, mesh in enumerate(meshes):
        sizes = np.ptp(mesh.positions, axis=0)
        assert sizes.min() > 0.02 * sizes.max()  # a rod's
        assert volume(mesh) > 0 and mesh.faces.max() < len(mesh)
        assert np.array_equal(mesh.positions, ProceduralShape(number).mesh().positions)
    assert len({mesh.positions.tobytes() for mesh in meshes}) == len(meshes)


@pytest.mark.parametrize(
    "kind",
    [solids.carton, solids.bottle, solids.block, solids.vehicle, solids.bowl, solids.mug, *procedural.PLAIN_KINDS],
)
def test_vessels_are_open_and_other_solids_closed(kind):
    shape = Shape(**ProceduralShape(KINDS.index(kind)).prepare(np.random.default_rng(0)))
    assert (signed_distances(shape)[32, 32, 32] < 0) == (kind not in (solids.bowl, solids.mug, plain.tub))


def test_solids_get_their_share_of_the_samples_however_many_there_are():
    mixture = Mixture([], ["chair"] * 2 + ["lamp"] + [procedural.SOLIDS] * 50, MixtureConfig(procedural=0.35))
    assert mixture.cumulative[2] == pytest.approx(0.65)


def test_real_things_get_their_share_too():
    mixture = Mixture([], ["chair"] * 30 + ["real"] * 2 + [procedural.PLAIN], MixtureConfig(procedural=0.2, real=0.3))
    assert mixture.cumulative[[29, 31]] == pytest.approx([0.5, 0.8])


def prepared(number, series):
    shape = Shape(**ProceduralShape(number, series).prepare(np.random.default_rng(0)))
    return replace(shape, distances=signed_distances(shape))


@pytest.mark.parametrize("number", [0, 2, 9])
def test_a_hollow_shape_with_a_very_thin_wall_is_empty(number):
    across = prepared(number, procedural.HOLLOWS).distances[32, 32] * DISTANCE_STEP
    assert across[32] > 0.1 and across[:32].min() < 0.02 and across[32:].min() < 0.02


@pytest.mark.parametrize("number", [1, 3, 4, 5])
def test_a_hollow_shape_is_solid_between_its_walls_alone(number):
    across = prepared(number, procedural.HOLLOWS).distances[32, 32] < 0
    assert not across[32] and np.count_nonzero(np.diff(across)) == 4


def test_a_thin_wall_that_is_scanned_all_round_always_comes_with_its_evidence():
    config = MixtureConfig(crop=0, deform=0, view=0, views=0, whole=1, patches=0)
    profile = [(0, 0), (1, 0), (1, 2), (0.97, 2), (0.97, 0.03), (0, 0.03)]
    meshes = {"cup": primitives.revolve(profile, sectors=96), "can": primitives.revolve([*profile[:3], (0, 2)])}
    shapes = {name: prepare_shape(mesh, "", np.random.default_rng(0)) for name, mesh in meshes.items()}
    shapes[procedural.SHEETS] = prepared(0, procedural.SHEETS)
    for name, expected in {"cup": [0.8, 0], "can": [0, 0], procedural.SHEETS: [1, 1]}.items():
        for seed in range(4):
            pair = Mixture([shapes[name]], [name], config).pair(0, np.random.default_rng(seed))
            assert pair.labels["marks"].mean(axis=0) == pytest.approx(expected, abs=0.2)
