import numpy as np
import pytest
from learn.training import toys

from pointmend import PointCloud
from pointmend.geometry.mesh_distance import distances_to_surface
from pointmend.learn.synthesis import tabletop
from pointmend.learn.synthesis.tabletop import OFF_SURFACE, WARPS, Tabletop

HALF = np.array([0.7, 0.5, 0.4])
BOX = PointCloud(toys.CORNERS * HALF, faces=toys.FACES)


@pytest.fixture(scope="module")
def scenes():
    generators = [np.random.default_rng(seed) for seed in range(24)]
    return [(table := Tabletop.draw(BOX, -HALF[1], rng), table.scan(rng)) for rng in generators]


def off_the_box(points):
    return distances_to_surface(points, BOX.positions, BOX.faces)


def test_a_scans_own_points_lie_on_the_sides_that_face_the_camera(scenes):
    for table, scan in scenes:
        own = scan[~scan.attributes["foreign"]]
        errors = np.abs(own.attributes["error"])
        assert errors.max(initial=0) < OFF_SURFACE + 3 * sum(largest for _, _, largest in WARPS)
        assert np.median(np.abs(off_the_box(own.positions) - errors)) < 1e-3 or not len(own)
        outward = own.attributes["normal"] * np.sign((own.attributes["normal"] * own.positions).sum(axis=1))[:, None]
        assert (((table.sensor - own.positions) * outward).sum(axis=1) > 0).all()
    assert np.median([len(scan) for _, scan in scenes]) > 1500


def test_some_masks_bleed_and_some_scans_are_exact(scenes):
    shares = [scan.attributes["foreign"].mean() for _, scan in scenes if len(scan)]
    assert max(shares) > 0.02 and np.median(shares) < 0.1
    assert any(off_the_box(scan.positions).max() < 1e-5 for _, scan in scenes if len(scan))


def test_the_surroundings_are_the_table_the_wall_and_the_neighbour(scenes):
    assert {table.neighbor is None for table, _ in scenes} == {True, False}
    for table, _ in scenes:
        points = table.surroundings()
        depths = (table.sensor - points) @ table.sensor / np.linalg.norm(table.sensor)
        gaps = [np.abs(points[:, 1] - table.floor), np.abs(depths - table.wall)]
        if table.neighbor is not None:
            gaps.append(distances_to_surface(points, table.neighbor.positions, table.neighbor.faces))
            assert table.neighbor.positions[:, 1].min() == pytest.approx(table.floor)
        assert len(points) > 1000 and np.min(gaps, axis=0).max() < 1e-4


def test_cameras_lose_more_of_a_side_the_flatter_they_see_it():
    def returns(rise):
        """Points on the box's top for each unit of its apparent area, over those on its front."""
        table = Tabletop(BOX, None, -HALF[1], 12 * np.array([0, np.sin(rise), np.cos(rise)]), 20)
        scans = [table.scan(np.random.default_rng(seed)) for seed in range(12)]
        normals = np.concatenate([scan.attributes["normal"][~scan.attributes["foreign"]] for scan in scans])
        _, top, front = np.abs(normals).sum(axis=0) / np.maximum(np.abs(table.sensor) - HALF, 1e-9) * HALF
        return top / front

    assert returns(np.radians(45)) == pytest.approx(1, abs=0.15)
    assert 0.1 < returns(np.radians(15)) < 0.6


def test_a_stereo_camera_slopes_the_outline_off_to_the_background(monkeypatch):
    for name, value in {"FAULTY": 1, "STEREO": 1, "WARPS": ()}.items():
        monkeypatch.setattr(tabletop, name, value)
    table = Tabletop(BOX, None, -HALF[1], np.array([0, 0, 12.0]), 20)
    x, y, z = np.concatenate([table.scan(np.random.default_rng(seed)).positions for seed in range(6)]).T
    across, behind = np.abs(x[np.abs(y) < 0.2]) / HALF[0], HALF[2] - z[np.abs(y) < 0.2]
    assert np.abs(behind[across < 0.6]).max() < 0.03
    assert np.median(behind[(across > 0.95) & (across < 1)]) > 0.08


def test_an_object_that_is_wholly_hidden_gives_an_empty_scan():
    screen = PointCloud(toys.CORNERS * [3, 3, 0.1] + [0, 0, 2], faces=toys.FACES)
    table = Tabletop(BOX, screen, -HALF[1], np.array([0, 0, 12.0]), 20)
    assert not any(len(table.scan(np.random.default_rng(seed))) for seed in range(16))
