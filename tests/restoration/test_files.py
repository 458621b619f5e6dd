"""Restored files as other programs read them."""

import json

import laspy
import numpy as np
import pytest
import trimesh

import pointmend
from pointmend import Origin, PointCloud


@pytest.fixture
def restore(cli, tmp_path):
    """Restore a file to `name`; returns the path and the report."""

    def run(source, name, *words):
        done = cli("restore", source, "-o", tmp_path / name, "--json", *words)
        assert done.code == 0, done.err
        return tmp_path / name, json.loads(done.out)

    return run


@pytest.fixture
def points(field):
    return pointmend.read(field / "float32_in.ply").positions[:500]


@pytest.mark.parametrize("words", [(), ("--keep-measured",)])
def test_a_float32_scan_stays_float32(restore, field, words):
    path, report = restore(field / "float32_in.pcd", "out.pcd", *words)
    assert b"\nSIZE 4 4 4 " in path.read_bytes()[:300]
    assert not any("float64" in warning for warning in report["warnings"])


def test_text_becomes_float32_unless_that_loses_something(restore, points, tmp_path):
    pointmend.write(points.round(4), tmp_path / "near.xyz")
    pointmend.write(points + np.array([665177.5, 5648349.9, 241.7]), tmp_path / "far.xyz")
    assert b"property float x" in restore(tmp_path / "near.xyz", "a.ply")[0].read_bytes()[:300]
    kept = pointmend.read(restore(tmp_path / "near.xyz", "b.ply", "--keep-measured")[0])
    np.testing.assert_array_equal(kept.positions[: len(points)], points.round(4))
    path, report = restore(tmp_path / "far.xyz", "c.pcd")
    assert b"\nSIZE 8 8 8 " in path.read_bytes()[:300]
    assert any("Open3D" in warning for warning in report["warnings"])


def test_new_las_points_are_valid_returns(restore, field):
    source, found = laspy.read(field / "returns.las"), laspy.read(restore(field / "returns.las", "out.laz")[0])
    new = found["origin"] == Origin.GENERATED
    assert new.any()
    assert set(np.array(found.return_number)[new]) == set(np.array(found.number_of_returns)[new]) == {1}
    np.testing.assert_array_equal(found.synthetic, new)
    assert np.isin(found.gps_time, source.gps_time).all()
    assert np.isin(found.point_source_id, source.point_source_id).all()


def test_new_points_are_synthetic_in_las_from_any_source(restore, field):
    found = laspy.read(restore(field / "float32_in.ply", "out.las")[0])
    np.testing.assert_array_equal(found.synthetic, found["origin"] == Origin.GENERATED)
    assert set(np.array(found.return_number)) == {1}


def test_new_splats_are_like_their_neighbours(restore, field):
    source, found = pointmend.read(field / "splat.ply"), pointmend.read(restore(field / "splat.ply", "out.ply")[0])
    assert source.attributes["color"][0].tolist() == [200, 40, 30]
    new = found[found.attributes["origin"] == Origin.GENERATED].attributes
    assert len(new["origin"])
    for name in ("scale_0", "scale_2", "f_dc_0", "f_rest_8", "opacity"):
        assert np.isin(new[name], source.attributes[name]).all(), name
    np.testing.assert_allclose(np.linalg.norm([new[f"rot_{index}"] for index in range(4)], axis=0), 1, atol=1e-6)


def test_degrees_are_refused_if_declared_and_doubted_if_not(cli, field, tmp_path):
    run = cli("restore", field / "degrees.las", "-o", tmp_path / "out.las")
    assert run.code == 1 and "geographic" in run.err and not (tmp_path / "out.las").exists()
    pointmend.write(laspy.read(field / "degrees.las").xyz, tmp_path / "bare.xyz")
    assert "look geographic" in cli("restore", tmp_path / "bare.xyz", "-o", tmp_path / "out.las").err


@pytest.mark.parametrize("own", [{"origin": np.arange(500) % 3}, {"confidence": np.linspace(0, 100, 500)}])
def test_a_clouds_own_origin_and_confidence_are_set_aside(restorer, points, own):
    ((name, values),) = own.items()
    found = restorer(PointCloud(points, {**own, f"source_{name}": -values}), keep_measured=True)[:500].attributes
    assert (found["origin"] == Origin.MEASURED).all() and (found["confidence"] == 1).all()
    np.testing.assert_array_equal(found[f"source_{name}"], -values)
    np.testing.assert_array_equal(found[f"source_{name}_2"], values)


def test_generated_points_stay_marked_when_restored_again(restorer, points):
    once = restorer(points, points=900)
    twice = restorer(once, keep_measured=True)
    np.testing.assert_array_equal(twice.attributes["origin"][:900], once.attributes["origin"])


@pytest.fixture
def colored(points, tmp_path):
    """A file whose 8-bit colours are stored times 256, as many LAS writers do."""
    pointmend.write(
        PointCloud(points, {"color": np.tile(np.uint16([200, 40, 30]) * 256, (500, 1))}), tmp_path / "a.las"
    )
    return tmp_path / "a.las"


def test_trimesh_reads_a_restored_ply(restore, colored):
    path, report = restore(colored, "out.ply")
    found = trimesh.load(path)
    np.testing.assert_array_equal(found.vertices, pointmend.read(path).positions)
    assert found.colors[:, :3].tolist() == [[200, 40, 30]] * report["written"]


@pytest.mark.parametrize("name", ["out.ply", "out.pcd"])
def test_open3d_reads_restored_files(restore, colored, name):
    open3d = pytest.importorskip("open3d", exc_type=ImportError)
    path, report = restore(colored, name)
    found = open3d.io.read_point_cloud(str(path))
    np.testing.assert_array_equal(found.points, pointmend.read(path).positions)
    np.testing.assert_allclose(255 * np.asarray(found.colors), [[200, 40, 30]] * report["written"])
