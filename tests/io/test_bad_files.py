"""A bad file gives one line with its name and the cause, and allocates nothing for what it only claims."""

import struct
import tracemalloc

import numpy as np
import pytest
import trimesh
from file_samples import POINTS, SAMPLES, npy

from pointmend import PointmendError, io
from pointmend.io import limits, text


def patched(name, offset, code, *values):
    data = bytearray(SAMPLES[name])
    struct.pack_into(code, data, offset, *values)
    return bytes(data)


def claims(count):
    """Files of five points whose headers claim `count`."""
    number = str(count).encode()
    for name in ("color_mesh_ascii.ply", "color_mesh_triangles.ply"):
        yield name, SAMPLES[name].replace(b"vertex 5", b"vertex " + number)
    for name in ("color_ascii_whole.pcd", "color_binary.pcd", "color_compressed.pcd"):
        yield name, SAMPLES[name].replace(b"POINTS 5", b"POINTS " + number).replace(b"WIDTH 5", b"WIDTH " + number)
    for name in ("color_old.las", "color_old.laz"):
        yield name, patched(name, 107, "<I", count)
    yield "a.stl", patched("binary.stl", 80, "<I", count)
    yield "a.off", SAMPLES["mesh_glued_counts.off"].replace(b"OFF5", b"OFF" + number)
    yield "a.pts", number + b"\n" + SAMPLES["color_plain.txt"]
    yield "a.npy", SAMPLES["rows.npy"].replace(b"(5, 3), }" + b" " * (len(number) - 1), b"(" + number + b", 3), }")


@pytest.mark.parametrize("count", [19_000_000, 2_000_000_000])
def test_lying_headers(count, read_bytes):
    for name, data in claims(count):
        read_bytes("warm.las", SAMPLES["color_old.las"])
        tracemalloc.start()
        try:
            with pytest.raises(PointmendError, match=f"{name}: .*(truncated|limit|damaged|declares)"):
                read_bytes(name, data)
            assert tracemalloc.get_traced_memory()[1] < 10e6, name
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize("name", [name for name in SAMPLES if not name.endswith((".txt", ".obj", ".bin"))])
def test_a_cut_file_is_refused_or_whole(name, read_bytes):
    data = SAMPLES[name]
    for length in range(0, len(data) - 12, 7):
        try:
            cloud = read_bytes(name, data[:length])
        except PointmendError as error:
            assert name in str(error) and str(error).isprintable()
        else:
            np.testing.assert_array_equal(cloud.positions, POINTS)


_BOMB = b"FIELDS x y z\nPOINTS 19000000\nDATA binary_compressed\n" + struct.pack("<II", 2, 228_000_000) + b"\0\0"
_FIRST_LAYER_SIZE = struct.unpack_from("<I", SAMPLES["color_new.laz"], 96)[0] + 8 + 40 + 4
_GLB = trimesh.creation.box().export(file_type="glb")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.ply", b"", "is empty"),
        ("a.docx", b"text", "'.docx' files cannot be read"),
        ("a.ply", b"<html>\n", "not a PLY"),
        ("a.ply", SAMPLES["color_mesh_ascii.ply"].replace(b"3 0 1 4", b"3 0 1 5"), "outside its 5 vertices"),
        ("a.ply", SAMPLES["color_mesh_ascii.ply"].replace(b"float z", b"float w"), "no x, y and z"),
        ("a.ply", SAMPLES["color_mesh_ascii.ply"].replace(b"face 2", b"face 1"), "more rows"),
        ("a.pcd", _BOMB, "damaged compressed data"),
        ("a.npy", npy(np.full((9, 3), np.nan)), "no finite point"),
        ("a.npy", npy(np.zeros((9, 2))[:2]), r"shape \(2, 2\)"),
        ("a.npy", npy(np.zeros((4, 100, 3))), "save each cloud on its own"),
        ("a.npy", npy(np.array([{}, {}])), "pickled"),
        ("a.las", patched("color_old.las", 100, "<I", 2**32 - 1), "more records"),
        ("a.las", patched("color_old.las", 24, "<B", 72), "version 72.2"),
        ("a.laz", patched("color_new.laz", _FIRST_LAYER_SIZE, "<I", 2**32 - 9), "does not match the table"),
        ("a.bin", SAMPLES["sweep.bin"][:-2], "truncated"),
        ("a.bin", b"some other file." * 9, "not a KITTI"),
        ("a.glb", _GLB[:-9], "truncated"),
        ("a.obj", b"v 1 2 3\nv 1 2", "line 2 is truncated"),
        ("a.xyz", b"1 2 3\n4 5 6\n7 8", "line 3 has 2 values.*truncated"),
        ("a.xyz", b"1 2 3\n4 oops 6\n7 8 9\n", "line 2 has 'oops'"),
        ("a.xyz", b"1 2 3\nbroken row here\n7 8 9\n", "line 2 is not a point"),
        ("a.csv", b"x,y,z\n#1,2,3\nabout 1,2,3\n4,5,6\n7,8,9\n", "line 3 has 'about 1'"),
        ("a.csv", b"x,y,z\n#DIV/0!,2,3\n4,5,6\n7,8,9\n", "line 2 has '#DIV/0!'"),
        ("a.csv", b"x,y,intensity\n1,2,3\n", "no x, y and z"),
        ("a.csv", b"x;y;z\n1,5;2,5;3,5\n1,5;2.5;3,5\n", "line 3 has '2.5'.*decimal mark"),
        ("a.csv", "x,y,z\n1,2,3\n".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(name, data, cause, read_bytes):
    with pytest.raises(PointmendError, match=f"{name}: .*{cause}"):
        read_bytes(name, data)


def test_text_past_the_limit(read_bytes, monkeypatch):
    for module in (limits, text):
        monkeypatch.setattr(module, "MOST_POINTS", 100)
    for rows in (101, 5000):
        with pytest.raises(PointmendError, match="limit of 100"):
            read_bytes("a.xyz", b"1 2 3\n" * rows)
    assert len(read_bytes("a.xyz", b"1.0 2 3\n" * 100)) == 100


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ({"data": (2_000_000_000, 3)}, "limit"),
        ({"data": (1000, 3)}, "holds no values"),
        ({"partial": (9, 3), "complete": (9, 3)}, "2 clouds"),
        ({"label": (9,)}, "no points"),
    ],
)
def test_h5_without_one_real_cloud(shapes, cause, tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        for name, shape in shapes.items():
            file.create_dataset(name, shape, "f4", compression="gzip")
    with pytest.raises(PointmendError, match=cause):
        io.read(tmp_path / "a.h5")


def test_a_refused_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.las").write_text("old")
    (tmp_path / "folder.ply").mkdir()
    for name, points, cause in [
        ("a.las", [[0, np.nan, 0]], "NaN"),
        ("a.las", np.zeros((0, 3)), "no points"),
        ("a.las", np.zeros((3, 9)), "shape"),
        ("a.e57", POINTS, "cannot be written"),
        ("a.stl", POINTS, "only triangles"),
        ("folder.ply", POINTS, "is a folder"),
        ("a.las/b.ply", POINTS, "not a folder"),
    ]:
        with pytest.raises(PointmendError, match=cause):
            io.write(points, tmp_path / name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.las", "folder.ply"]
    assert (tmp_path / "a.las").read_text() == "old"
