"""What is written comes back, through our readers and through others'."""

import csv
import struct

import laspy
import numpy as np
import pytest
import trimesh
from file_samples import COLORS, NORMALS, POINTS, TRIANGLES
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pointmend import PointCloud, io

pytestmark = pytest.mark.filterwarnings("ignore:.*the PCD needs float64")
UTM = POINTS * 0.001 + (665177.522, 5648349.895, 241.767)
ATTRIBUTES = {
    "color": COLORS,
    "alpha": np.arange(5, dtype=np.uint8),
    "normal": NORMALS,
    "intensity": np.linspace(0, 0.9, 5, dtype=np.float32),
    "origin": np.array([0, 0, 1, 2, 2], np.uint8),
    "confidence": np.linspace(0.1, 1, 5, dtype=np.float32),
    "classification": np.array([1, 2, 300, -4, 5], np.int16),
    "time": np.arange(5, dtype=np.int64) + 1_700_000_000_123_456_789,
    "feature": np.arange(20.0).reshape(5, 4) / 7,
}


@pytest.fixture(scope="module")
def round_trip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")

    def run(cloud, suffix):
        io.write(cloud, folder / f"a{suffix}")
        return io.read(folder / f"a{suffix}")

    return run


def point_arrays(elements):
    return arrays(np.float64, st.tuples(st.integers(1, 20), st.just(3)), elements=elements)


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".npy", ".xyz", ".csv"])
@given(points=point_arrays(st.floats(allow_nan=False, allow_infinity=False)))
def test_coordinates_come_back_bit_for_bit(suffix, points, round_trip):
    assert round_trip(points, suffix).positions.tobytes() == points.tobytes()


@given(points=point_arrays(st.floats(-1, 1)), size=st.sampled_from([1e-9, 1, 1e9]), shift=st.sampled_from([0, 5e6]))
def test_las_is_exact_to_a_billionth_of_the_extent(points, size, shift, round_trip):
    points = points * size + shift
    error = np.abs(round_trip(points, ".las").positions - points).max(axis=0)
    assert (error <= np.ptp(points, axis=0) * 1e-9 + 2 * np.spacing(np.abs(points).max(axis=0))).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_decimal_text_is_exact_at_every_size(dtype, round_trip):
    rng = np.random.default_rng(0)
    powers = (10.0 ** np.arange(-9, 20)).astype(dtype)
    values = (rng.normal(size=50_000) * 10 ** rng.uniform(-8, 16, 50_000)).astype(dtype)
    values = np.concatenate([values, powers, np.nextafter(powers, dtype(0)), np.nextafter(powers, dtype(np.inf))])
    parsed = round_trip(PointCloud(np.zeros((len(values), 3)), {"value": values}), ".csv").attributes["value"]
    np.testing.assert_array_equal(np.array(parsed, dtype), values)


@pytest.mark.parametrize("suffix", [".ply", ".PCD", ".las", ".LAZ", ".xyz", ".csv"])
@pytest.mark.parametrize("color", [COLORS, COLORS.astype(np.uint16) * 255])
def test_attributes_come_back(suffix, color, round_trip):
    attributes = ATTRIBUTES | {"color": color}
    found = round_trip(PointCloud(UTM, attributes), suffix).attributes
    for name, values in attributes.items():
        np.testing.assert_array_equal(found[name].astype(values.dtype), values, name)
        assert found[name].dtype == values.dtype or suffix in (".xyz", ".csv"), name


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".las", ".xyz", ".csv"])
def test_awkward_names_lose_no_values(suffix, round_trip):
    names = ["x", "X", "a b", "a_b", "ns:tag", "_", "rgb", "", "é" * 40, "é" * 41, "bit_fields", "t (s)"]
    cloud = round_trip(PointCloud(UTM, {name: np.arange(5.0) + 300.5 * at for at, name in enumerate(names, 1)}), suffix)
    np.testing.assert_allclose(cloud.positions, UTM, rtol=0, atol=1e-9)
    assert {values[0] for values in cloud.attributes.values()} >= {300.5 * at for at in range(1, len(names) + 1)}


def test_trimesh_reads_our_ply(tmp_path):
    io.write(PointCloud(UTM, {"color": COLORS}, faces=np.array(TRIANGLES)), tmp_path / "a.ply")
    mesh = trimesh.load(tmp_path / "a.ply", process=False)
    np.testing.assert_array_equal(mesh.vertices, UTM)
    np.testing.assert_array_equal(mesh.visual.vertex_colors[:, :3], COLORS)
    assert mesh.faces.tolist() == TRIANGLES


