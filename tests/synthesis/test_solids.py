import numpy as np
import pytest

from pointmend.datasets.shape import Shape, signed_distances
from pointmend.synthesis import primitives, solids
from pointmend.synthesis.mixture import Mixture, MixtureConfig
from pointmend.synthesis.solids import KINDS, ProceduralSolid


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
    meshes = [ProceduralSolid(number).mesh() for number in range(10 * len(KINDS))]
    for number, mesh in enumerate(meshes):
        sizes = np.ptp(mesh.positions, axis=0)
        assert sizes.min() > 0.05 * sizes.max() and volume(mesh) > 0 and mesh.faces.max() < len(mesh)
        assert np.array_equal(mesh.positions, ProceduralSolid(number).mesh().positions)
    assert len({mesh.positions.tobytes() for mesh in meshes}) == len(meshes)


@pytest.mark.parametrize("kind", ["carton", "bottle", "block", "vehicle", "bowl", "mug"])
def test_vessels_are_open_and_other_solids_closed(kind):
    shape = Shape(**ProceduralSolid(KINDS.index(getattr(solids, kind))).prepare(np.random.default_rng(0)))
    assert (signed_distances(shape)[32, 32, 32] < 0) == (kind not in ("bowl", "mug"))


def test_solids_get_their_share_of_the_samples_however_many_there_are():
    mixture = Mixture([], ["chair"] * 2 + ["lamp"] + [solids.CATEGORY] * 50, MixtureConfig(procedural=0.35))
    assert mixture.cumulative[2] == pytest.approx(0.65)
