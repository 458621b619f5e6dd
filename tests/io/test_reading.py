"""Every dialect gives the values that were put into it."""

import json
import sys

import numpy as np
import pytest
import trimesh
from file_samples import COLORS, NORMALS, POINTS, SAMPLES, TRIANGLES, lines, npy

from pointmend import PointmendError, io


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_gives_its_points_colours_normals_and_faces(name, read_bytes):
    cloud = read_bytes(name.upper(), SAMPLES[name])
    np.testing.assert_array_equal(cloud.positions, POINTS)
    for attribute, expected in (("color", COLORS), ("normal", NORMALS)):
        assert (attribute in cloud.attributes) == (attribute in name)
        if attribute in name:
            np.testing.assert_array_equal(cloud.attributes[attribute], expected)
    if "mesh" in name:
        assert cloud.faces.tolist() == TRIANGLES
    assert all(values.flags.writeable for values in [cloud.positions, *cloud.attributes.values()])


def test_strips_keep_their_winding(read_bytes):
    assert read_bytes("a.ply", SAMPLES["color_strips.ply"]).faces.tolist() == [[1, 2, 0], [0, 2, 3], [0, 1, 4]]


@pytest.mark.parametrize("name", ["binary.stl", "ascii.stl"])
def test_stl_corners_are_merged(name, read_bytes):
    assert read_bytes(name, SAMPLES[name]).faces.tolist() == [[0, 1, 2], [0, 2, 3], [0, 1, 4]]


def test_non_finite_rows_are_counted_and_their_faces_dropped(read_bytes):
    cloud = read_bytes("a.ply", SAMPLES["color_mesh_ascii.ply"].replace(b"1.5 -2.25", b"nan -2.25"))
    assert cloud.metadata["non_finite"] == 1
    np.testing.assert_array_equal(cloud.attributes["color"], COLORS[[0, 1, 3, 4]])
    assert cloud.faces.tolist() == [[0, 1, 3]]


@pytest.mark.parametrize("count", [50, 2000])
@pytest.mark.parametrize("suffix", [".npy", ".txt"])
def test_points_in_columns(count, suffix, read_bytes):
    points = np.random.default_rng(0).normal(size=(count, 3)).round(5)
    data = npy(points.T) if suffix == ".npy" else lines(points.T).encode()
    np.testing.assert_array_equal(read_bytes("a" + suffix, data).positions, points)


def test_text_keeps_long_integers_labels_and_gaps(read_bytes):
    cloud = read_bytes("a.csv", b"x,y,z,time,label,t\n1,2,3,1700000000123456789,a b,\n4,5,6,1,c,2.5\n7,,9,2,d,1\n")
    assert cloud.attributes["time"].tolist() == [1700000000123456789, 1]
    assert cloud.attributes["label"].tolist() == ["a b", "c"]
    np.testing.assert_array_equal(cloud.attributes["t"], [np.nan, 2.5])
    assert cloud.metadata["non_finite"] == 1


def test_a_column_of_codes_may_begin_with_numbers(read_bytes):
    cloud = read_bytes("a.csv", b"x;y;z;code;t\n" + b"1;2;3;101;0,5\n" * 2000 + b"1;2;3;TREE;1,5\n")
    assert cloud.attributes["code"][-2:].tolist() == ["101", "TREE"]
    assert cloud.attributes["t"][-2:].tolist() == [0.5, 1.5]


def test_fields_that_only_share_a_reserved_name_are_moved_aside(read_bytes):
    cloud = read_bytes("a.csv", b"x,y,z,origin,confidence,color\n1,2,3,7,2,4\n4,5,6,8,1,5\n")
    assert {name: values.tolist() for name, values in cloud.attributes.items()} == {
        "source_origin": [7, 8],
        "source_confidence": [2, 1],
        "source_color": [4, 5],
    }


def test_nuscenes_sweep_is_not_taken_for_kitti(read_bytes):
    rows = np.column_stack([np.tile(POINTS, (8, 1)), np.full(40, 9), np.arange(40) % 32]).astype("<f4")
    cloud = read_bytes("a.pcd.bin", rows.tobytes())
    np.testing.assert_array_equal(cloud.positions, rows[:, :3])
    np.testing.assert_array_equal(cloud.attributes["ring"], rows[:, 4])


def test_glb_places_every_instance(read_bytes):
    scene, turn = trimesh.Scene(), trimesh.transformations.rotation_matrix(np.pi / 2, [0, 0, 1])
    mesh = trimesh.Trimesh(POINTS, TRIANGLES, vertex_colors=COLORS, vertex_normals=NORMALS, process=False)
    scene.add_geometry(mesh, geom_name="pyramid", node_name="first", transform=turn)
    scene.graph.update("second", "first", matrix=np.diag([2.0, 2, 2, 1]), geometry="pyramid")
    cloud = read_bytes("a.glb", scene.export(file_type="glb", include_normals=True))
    turned = POINTS @ turn[:3, :3].T
    halves = sorted(np.split(cloud.positions, 2), key=np.max)
    np.testing.assert_allclose(halves, [turned, 2 * turned], atol=1e-9)
    np.testing.assert_allclose(cloud.attributes["normal"][:5], NORMALS @ turn[:3, :3].T, atol=1e-6)
    srgb = [[255, 0, 46], [56, 229, 96], [13, 22, 28], [160, 152, 143], [0, 188, 255]]  # trimesh wrote linear COLORS
    assert cloud.attributes["color"][5:].tolist() == srgb
    assert cloud.faces.tolist() == TRIANGLES + (np.array(TRIANGLES) + 5).tolist()


