import numpy as np
import pytest

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.viewer.colors import GREY, colorings
from pointmend.viewer.pose import guess_up, upright, view_axes
from pointmend.viewer.scene import build_scene


def colored(*clouds, color="auto", reference=None):
    found, mode = colorings(build_scene([("a.ply", cloud) for cloud in clouds], "z"), color, reference)
    return found[mode], mode


def test_thinning_keeps_the_whole_of_a_sorted_cloud_and_says_so(whole):
    (panel,) = build_scene([("", whole[np.argsort(whole.positions[:, 0])])], "z", max_points=500).panels
    assert panel.caption == "3,000 points, 500 shown"
    assert len(panel.positions) == 500
    assert np.ptp(panel.cloud.positions[:, 0]) > 9.5
    assert ((panel.cloud.attributes["origin"] == 0) == (panel.cloud.positions[:, 2] > 0)).all()


def test_splats_follow_the_spacing(whole):
    dense, sparse = build_scene([("", whole), ("", whole[:300])], "z").panels
    assert np.median(sparse.radii) > 1.2 * np.median(dense.radii)


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_turning_upright_never_mirrors(up):
    axis = np.eye(3)["xyz".index(up[-1])] * (-1 if "-" in up else 1)
    assert upright(up) @ axis == pytest.approx([0, 0, 1])
    assert np.linalg.det(upright(up)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("scale", "offset", "up"),
    [
        (1, [5e5, 5e6, 100], "z"),
        (0.1, [0, 0, 0], "y"),
        (0.1, [0, 0, 0.3], "z"),
        (1, [0, 2, 0], "y"),
        (0.03, [0.1, 0, 1], "-y"),
        (30, [100, 0, 1000], "-y"),
    ],
    ids=["survey", "normalised", "on-z-floor", "on-y-floor", "depth-camera", "depth-camera-mm"],
)
def test_up_follows_custom(whole, scale, offset, up):
    assert guess_up(whole.positions * scale + offset) == up


@pytest.mark.parametrize("side", [1, -1])
def test_the_view_is_three_quarters_from_the_sensors_side(whole, side):
    scene = build_scene([("", PointCloud(whole.positions + np.array([0, 20 * side, 0])))], "z")
    assert view_axes(scene.azimuth, 0)[2][1] == pytest.approx(-side * np.cos(np.radians(35)), abs=0.05)


def test_auto_takes_the_most_telling_colouring(whole, scan):
    painted = PointCloud(whole.positions, {"color": whole.attributes["color"]})
    black = PointCloud(whole.positions, {"color": np.zeros((len(whole), 3), np.uint16)})
    foreign = PointCloud(whole.positions, {"origin": np.arange(len(whole))})
    assert colored(whole, reference=scan)[1] == "distance"
    assert [colored(scan, cloud)[1] for cloud in (whole, painted, black, foreign)] == ["origin", "rgb"] + 2 * ["height"]


@pytest.mark.parametrize(("dtype", "factor"), [("u1", 1), ("u2", 1), ("u2", 257), ("f4", 1 / 255)])
def test_colours_of_any_depth(dtype, factor):
    expected = np.array([[255, 0, 10], [3, 128, 200], [0, 0, 0]])
    coloring, _ = colored(PointCloud(np.eye(3), {"color": (expected * factor).astype(dtype)}))
    assert (coloring.colors(0) == expected).all()


def test_distances_are_in_the_files_units():
    floor = np.mgrid[0:10, 0:10, 0:1].reshape(3, -1).T + 5e6
    clouds = [PointCloud(floor + np.array([0, 0, lift])) for lift in (0, 0.125, 0.25)]
    coloring, _ = colored(*clouds, reference=PointCloud(floor))
    assert coloring.legend.ends == ("0", "0.25")
    assert [set(values) for values in coloring.values] == [{0}, {127}, {254}]


def test_a_cloud_without_the_attribute_is_grey(whole, scan):
    coloring, _ = colored(scan, whole, color="confidence")
    assert (coloring.colors(0) == GREY).all()
    assert (coloring.values[1] == 254 * whole.attributes["confidence"]).all()
    assert coloring.legend.swatches == [("no value", GREY)]


def test_a_colouring_that_no_cloud_allows_is_refused(scan):
    with pytest.raises(PointmendError, match=r"a\.ply: no rgb values to colour by; choose from height, plain"):
        colored(scan, color="RGB")
