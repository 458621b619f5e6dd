"""Files as other programs write them give the right values, or a message that names the doubt."""

import struct
from contextlib import nullcontext

import laspy
import numpy as np
import pytest
from file_samples import POINTS, SAMPLES, lines, npy, npz

from pointmend import PointCloud, PointmendError, io
from pointmend.errors import FileWarning
from pointmend.io.geographic import check_lengths

pytestmark = pytest.mark.filterwarnings("error::pointmend.errors.FileWarning")
RNG = np.random.default_rng(0)
BALL = RNG.normal(size=(1200, 3)).astype(np.float32)
RGB = RNG.integers(0, 256, (1200, 3))


def assert_is_the_vase(cloud):
    assert len(cloud) == 600
    found = cloud.positions[0], cloud.positions.min(axis=0), cloud.positions.max(axis=0)
    expected = [1.93502, 0.92344, 0.7125], [1.89053, 0.89078, 0.5], [2.10915, 1.10923, 0.88]
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-5)


@pytest.mark.parametrize("name", ["numbered_gaps.csv", "decimal_comma.ply", "points_normals.npz"])
def test_ordinary_files(field, name):
    assert_is_the_vase(io.read(field / name))


@pytest.mark.parametrize("name", ["points3D.txt", "points3D_pairs.txt", "points3D.bin"])
def test_colmap_points(field, name, read_bytes):
    data = (field / name).read_bytes()
    bare = data if name.endswith(".bin") else data.split(b"\n", 3)[3]
    for cloud in (io.read(field / name), read_bytes("renamed" + name[-4:], bare)):
        assert_is_the_vase(cloud)
        assert cloud.attributes["color"][0].tolist() == [171, 206, 5]
    with pytest.raises(PointmendError, match="truncated"):
        read_bytes(name, data[: len(data) // 2])


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("xyz3.bin", "3"),
        ("xyz3_f64.bin", "x,y,z:float64"),
        ("five_zero_last.pcd.bin", "x y z intensity ring"),
        ("xyzrgb6.bin", "x,y,z,r,g,b"),
        ("xyzrgb6.bin", "6"),
    ],
)
def test_a_bin_that_is_no_sweep_needs_its_columns(field, name, columns):
    with pytest.raises(PointmendError, match="--columns"):
        io.read(field / name)
    assert_is_the_vase(cloud := io.read(field / name, columns=columns))
    assert ("color" in cloud.attributes) == ("rgb" in name)


@pytest.mark.parametrize(
    "table",
    [
        BALL,
        np.abs(BALL),
        RNG.random((1200, 3)),
        np.column_stack([np.abs(BALL), RNG.random((1200, 2))]),
        np.column_stack([RNG.random((1200, 3)), RGB / 255]),
        np.column_stack([BALL + 9, RGB, RNG.random(1200)]),
        np.column_stack([BALL + 9, RGB, RNG.random((1200, 2))]),
    ],
    ids=lambda table: str(table.shape[1]),
)
def test_other_widths_are_never_read_as_four(table, read_bytes):
    with pytest.raises(PointmendError, match="--columns"):
        read_bytes("a.bin", table.astype("<f4").tobytes())


@pytest.mark.parametrize("count", [25, 120, 1200])
@pytest.mark.parametrize("intensity", [np.zeros(1200), RNG.random(1200), RGB[:, 0]], ids=["0", "share", "byte"])
def test_sweeps_need_no_option(count, intensity, read_bytes):
    table = np.column_stack([BALL * (20, 20, 1), intensity])[:count].astype("<f4")
    np.testing.assert_array_equal(read_bytes("a.bin", table.tobytes()).positions, table[:, :3])


@pytest.mark.parametrize("turn", [90, 360])
def test_a_sweep_whose_beams_fire_in_turn(turn, read_bytes):
    elevation = np.radians(np.tile(np.arange(-15, 17, 2).reshape(2, 8).T.ravel(), 75))  # -15, 1, -13, 3...
    azimuth = np.radians(np.linspace(0, turn, 1200))
    reach = np.where(elevation < 0, np.minimum(-1.7 / np.tan(elevation), 25), 25)
    table = np.stack([reach * np.cos(azimuth), reach * np.sin(azimuth), reach * np.tan(elevation), RGB[:, 0]], axis=1)
    assert len(read_bytes("a.bin", table.astype("<f4").tobytes())) == 1200