@pytest.mark.parametrize(
    "datasets",
    [
        {"data": POINTS[None], "rgb": COLORS[None], "label": [[3]]},
        {"scan/points": POINTS.T, "scan/colors": COLORS.T, "pose": np.eye(4)},
        {"x": POINTS[:, 0], "y": POINTS[:, 1], "z": POINTS[:, 2], "color": COLORS},
        {"table": np.rec.fromarrays([*POINTS.T, *COLORS.T], names="x,y,z,red,green,blue")},
    ],
)
def test_h5_layouts(datasets, tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        file.update(datasets)
    cloud = io.read(tmp_path / "a.h5")
    np.testing.assert_array_equal(cloud.positions, POINTS)
    assert list(cloud.attributes) == ["color"]
    np.testing.assert_array_equal(cloud.attributes["color"], COLORS)


def test_e57_scans_are_posed_and_merged(tmp_path):
    pye57 = pytest.importorskip("pye57")
    scan = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), POINTS.T.copy(), strict=True))
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw(scan | {"cartesianInvalidState": np.array([0, 0, 2, 0, 0], np.int8)})
        pose = {"rotation": np.array([0.0, 0, 0, 1]), "translation": np.array([5e6, 0.001, 0])}
        file.write_scan_raw(scan | {"intensity": np.arange(5, dtype=np.float32)}, **pose)
    cloud = io.read(tmp_path / "a.e57")
    expected = np.concatenate([POINTS[[0, 1, 3, 4]], POINTS * (-1, -1, 1) + (5e6, 0.001, 0)])
    np.testing.assert_allclose(cloud.positions, expected, rtol=0, atol=1e-9)
    assert cloud.attributes["intensity"].tolist() == [0, 0, 0, 0, 0, 1, 2, 3, 4]
    assert cloud.attributes["scan_index"].tolist() == [0] * 4 + [1] * 5


@pytest.mark.parametrize(("suffix", "module"), [("e57", "pye57"), ("h5", "h5py")])
def test_a_missing_extra_is_named(suffix, module, read_bytes, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(PointmendError, match=f"a.{suffix}: .*'{suffix}' extra"):
        read_bytes(f"a.{suffix}", b"anything")


def test_find_clouds(tmp_path):
    for name in ("b.PLY", "a.xyz", "notes.md", ".hidden.ply", ".cache/c.ply", "sub/d.las"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert io.find_clouds(tmp_path) == [tmp_path / name for name in ("a.xyz", "b.PLY", "sub/d.las")]
    assert io.find_clouds(tmp_path, recursive=False) == [tmp_path / "a.xyz", tmp_path / "b.PLY"]


def test_info(cli, tmp_path):
    (tmp_path / "a.xyz").write_text("1 2 3 9\nnan 0 0 9\n-4 5648349.895 6 9\n")
    assert json.loads(cli("info", tmp_path / "a.xyz", "--json").out) == {
        "points": 2,
        "bbox_min": [-4, 2, 3],
        "bbox_max": [1, 5648349.895, 6],
        "attributes": ["intensity"],
        "non_finite": 1,
        "faces": 0,
        "units": None,
    }
    assert "1  5648349.895  6" in cli("info", tmp_path / "a.xyz").out
    missing = cli("info", tmp_path / "b.ply")
    assert (missing.code, missing.err) == (1, f"error: {tmp_path / 'b.ply'}: no such file\n")


def test_info_takes_the_columns(cli, tmp_path):
    np.array([[1, 2, 3, 255, 0, 9], [4, 5, 7, 0, 255, 9]], np.float64).tofile(tmp_path / "a.bin")
    facts = json.loads(cli("info", tmp_path / "a.bin", "--columns", "y,x,z,r,g,b:float64", "--json").out)
    assert (facts["bbox_min"], facts["bbox_max"], facts["attributes"]) == ([2, 1, 3], [5, 4, 7], ["color"])


def test_public_files_give_their_counts_and_bounds(shared, cli):
    for name, expected in json.loads((shared / "formats/expected.json").read_text()).items():
        result = cli("info", shared / "formats" / name, "--json")
        assert result.code == 0, result.err
        found = json.loads(result.out)
        assert (found["points"], found["faces"] > 0) == (expected["finite_points"], expected["is_mesh"]), name
        assert found["points"] + found["non_finite"] == expected["total_points"], name
        assert bool(found["attributes"]) == bool(expected["attributes"]), name
        for key in ("bbox_min", "bbox_max"):
            np.testing.assert_allclose(found[key], expected[key], 0, expected["bbox_tolerance"], err_msg=name)
