"""Files that state a unit, formats that imply one, and conversion."""

import struct

import laspy
import numpy as np
import pytest
import trimesh

from pointmend import PointCloud, PointmendError, io
from pointmend.errors import FileWarning
from pointmend.io.conversion import converted
from pointmend.io.geographic import check_lengths

BALL = trimesh.creation.icosphere(2)
BASE = 'GEOGCS["NAD83",UNIT["degree",0.0174532925199433]]'
FEET = f'PROJCS["Oregon",{BASE},UNIT["foot",0.3048]]'


def ball(unit, shift=0.0):
    return PointCloud(BALL.vertices + shift, faces=np.array(BALL.faces), metadata={"units": unit})


def las_with(system, path):
    """A file whose coordinate system is WKT, or GeoTIFF keys."""
    las = laspy.LasData(laspy.LasHeader(version="1.4", point_format=1))
    if isinstance(system, str):
        las.vlrs.append(laspy.VLR("LASF_Projection", 2112, "", system.encode() + b"\0"))
    else:
        rows = [(1, 1, 0, len(system)), *((key, 0, 1, value) for key, value in system.items())]
        las.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", b"".join(struct.pack("<4H", *row) for row in rows)))
    las.x, las.y, las.z = BALL.vertices.T + 1000
    las.write(path)
    return io.read(path)


@pytest.mark.parametrize(
    ("system", "unit"),
    [
        (FEET, "ft"),
        (f'PROJCS["UTM",{BASE},UNIT["Meter",1.0]]', "m"),
        (f'PROJCS["no unit",{BASE}]', None),
        (f'PROJCS["old",{BASE},UNIT["link",0.201168]]', None),
        ('PROJCRS["a",PARAMETER["b",1,LENGTHUNIT["metre",1]],AXIS["x",east,LENGTHUNIT["ftUS",0.3048006]]]', "ft"),
        (f'COMPD_CS["a",{FEET},VERT_CS["b",UNIT["US survey foot",1.0]]]', "ft"),
        ({1024: 1, 3072: 2903, 3076: 9003}, "ft"),
        ({1024: 1, 3072: 32632}, "m"),
        ({1024: 1, 3072: 2903}, None),
    ],
)
def test_las_states_its_unit_in_its_coordinate_system(system, unit, tmp_path):
    metadata = las_with(system, tmp_path / "a.las").metadata
    assert metadata.get("units") == unit and "warnings" not in metadata


@pytest.mark.parametrize("system", [f'COMPD_CS["a",{FEET},VERT_CS["b",UNIT["metre",1]]]', {3076: 9002, 4099: 9001}])
def test_heights_in_another_unit_leave_it_unknown(system, tmp_path):
    metadata = las_with(system, tmp_path / "a.las").metadata
    assert "units" not in metadata and "in feet and its z in metres" in metadata["warnings"][0]


def test_a_converted_las_keeps_its_precision_and_loses_its_coordinate_system(tmp_path):
    feet = las_with(FEET, tmp_path / "a.las")
    [warning] = io.save(converted(feet, "m"), tmp_path / "b.las")
    again = io.read(tmp_path / "b.las")
    assert "coordinate system" in warning and again.metadata["las"].records == () and "units" not in again.metadata
    np.testing.assert_allclose(again.positions, feet.positions * 0.3048, rtol=0, atol=1e-8)


def test_e57_is_in_metres(shared):
    pytest.importorskip("pye57")
    assert io.load(min((shared / "formats").glob("*.e57"))).metadata["units"] == "m"


@pytest.mark.parametrize("shift", [0.0, 5e6])
@pytest.mark.parametrize(("unit", "metres"), [(None, 1), ("m", 1), ("mm", 0.001), ("ft", 0.3048)])
def test_a_glb_is_in_metres_for_others_and_gives_us_the_same_numbers(unit, metres, shift, tmp_path):
    mesh = ball(unit, shift)
    assert io.save(mesh, tmp_path / "a.glb") == []
    ours, theirs = io.read(tmp_path / "a.glb"), trimesh.load(tmp_path / "a.glb", force="mesh", process=False)
    np.testing.assert_allclose(theirs.vertices / metres, mesh.positions, rtol=0, atol=1e-7)
    np.testing.assert_allclose(ours.positions, mesh.positions, rtol=0, atol=1e-7)
    assert ours.metadata["units"] == (unit or "m")


@pytest.mark.parametrize(("unit", "warned"), [("m", True), ("in", True), ("mm", False), (None, False)])
def test_an_stl_that_is_not_in_millimetres_gets_a_warning(unit, warned, tmp_path):
    assert ["--to-units mm" in text for text in io.save(ball(unit), tmp_path / "a.stl")] == [True] * warned
    assert io.read(tmp_path / "a.stl").positions.max() == 1


def test_a_given_unit_replaces_the_stated_one(tmp_path):
    io.write(ball("m"), tmp_path / "a.glb")
    cloud = io.read(tmp_path / "a.glb", units="MM")
    assert (cloud.metadata["units"], cloud.positions.max()) == ("mm", 1)
    assert "states metres" in cloud.metadata["warnings"][0]
    with pytest.raises(PointmendError, match="a unit is one of"):
        io.read(tmp_path / "a.glb", units="yd")


def test_only_a_user_can_vouch_for_what_looks_like_degrees(tmp_path):
    needle = ball("m")
    needle.positions = needle.positions * (1e-3, 1e-3, 1) + (8.5, 47.3, 400)
    io.write(needle, tmp_path / "a.glb")
    with pytest.warns(FileWarning, match="look geographic"), pytest.raises(PointmendError, match="--units"):
        check_lengths(io.read(tmp_path / "a.glb"))
    check_lengths(vouched := io.read(tmp_path / "a.glb", units="m"))
    assert "warnings" not in vouched.metadata


def test_conversion_scales_splats_and_the_sensor_and_leaves_the_original():
    attributes = {name: np.zeros(1, np.float32) for name in ("scale_0", "rot_0")}
    cloud = PointCloud([[1, 2, 3]], attributes, metadata={"units": "in", "sensor": (1, 0, 0), "size": "large"})
    result = converted(cloud, "mm")
    np.testing.assert_allclose(result.positions, [[25.4, 50.8, 76.2]])
    assert np.exp(result.attributes["scale_0"]) == pytest.approx(25.4) and result.attributes["rot_0"] == 0
    assert result.metadata == {"units": "mm", "sensor": (25.4, 0, 0), "size": "large"}
    assert (cloud.metadata["units"], cloud.positions.max(), cloud.attributes["scale_0"]) == ("in", 3, 0)
