import numpy as np
import pytest
from solids import euler

from pointmend.geometry.frame import Frame
from pointmend.geometry.lattice import Lattice
from pointmend.meshing.extract import extract
from pointmend.meshing.measures import vertex_normals
from pointmend.meshing.thin import lift_of
from pointmend.meshing.topology import components, edges_once

LATTICE = Lattice(Frame(np.zeros(3), 1.0, np.eye(3)), (60, 30, 30))
X, Y, Z = np.indices(LATTICE.shape, np.float32)


def swollen(distances):
    return extract(LATTICE, distances - lift_of(distances))


@pytest.mark.parametrize("slope", [0.3, 0.4, 0.5, 0.6])
def test_a_plane_in_an_unsure_field_gets_no_steep_steps(slope):
    vertices, faces = swollen(slope * (Z - 12 - 0.06 * X))
    top = np.all((vertices > 5) & (vertices < [54, 24, 24]), axis=1)
    normals = vertex_normals(vertices, faces)[top]
    assert np.degrees(np.arctan2(np.abs(normals[:, 0]), normals[:, 2])).max() < 25  # a soft wave remains


def test_a_sure_solid_is_not_lifted():
    assert not lift_of(np.sqrt((X - 30) ** 2 + (Y - 15) ** 2 + (Z - 15) ** 2) - 10).any()


@pytest.mark.parametrize(
    "distances",
    [np.abs(Z - 8 - 0.2 * X - 0.1 * Y) / np.sqrt(1.05), np.hypot(Y - 15.3, Z - 15.2)],
    ids=["sheet", "wire"],
)
def test_what_has_no_thickness_comes_out_in_one_piece_without_holes(distances):
    vertices, faces = swollen(distances)
    assert components(len(vertices), *edges_once(faces).T).max() == 0
    assert euler(faces) == 2 and np.ptp(vertices[:, 0]) > 57
