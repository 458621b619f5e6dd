"""Where the sensor was, and which pixel a point came from, only where a file tells."""

import numpy as np
import pytest
from file_samples import COLORS, POINTS, lines
from scipy.spatial.transform import Rotation

from pointmend import PointmendError, io

TURN, PLACE = Rotation.from_rotvec([0.3, -0.8, 0.5]).as_matrix(), (1.5, -0.25, 2.0)


def depth_image(bump=0.4):
    """(24, 32, 3) points of a camera at the origin, with no return at pixel (0, 1)."""
    row, column = np.mgrid[:24, :32]
    rays = np.stack([(column - 15.5) / 30, (row - 11.5) / 30, np.ones_like(row)], axis=-1)
    points = rays * (2 - bump * (np.hypot(row - 12, column - 14) < 8))[..., None]
    points[0, 1] = np.nan
    return points


def pcd(points, viewpoint=(0, 0, 0), height=24):
    header = (
        f"FIELDS x y z\nWIDTH {768 // height}\nHEIGHT {height}\nVIEWPOINT {' '.join(map(str, viewpoint))} 1 0 0 0\n"
    )
    return f"{header}POINTS 768\nDATA binary\n".encode() + points.astype("<f4").tobytes()


@pytest.mark.parametrize(
    ("data", "sensor"),
    [
        pytest.param(pcd(depth_image()), (0, 0, 0), id="as captured"),
        pytest.param(pcd(depth_image(), PLACE), (0, 0, 0), id="a pose that is not applied"),
        pytest.param(pcd(depth_image() @ TURN.T + PLACE, PLACE), PLACE, id="a pose that is applied"),
        pytest.param(pcd(depth_image() @ TURN.T + PLACE), None, id="moved, with a stale viewpoint"),
        pytest.param(pcd(depth_image() + np.array([0, 0, 0.3])), None, id="moved along the view"),
        pytest.param(pcd(depth_image(bump=0) + PLACE), None, id="a wall, which fits any place"),
        pytest.param(pcd(np.random.default_rng(0).random((768, 3))), None, id="no image"),
        pytest.param(pcd(depth_image(), height=1), None, id="not organised"),
    ],
)
def test_the_sensor_of_a_pcd(data, sensor, read_bytes):
    assert read_bytes("a.pcd", data).metadata.get("sensor") == sensor


def test_the_sensor_of_a_real_kinect_frame(shared):
    metadata = io.read(shared / "formats/pcldata_capture0001.pcd").metadata
    assert (metadata["sensor"], metadata["grid"]) == ((0, 0, 0), (480, 640))


@pytest.mark.parametrize(("name", "data"), [("a.pcd", pcd(depth_image()))], ids=["pcd"])
def test_points_keep_their_pixels(name, data, read_bytes):
    cloud = read_bytes(name, data)
    assert (cloud.metadata["grid"], len(cloud), cloud.attributes) == ((24, 32), 767, {})
    for part in cloud, cloud[cloud.positions[:, 2] < 1.9], cloud[::-5]:
        np.testing.assert_allclose(depth_image().reshape(-1, 3)[part.metadata["pixels"]], part.positions, atol=1e-6)


@pytest.mark.parametrize("scans", [1, 2])
def test_ptx_scans_are_posed(scans, read_bytes):
    pose = np.block([[TURN.T, np.zeros((3, 1))], [np.array(PLACE), 1]])
    scan = f"3\n2\n{lines([PLACE])}{lines(TURN.T)}{lines(pose)}0 0 0 0.5 0 0 0\n{lines(POINTS, np.ones(5), COLORS)}"
    cloud = read_bytes("a.ptx", scans * scan.encode())
    np.testing.assert_allclose(cloud.positions[-5:], POINTS @ TURN.T + PLACE, atol=1e-6)
    np.testing.assert_array_equal(cloud.attributes["color"][-5:], COLORS)
    assert (cloud.metadata["non_finite"], cloud.metadata.get("sensor")) == (scans, PLACE if scans == 1 else None)


@pytest.mark.parametrize("empty", ["0 0 0 0.5", "0.000000 -0.000000 0.000000 0.500000", " 0\t0,0\t0e+00\t0,5", "0 0 0"])
def test_ptx_cells_without_a_return_need_no_colour(empty, read_bytes):
    pose = lines([(0, 0, 0)]) + lines(np.eye(3)) + lines(np.eye(4))
    blank, cells = f"{empty}\n", lines(POINTS, np.ones(5), COLORS)
    cloud = read_bytes("a.ptx", f"1\n2\n{pose}{2 * blank}4\n2\n{pose}{2 * blank}{cells}{blank}".encode())
    np.testing.assert_array_equal(cloud.positions, POINTS)
    np.testing.assert_array_equal(cloud.attributes["color"], COLORS)
    assert cloud.metadata["non_finite"] == 5
    with pytest.raises(PointmendError, match="claims 8 points, but there are only 2"):
        read_bytes("a.ptx", f"4\n2\n{pose}{2 * blank}".encode())


@pytest.mark.parametrize(
    ("rotation", "translation", "scans", "told"),
    [
        ((0, 0, 0, 1), (5e6, 1, 0), 1, True),
        ((1, 0, 0, 0), PLACE, 1, True),
        ((0, 0, 0, 1), PLACE, 2, False),
        ((1, 0, 0, 0), (0, 0, 0), 1, False),
        ((1, 0, 0, 0), (5e6, 0, 0), 1, False),
    ],
)
def test_the_sensor_of_an_e57(rotation, translation, scans, told, tmp_path):
    scan = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), POINTS.T.copy(), strict=True))
    with pytest.importorskip("pye57").E57(str(tmp_path / "a.e57"), "w") as file:
        for _ in range(scans):
            file.write_scan_raw(scan, rotation=np.array(rotation, float), translation=np.array(translation, float))
    assert io.read(tmp_path / "a.e57").metadata.get("sensor") == (translation if told else None)
