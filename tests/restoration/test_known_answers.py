"""Random plain solids, in any pose and units, come back right. Any good weights must pass."""

import numpy as np
import pytest
from manifold3d import Manifold
from scipy.spatial.transform import Rotation
from solids import crossings, euler, mesh_of

from pointmend import PointCloud, degrade
from pointmend.geometry.mesh_distance import distances_to_surface
from pointmend.geometry.surface import sample_surface, unit
from pointmend.meshing.measures import volume
from pointmend.meshing.solid import is_closed


def box(rng):
    size = rng.uniform(0.5, 1.2, 3)
    return Manifold.cube(size).translate(size * [-0.5, -0.5, 0])


def can(rng):
    return Manifold.cylinder(rng.uniform(0.6, 1.4), rng.uniform(0.25, 0.5), -1, 48)


def heap(rng):
    return Manifold.cylinder(rng.uniform(0.4, 0.7), 1, 0.05, 48).scale([1, rng.uniform(0.7, 1), 1])


def cup(rng, wall=None):
    wall = wall or rng.uniform(0.05, 0.08)
    return Manifold.cylinder(0.9, 0.42, -1, 48) - Manifold.cylinder(0.9, 0.42 - wall, -1, 48).translate([0, 0, wall])


def hollow(rng):
    return Manifold.sphere(0.5, 48) - Manifold.sphere(rng.uniform(0.3, 0.4), 48)


def pair(rng):
    return box(rng) + Manifold.sphere(rng.uniform(0.05, 0.1), 24).translate([1.2, 0, 0.1])


def restored(restorer, rng, points, normals=None, sensor=None, ground=False, **options):
    """The vertices and faces of the result, after a way there and back through a random pose."""
    turn, scale = Rotation.random(rng=rng), 10 ** rng.uniform(-2, 3)
    offset, up = scale * rng.uniform(-100, 100, 3), turn.apply([0, 0, 1])
    options |= {"ground": (*up, -up @ offset)} if ground else {}
    options |= {} if sensor is None else {"sensor": turn.apply(sensor) * scale + offset}
    attributes = {} if normals is None else {"normal": turn.apply(normals)}
    result = restorer(PointCloud(turn.apply(points) * scale + offset, attributes), mesh=True, **options)
    vertices = turn.inv().apply((result.positions - offset) / scale)
    assert is_closed(vertices, result.faces) and not crossings(vertices, result.faces)
    assert np.quantile(distances_to_surface(points, vertices, result.faces), 0.999) < 0.02
    assert result.metadata["report"]["volume"] == pytest.approx(volume(vertices, result.faces) * scale**3)
    return vertices, result.faces


def scanned(solid, rng):
    points = sample_surface(mesh_of(solid), 10_000, rng).positions
    return points, rng.normal(0, 0.001, points.shape)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("make", [box, cup, hollow, pair])
def test_a_whole_solid_keeps_its_volume_pieces_and_hollows(restorer, make, seed):
    solid = make(rng := np.random.default_rng(seed))
    vertices, faces = restored(restorer, rng, sum(scanned(solid, rng)))
    assert volume(vertices, faces) == pytest.approx(solid.volume(), rel=0.02)
    assert euler(faces) == euler(mesh_of(solid).faces)


@pytest.mark.parametrize("ground", [False, True])
@pytest.mark.parametrize("make", [box, can, heap])
def test_a_solid_without_its_base_is_no_skin(restorer, make, ground):
    solid = make(rng := np.random.default_rng(int(ground)))
    points, noise = scanned(solid, rng)
    vertices, faces = restored(restorer, rng, (points + noise)[points[:, 2] > 1e-6], ground=ground)
    assert volume(vertices, faces) == pytest.approx(solid.volume(), rel=0.02 if ground else 0.1)
    if ground:
        assert vertices[:, 2].min() == pytest.approx(0, abs=1e-4)
        assert np.ptp(vertices[vertices[:, 2] < 1e-4], axis=0)[:2] == pytest.approx(
            np.ptp(points, axis=0)[:2], rel=0.05
        )


@pytest.mark.parametrize("seed", range(2))
def test_a_log_without_its_ends_is_no_pipe(restorer, seed):
    solid = can(rng := np.random.default_rng(seed)).scale([0.7, 0.7, 1.3])
    points, noise = scanned(solid, rng)
    side = (points[:, 2] > 1e-6) & (points[:, 2] < points[:, 2].max() - 1e-6)
    assert volume(*restored(restorer, rng, (points + noise)[side])) == pytest.approx(solid.volume(), rel=0.1)


