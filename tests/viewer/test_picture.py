import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation
from viewer.drawn import blue, covered, middle, orange, span

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.viewer import save_scene
from pointmend.viewer.picture import render
from pointmend.viewer.sample import Detail, take_sample

SIDE, HEADER = 160, 38


def panels(*clouds, **options):
    """The pixels of each panel, seen from the front unless told otherwise."""
    options = {"up": "z", "azimuth": 0, "elevation": 0} | options
    image = np.asarray(render([("title", cloud) for cloud in clouds], size=SIDE, **options)).astype(int)
    return np.split(image[HEADER : HEADER + SIDE], len(clouds), axis=1)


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


def test_a_mesh_has_flat_shaded_sides_whichever_way_they_wind():
    cube = trimesh.creation.box()
    both = [PointCloud(cube.vertices, faces=faces) for faces in (cube.faces, cube.faces[:, ::-1])]
    outward, inward = panels(*both, color="plain", azimuth=30, elevation=25)
    assert np.abs(outward - inward).mean() < 0.1
    levels = np.unique(outward[covered(outward)][:, 2], return_counts=True)[1]
    assert np.sort(levels)[-3] > 0.1 * levels.sum()
    assert np.sort(levels)[-3:].sum() > 0.8 * levels.sum()


def test_a_simplified_mesh_keeps_its_look_and_says_so(solid, monkeypatch):
    (expected,) = panels(solid)
    monkeypatch.setattr("pointmend.viewer.picture.PICTURE", Detail(500, 500))
    (actual,) = panels(solid)
    assert (covered(actual) != covered(expected)).mean() < 0.04
    assert (orange(actual) != orange(expected)).mean() < 0.05
    sample = take_sample(solid, Detail(500, 500))
    assert len(sample.faces) <= 500
    assert sample.caption == f"mesh, 1,280 triangles, {len(sample.faces)} shown, 53% of the area generated"


def test_a_dense_scan_laid_over_a_mesh_leaves_it_visible_and_keeps_its_strays():
    square = PointCloud([[0, 0, 0], [1, 0, 0], [1, 0, 1], [0, 0, 1]], faces=np.array([[0, 1, 2], [0, 2, 3]]))
    dense = np.random.default_rng(0).random((60_000, 3)) * [1, 0, 1]
    clouds = [("", PointCloud(np.vstack([dense, [0.5, 0, 1.2]]))), ("", square)]
    image = render(clouds, size=400, overlay=True, color="plain", up="z", azimuth=0, elevation=0)
    panel = np.asarray(image).astype(int)[38:438, 400:]
    assert blue(panel[150:350, 100:300]).mean() > 0.5
    assert (panel[150:350, 100:300, 2] < 150).mean() > 0.05
    assert (panel[:70, 190:210].max(axis=-1) < 150).any()


def test_the_ground_decides_what_is_up_unless_an_axis_is_given(solid):
    turn = Rotation.from_euler("xy", [140, 30], degrees=True)
    ground = (*turn.apply([0, 0, 2]), 6)
    tilted = PointCloud(turn.apply(solid.positions), solid.attributes, faces=solid.faces, metadata={"ground": ground})
    (level,), (told,) = panels(tilted, up=None), panels(tilted, up="z")
    assert np.argwhere(blue(level))[:, 0].max() < SIDE / 2 + 4 < np.argwhere(orange(level))[:, 0].min() + 12
    assert middle(blue(told))[0] > middle(orange(told))[0]


def test_a_scene_is_pictured_with_boxes_and_labels(tmp_path, tabletop):
    frame, objects = tabletop
    unreported = [(name, PointCloud(mesh.positions, mesh.attributes, faces=mesh.faces)) for name, mesh in objects]
    pictures = []
    for shown in (objects, unreported, []):
        save_scene(frame, shown, tmp_path / "scene.png")
        pictures.append(np.asarray(Image.open(tmp_path / "scene.png")).astype(int)[70:870])
    boxed, bare, empty = pictures
    assert blue(boxed).mean() > 0.03 and orange(boxed).mean() > 0.01
    lines = [(np.ptp(picture, axis=-1) < 25) & (picture.max(axis=-1) < 110) for picture in (boxed, bare)]
    assert lines[0].sum() > lines[1].sum() + 1000
    assert covered(empty).mean() > 0.1


def test_faces_that_name_no_vertex_are_refused():
    with pytest.raises(PointmendError, match="indices of its 3 vertices"):
        panels(PointCloud(np.eye(3), faces=np.array([[0, 1, 3]])))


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