@pytest.mark.parametrize(("points", "dtype"), [(POINTS, np.float32), (UTM, np.float64)])
def test_pypcd4_reads_our_pcd(points, dtype, tmp_path):
    pypcd4 = pytest.importorskip("pypcd4")
    io.write(PointCloud(points, {"color": COLORS, "normal": NORMALS}), tmp_path / "a.pcd")
    found = pypcd4.PointCloud.from_path(tmp_path / "a.pcd")
    assert found.pc_data["x"].dtype == dtype
    np.testing.assert_array_equal(found.numpy(("x", "y", "z")), points)
    np.testing.assert_array_equal(found.numpy(("normal_x", "normal_y", "normal_z")), NORMALS)
    np.testing.assert_array_equal(found.decode_rgb(found.pc_data["rgb"].copy()), COLORS)


def test_laszip_reads_our_laz(tmp_path):
    pytest.importorskip("laszip")
    io.write(PointCloud(UTM, ATTRIBUTES), tmp_path / "a.laz")
    found = laspy.read(tmp_path / "a.laz", laz_backend=laspy.LazBackend.Laszip)
    np.testing.assert_allclose(found.xyz, UTM, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(found.green // 256, COLORS[:, 1])
    np.testing.assert_array_equal(found["origin"], ATTRIBUTES["origin"])


def test_numpy_reads_our_npy_and_xyz(tmp_path):
    for name in ("a.npy", "a.xyz"):
        io.write(PointCloud(UTM, {"color": COLORS}), tmp_path / name)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), UTM, strict=True)
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "a.xyz"), np.column_stack([UTM, COLORS]))
    io.write([[665177.522, -0.1, 3]], tmp_path / "plain.xyz")
    assert (tmp_path / "plain.xyz").read_text() == "665177.522 -0.1 3.0\n"


def test_names_and_labels_are_never_formulas(tmp_path):
    texts = ["=1+1", "@SUM(A1)", '+a,"b"', "a;-2", "'=quoted"]
    cloud = PointCloud(POINTS, {text: np.arange(5) for text in texts} | {"label": np.array(texts)})
    io.write(cloud, tmp_path / "a.csv")
    for delimiter in ",;":
        rows = csv.reader((tmp_path / "a.csv").read_text().splitlines(), delimiter=delimiter)
        assert not any(cell.startswith(("=", "@", "+", '-2"')) for row in rows for cell in row)
    found = io.read(tmp_path / "a.csv").attributes
    assert list(found) == list(cloud.attributes)
    assert found["label"].tolist() == texts
    with pytest.warns(UserWarning, match="'label' is left out"):
        io.write(cloud, tmp_path / "a.ply")


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 1), ("1.4", 6)])
def test_las_keeps_its_crs_and_its_points_when_others_are_added(version, point_format, tmp_path):
    source = laspy.LasData(laspy.LasHeader(version=version, point_format=point_format))
    source.header.scales, source.header.offsets = [0.01] * 3, [600_000.3, 0, 0]
    source.header.global_encoding.value = 17 if version == "1.4" else 1
    keys, wkt = struct.pack("<8H", 1, 1, 0, 1, 3072, 0, 1, 25832), b'PROJCS["a system"]\0'
    source.vlrs.append(laspy.VLR("LASF_Projection", 34735, "keys", keys))
    if version == "1.4":
        source.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("LASF_Projection", 2112, "wkt", wkt)])
    source.x, source.y, source.z = (UTM + POINTS).T
    source.write(tmp_path / "in.las")
    cloud = io.read(tmp_path / "in.las")

    io.write(cloud, tmp_path / "same.las")
    assert laspy.read(tmp_path / "same.las").points.array.tobytes() == source.points.array.tobytes()

    grown = PointCloud(np.concatenate([cloud.positions, UTM - 3.14159]), metadata=cloud.metadata)
    io.write(grown, tmp_path / "grown.laz")
    found = laspy.read(tmp_path / "grown.laz")
    np.testing.assert_array_equal(found.xyz[:5], source.xyz)
    np.testing.assert_allclose(found.xyz, grown.positions, rtol=0, atol=0.005)
    records = [*found.vlrs, *(found.evlrs or ())]
    assert [record.record_data_bytes() for record in records] == [keys, wkt][: 1 + (version == "1.4")]
    assert found.header.global_encoding.value == source.header.global_encoding.value


def test_public_las_files_are_rewritten_record_for_record(shared, tmp_path):
    for name in ("laspy_simple.las", "laspy_simple.copc.laz", "laspy_1_4_w_evlr.laz", "pdal_epsg_4326.las"):
        io.write(io.read(shared / "formats" / name), tmp_path / "a.las")
        source, copy = laspy.read(shared / "formats" / name), laspy.read(tmp_path / "a.las")
        assert copy.points.array.tobytes() == source.points.array.tobytes(), name
        before, after = (
            [record.record_data_bytes() for record in file.vlrs.get_by_id("LASF_Projection")] for file in (source, copy)
        )
        assert before == after, name