@pytest.mark.parametrize(("make", "sensor"), [(box, (3, 2, 3)), (can, (-3, 2, 3)), (box, (0.1, 0.1, 5))])
def test_one_view_with_the_ground_gives_the_volume(restorer, make, sensor):
    solid, sensor = make(rng := np.random.default_rng(0)), np.array(sensor, float)
    points = degrade.add_noise(degrade.depth_scan(mesh_of(solid), sensor, 4000, rng), 0.002, rng, sensor).positions
    vertices, faces = restored(restorer, rng, points, sensor=sensor, ground=True)
    assert volume(vertices, faces) == pytest.approx(solid.volume(), rel=0.12)


def bowl(count=20_000):
    points = unit(np.random.default_rng(0).normal(size=(count, 3)))
    return np.column_stack([points[:, :2], -np.abs(points[:, 2])])


def pipe():
    angles, heights = np.random.default_rng(0).random((2, 10_000))
    return np.column_stack([0.3 * np.cos(2 * np.pi * angles), 0.3 * np.sin(2 * np.pi * angles), 2 * heights])


@pytest.mark.parametrize(
    ("points", "area", "size"),
    [
        (np.random.default_rng(0).random((20_000, 3)) * [1, 1, 0], 1, 1),
        (bowl(), 2 * np.pi, 2),
        (pipe(), 1.2 * np.pi, 2),
    ],
    ids=["square", "bowl", "pipe"],
)
def test_a_sheet_stays_open_and_thin(restorer, points, area, size):
    vertices, faces = restored(restorer, np.random.default_rng(0), points, sheet=True)
    assert volume(vertices, faces) / area < 0.005 * size
    assert np.ptp(vertices, axis=0) == pytest.approx(np.ptp(points, axis=0), abs=0.04 * size)


def test_a_bowl_is_thin_only_on_evidence(restorer):
    points, rng = bowl(10_000), np.random.default_rng(0)
    sides = rng.choice([-1, 1], (len(points), 1))
    assert volume(*restored(restorer, rng, points)) > 0.8 * 2 / 3 * np.pi
    assert volume(*restored(restorer, rng, points * (1 + 0.02 * sides))) == pytest.approx(0.04 * 2 * np.pi, rel=0.15)
    assert volume(*restored(restorer, rng, points, normals=points * sides)) < 0.02 * 2 * np.pi


@pytest.mark.parametrize("uneven", [0, 0.03])
def test_a_low_dome_is_filled_down_to_its_rim(restorer, uneven):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(24_000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    rim = uneven * (1 + np.sin(3 * np.arctan2(points[:, 0], points[:, 1]))) / 2
    dome = points[points[:, 2] > rim] * [1, 0.8, 0.4]
    assert volume(*restored(restorer, rng, dome)) == pytest.approx(2 / 3 * np.pi * 0.8 * 0.4, rel=0.1)


def test_a_closed_ball_with_a_thin_wall_stays_hollow(restorer):
    solid, rng = Manifold.sphere(0.5, 96) - Manifold.sphere(0.49, 96), np.random.default_rng(0)
    vertices, faces = restored(restorer, rng, scanned(solid, rng)[0])
    assert volume(vertices, faces) < 4 * solid.volume()  # the wall is thinner than a cell; filled, it would be 17


@pytest.mark.parametrize("count", [12_000, 100_000])
def test_a_bead_stays_although_the_networks_sample_misses_it(restorer, count):
    rng = np.random.default_rng(0)
    bead = unit(rng.normal(size=(max(count // 2000, 20), 3))) * 0.015 + [1.3, 0, 0.3]
    points = np.vstack([sample_surface(mesh_of(box(rng)), count, rng).positions, bead])
    result = restorer(points, mesh=True)
    assert euler(result.faces) == 4 and result.metadata["report"]["dropped"] == 0
    assert distances_to_surface(bead, result.positions, result.faces).max() < 0.015


@pytest.mark.parametrize("wall", [0.004, 0.01, 0.014])
def test_the_range_holds_the_volume_of_a_wall_that_is_too_thin_for_the_lattice(restorer, wall):
    solid = cup(rng := np.random.default_rng(0), wall)
    low, high = restorer(scanned(solid, rng)[0]).metadata["report"]["volume_range"]
    assert low < solid.volume() < high