@pytest.mark.parametrize(("columns", "cause"), [("x,y", "takes names"), ("3:int8", "takes names"), ("7", "rows of 7")])
def test_wrong_columns(field, columns, cause):
    with pytest.raises(PointmendError, match=cause):
        io.read(field / "xyz3.bin", columns=columns)


def test_commands_take_columns(cli, field, tmp_path):
    assert cli("degrade", field / "xyz3.bin", "--columns", 3, "--noise", "1%", "-o", tmp_path / "a.pcd").err == ""
    assert b"\nSIZE 4 4 4\n" in (tmp_path / "a.pcd").read_bytes()
    assert cli("compare", tmp_path / "a.pcd", field / "xyz3.bin", "--columns", 3).code == 0


@pytest.mark.parametrize(
    ("first", "taken_for", "start"), [([7, 3, 9, 1, 5], "point numbers", 1), ([1, 1, 2, 2, 3], "x", 0)]
)
def test_a_doubtful_first_column_is_settled_by_columns(first, taken_for, start, cli, tmp_path):
    table = np.column_stack([first, POINTS])
    (path := tmp_path / "a.txt").write_text(lines(table))
    with pytest.warns(FileWarning, match=f"taken for {taken_for};.*--columns"):
        np.testing.assert_array_equal(io.read(path).positions, table[:, start : start + 3])
    assert cli("compare", path, path).err.startswith(f"warning: {path}: its first column")
    np.testing.assert_array_equal(io.read(path, columns="id,x,y,z").positions, POINTS)
    np.testing.assert_array_equal(io.read(path, columns="x,y,z,t").positions, table[:, :3])
    with pytest.raises(PointmendError, match="4 values in a row"):
        io.read(path, columns="x,y,z")


def test_point_numbers_stored_as_floats(read_bytes):
    table = np.column_stack([np.arange(20) ** 2, BALL[:20]])
    text = "".join(" ".join(map(repr, row)) + "\n" for row in table.tolist())
    np.testing.assert_array_equal(read_bytes("a.txt", text.encode()).positions, BALL[:20])
    with pytest.warns(FileWarning, match="point numbers"):
        read_bytes("a.npy", npy(table))


@pytest.mark.parametrize(
    ("delimiter", "grouping", "decimal"),
    [
        *((delimiter, space, ",") for delimiter in (";", "; ", "\t") for space in " \xa0\u202f'"),
        *((delimiter, " ", ".") for delimiter in (",", ", ", "\t")),
        (" ", "\xa0", ","),
        (";", ".", ","),
        (";", ",", "."),
    ],
)
def test_thousands(delimiter, grouping, decimal, read_bytes):
    points = [[1006.37, 2005.396, 10.205], [1000.165, 2016.265, 14.564], [999.066, 2014.59, 12.718]]
    marks = str.maketrans({",": grouping, ".": decimal})
    text = "".join(delimiter.join(f"{value:,.3f}".translate(marks) for value in row) + "\n" for row in points)
    assert read_bytes("a.txt", text.encode()).positions.tolist() == points


def test_thousands_that_cannot_be_told(field, read_bytes):
    assert io.read(field / "spaced_thousands.csv").positions[0].tolist() == [1006.37, 2005.396, 10.205]
    with pytest.raises(PointmendError, match="decimal mark may be"):
        read_bytes("a.csv", b"1.006;2.005;10,205\n1.007;2.006;11,305\n")
    with pytest.warns(FileWarning, match="thousands"):
        read_bytes("a.txt", b"1 006,370 2 005,396 10,205\n" * 2)


@pytest.mark.parametrize("name", ["color_mesh_ascii.ply", "oldest.pcd", "mesh_glued_counts.off", "ascii.stl", "a.obj"])
def test_decimal_commas(name, read_bytes):
    head, end, body = SAMPLES.get(name, lines(POINTS, prefix="v ").encode()).rpartition(b"end_header")
    np.testing.assert_array_equal(read_bytes(name, head + end + body.replace(b".", b",")).positions, POINTS)


