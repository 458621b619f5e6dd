import numpy as np
import pytest

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.viewer import raster
from pointmend.viewer.picture import render

SIDE, HEADER = 160, 38


def panels(*clouds, **options):
    """The pixels of each panel, seen from the front unless told otherwise."""
    options = {"up": "z", "azimuth": 0, "elevation": 0} | options
    image = np.asarray(render([("title", cloud) for cloud in clouds], size=SIDE, **options)).astype(int)
    return np.split(image[HEADER : HEADER + SIDE], len(clouds), axis=1)


def covered(pixels):
    return (pixels != raster.BACKGROUND).any(axis=-1)


def span(pixels):
    return np.ptp(np.argwhere(covered(pixels)), axis=0)


def strongest_channel(pixels):
    return "rgb"[pixels[covered(pixels)].mean(axis=0).argmax()]


def test_the_shape_keeps_its_proportions_and_fills_the_panel(whole):
    height, width = span(*panels(whole))
    assert 0.85 * SIDE < width < SIDE - 2
    assert height / width == pytest.approx(3 / 5, abs=0.03)


def test_panels_share_camera_and_scale(whole, scan):
    half, full, small = panels(scan, whole, PointCloud(whole.positions / 2))
    assert span(small) / span(full) == pytest.approx([0.5, 0.5], abs=0.03)
    assert np.argwhere(covered(half))[:, 0].min() == np.argwhere(covered(full))[:, 0].min()
    assert not covered(half)[SIDE // 2 + 4 :].any()


@pytest.mark.parametrize(("up", "top", "bottom"), [("z", "r", "b"), ("-Z", "b", "r")])
def test_up_is_up(whole, up, top, bottom):
    (pixels,) = panels(whole, color="rgb", up=up)
    assert (strongest_channel(pixels[: SIDE // 2]), strongest_channel(pixels[SIDE // 2 :])) == (top, bottom)


@pytest.mark.parametrize(("elevation", "nearest"), [(90, "r"), (-90, "b")])
def test_near_points_hide_far_ones(whole, elevation, nearest):
    assert strongest_channel(*panels(whole, color="rgb", elevation=elevation)) == nearest


def test_a_step_in_depth_is_shaded_and_a_plane_is_not():
    x, z = np.mgrid[-5:5:70j, -5:5:70j].reshape(2, -1)
    flat, stepped = panels(*(PointCloud(np.c_[x, y, z]) for y in (0 * x, 3.0 * (x > 0))), color="plain")
    beside, away = np.s_[60:100, 83:87], np.s_[60:100, 110:130]
    assert flat[beside].mean() == pytest.approx(flat[away].mean(), rel=0.02)
    assert stepped[beside].mean() < 0.92 * stepped[away].mean()


@pytest.mark.parametrize(
    "change",
    [
        lambda points: points / 100 + 5_000_000,
        lambda points: points * 1000,
        lambda points: np.vstack([points, [[np.nan, 0, 0], [0, np.inf, 0]]]),
        lambda points: np.vstack([points, [[1e30, 0, 0]]]),
        lambda points: np.repeat(points, 15, axis=0),
    ],
    ids=["survey", "millimetres", "non-finite", "stray", "duplicates"],
)
def test_the_same_object_gives_the_same_picture(scan, change):
    (expected,), (actual,) = (panels(cloud, color="plain") for cloud in (scan, PointCloud(change(scan.positions))))
    assert np.abs(actual - expected).mean() < 0.2


def test_clouds_far_apart_are_both_seen(whole):
    near, far = panels(whole, PointCloud(whole.positions + 1e5), color="plain")
    assert span(near)[1] > 0.85 * SIDE
    assert np.abs(near - far).mean() < 0.2


def test_a_mesh_shows_as_a_surface():
    square = PointCloud([[0, 0, 0], [1, 0, 0], [1, 0, 1], [0, 0, 1]], faces=np.array([[0, 1, 2], [0, 2, 3]]))
    assert covered(*panels(square))[20:-20, 20:-20].all()


@pytest.mark.parametrize("count", [0, 1, 5, 40])
def test_a_single_place_is_one_dot(count):
    area = covered(*panels(PointCloud(np.ones((count, 3))))).sum()
    assert 20 < area < 400 if count else area == 0


def test_titles_and_legend_are_drawn_and_stay_in_their_place(whole):
    def picture(title, color="origin"):
        return np.asarray(render([(title, whole), ("b", whole)], size=SIDE, color=color))

    short, long = picture("a"), picture("name\n" * 500)
    assert (short[:HEADER, :SIDE] != long[:HEADER, :SIDE]).any()
    assert (short[:, SIDE:] == long[:, SIDE:]).all()
    assert (short[HEADER + SIDE :] == (250, 160, 66)).all(axis=-1).any()
    assert len(picture("a", "plain")) == HEADER + SIDE


def test_many_panels_wrap_into_rows(scan):
    assert render([("", scan)] * 5, size=SIDE, color="plain").size == (3 * SIDE, 2 * (HEADER + SIDE))


def test_a_size_past_the_limit_is_refused(scan):
    with pytest.raises(PointmendError, match="64 to 4096"):
        render([("", scan)], size=100_000)