@pytest.mark.parametrize(
    "text", ["x,y,z,label\n" + "1,2,3,a\n" * 1100 + "1,2,3,Tür\n", "x,y,z,Güte\n1,2,3,4\n"], ids=len
)
def test_text_that_is_not_utf8_is_doubted(text, read_bytes):
    with pytest.warns(FileWarning, match="not UTF-8"):
        assert read_bytes("a.csv", text.encode("cp1252")).positions[-1].tolist() == [1, 2, 3]


def test_a_comment_that_is_not_utf8_does_no_harm(read_bytes):
    assert "warnings" not in read_bytes("a.xyz", "# 20 °C\n1 2 3\n".encode("cp1252")).metadata


@pytest.mark.parametrize("header", ["", "name,x,y,z\n"])
@pytest.mark.parametrize("mark", ["\t", " ; ", " | "])
def test_a_labels_number_is_no_coordinate(mark, header, read_bytes):
    rows = "".join(f"north wall {n % 2},{row}\n" for n, row in enumerate(lines(POINTS, sep=",").splitlines()))
    cloud = read_bytes("a.txt", (header + rows).replace(",", mark).encode())
    np.testing.assert_allclose(cloud.positions, POINTS)
    assert [labels[1] for labels in cloud.attributes.values()] == ["north wall 1"]


def test_a_coordinate_after_a_name_and_a_space_is_no_label(read_bytes):
    cloud = read_bytes("a.txt", lines(POINTS + 0.01, np.ones(5), sep="\t", prefix="P ").encode())
    np.testing.assert_allclose(cloud.positions, POINTS + 0.01)


DEGREES = POINTS * (1e-5, 1e-5, 0.01) + (8.5, 47.3, 400)


@pytest.mark.parametrize(
    ("record", "data", "geographic"),
    [
        (2112, b'GEOGCS["WGS 84",DATUM["WGS_1984"]]\0', True),
        (2112, b'COMPD_CS["with heights",GEOGCS["NAD83"],VERT_CS["NAVD88"]]\0', True),
        (2112, b'GEODCRS["WGS 84",CS[ellipsoidal,3]]\0', True),
        (2112, b'PROJCS["UTM",GEOGCS["WGS 84"]]\0', False),
        (2112, b'PROJCRS["UTM",BASEGEOGCRS["WGS 84"]]\0', False),
        (34735, struct.pack("<12H", 1, 1, 0, 2, 1024, 0, 1, 2, 2048, 0, 1, 4326), True),
        (34735, struct.pack("<12H", 1, 1, 0, 2, 2048, 0, 1, 4326, 3072, 0, 1, 32632), False),
    ],
)
@pytest.mark.filterwarnings("ignore:.*are geographic")
def test_las_declares_degrees(record, data, geographic, tmp_path):
    las = laspy.LasData(laspy.LasHeader(version="1.4", point_format=1))
    las.vlrs.append(laspy.VLR("LASF_Projection", record, "", data))
    las.x, las.y, las.z = BALL.T
    las.write(tmp_path / "a.las")
    assert io.load(tmp_path / "a.las").metadata.get("geographic", False) == geographic


def test_degrees_in_text(read_bytes):
    with pytest.warns(FileWarning, match="look geographic.*--units"):
        read_bytes("a.xyz", lines(DEGREES).encode())
    with pytest.warns(FileWarning, match="are geographic"):
        cloud = read_bytes("a.csv", ("Latitude,Longitude,Alt (m)\n" + lines(DEGREES[:, [1, 0, 2]], sep=",")).encode())
    np.testing.assert_allclose(cloud.positions, DEGREES)
    assert "warnings" not in read_bytes("pole.npy", npy(BALL * (0.05, 0.05, 5) + (8.5, 47.3, 400))).metadata


@pytest.mark.parametrize(
    ("width", "place", "refused"),
    [
        (1e-5, (8.5, 47.3, 400), True),
        (1e-3, (8.5, 47.3, 400), True),
        (1e-2, (8.5, 47.3, 400), False),
        (1e-13, (8.5, 47.3, 400), False),
        (1e-5, (0, 0, 0), False),
        (1e-5, (5e5, 5e6, 0), False),
    ],
)
def test_only_what_must_be_degrees_is_refused(width, place, refused):
    with pytest.raises(PointmendError, match="look geographic") if refused else nullcontext():
        check_lengths(PointCloud(BALL * (width, width, 1) + place))


def depth_image():
    row, column = np.mgrid[:24, :32]
    rays = np.stack([(column - 15.5) / 30, (row - 11.5) / 30, np.ones_like(row)], axis=-1)
    return rays * (2 - 0.5 * (np.hypot(row - 12, column - 14) < 8))[..., None]


@pytest.mark.parametrize("axis", [-1, 0])
def test_an_image_of_points(axis, read_bytes):
    image, color = depth_image(), RGB[:768].reshape(24, 32, 3)
    image[0, 0] = np.nan
    files = {
        "a.npy": npy(np.moveaxis(np.concatenate([image, color], axis=2), 2, axis)),
        "a.npz": npz(xyz=np.moveaxis(image, 2, axis), rgb=np.moveaxis(color, 2, axis), K=np.eye(3)),
    }
    for name, data in files.items():
        cloud = read_bytes(name, data)
        np.testing.assert_array_equal(cloud.positions, image.reshape(-1, 3)[1:])
        np.testing.assert_array_equal(cloud.attributes["color"], RGB[1:768])
        assert (cloud.metadata["grid"], cloud.metadata["sensor"]) == ((24, 32), (0, 0, 0))


def test_an_image_and_a_batch_are_told_apart(field, read_bytes):
    with pytest.warns(FileWarning, match="if it is a batch"):
        assert_is_the_vase(io.read(field / "image_of_points.npy"))
    for shape in ((8, 2048, 3), (300, 512, 3), (8, 3, 2048)):
        with pytest.raises(PointmendError, match="save each cloud on its own"):
            read_bytes("a.npy", npy(RNG.normal(size=shape)))


@pytest.mark.parametrize(
    ("arrays", "cause"), [({"partial": BALL, "complete": BALL}, "2 clouds"), ({"a": np.array([{}])}, "pickled")]
)
def test_npz_without_one_cloud(arrays, cause, read_bytes):
    with pytest.raises(PointmendError, match=cause):
        read_bytes("a.npz", npz(**arrays))


def write_e57(path, scans):
    """Write POINTS once for each colour and its `colorLimits`."""
    pye57 = pytest.importorskip("pye57")
    library = pye57.libe57
    with pye57.E57(str(path), "w") as file:
        image = file.image_file
        for color, limit in scans:
            columns = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), POINTS.T.copy(), strict=True))
            scan, prototype, limits = (library.StructureNode(image) for _ in range(3))
            for name, value in zip(("colorRed", "colorGreen", "colorBlue"), color, strict=True):
                columns[name] = np.full(5, value, np.float64)
                limits.set(f"{name}Minimum", library.IntegerNode(image, 0))
                limits.set(f"{name}Maximum", library.IntegerNode(image, limit))
            buffers = library.VectorSourceDestBuffer()
            for name, values in columns.items():
                prototype.set(name, library.FloatNode(image))
                buffers.append(library.SourceDestBuffer(image, name, values, 5, True, True))
            points = library.CompressedVectorNode(image, prototype, library.VectorNode(image, True))
            scan.set("colorLimits", limits)
            scan.set("points", points)
            file.data3d.append(scan)
            writer = points.writer(buffers)
            writer.write(5)
            writer.close()


def test_e57_colours_follow_each_scans_limits(tmp_path):
    scans = [((255, 51, 0), 255), ((4095, 819, 0), 4095), ((100, 20, 0), 100), ((1, 0.2, 0), 1)]
    write_e57(tmp_path / "a.e57", [*scans, ((65535, 13107, 0), 65535), ((255, 51, 0), 65535)])
    assert io.read(tmp_path / "a.e57").attributes["color"].tolist() == [[255, 51, 0]] * 30
