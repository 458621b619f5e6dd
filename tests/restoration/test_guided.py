"""The shipped guided model forms what a guide asks for, and leaves the rest exact."""

import json
import shutil

import numpy as np
import pytest
from painted import painted
from scipy.spatial.transform import Rotation

import pointmend
from pointmend import Origin, PointCloud, PointmendError, Restorer
from pointmend.cloud import Mesh
from pointmend.geometry.gaps import across_holes
from pointmend.geometry.surface import face_normals, sample_surface, union, unit
from pointmend.learn.weights.files import locate
from pointmend.meshing.topology import first_equal, is_watertight
from pointmend.model.loading import load, shipped_models

DEPTH = 0.12
CORNERS = np.array([[-1.0, -1], [1, -1], [-1, 1], [1, 1]])


def plate(half=1.0, height=0.0, centre=(0, 0)):
    return Mesh(np.insert(CORNERS * half + centre, 2, height, axis=1), faces=np.array([[0, 1, 2], [1, 3, 2]]))


GUIDE = plate(0.2, DEPTH)


def scanned(count=3000):
    return sample_surface(plate(), count, np.random.default_rng(0))


def assert_embossed(before, after, tolerance=0.05):
    """For points of `plate()` under `GUIDE`."""
    out = np.abs(before[:, :2]).max(axis=1)
    np.testing.assert_allclose((after - before)[out < 0.13] - [0, 0, DEPTH], 0, atol=tolerance * DEPTH)
    assert (out < 0.13).any() and np.array_equal(after[out > 0.5], before[out > 0.5])


@pytest.mark.parametrize(("count", "scale", "shift"), [(400, 1, 0), (3000, 1e3, 5e6), (70_000, 1e-3, 0)])
def test_any_pose_unit_and_density(count, scale, shift):
    turn, flat = Rotation.random(random_state=count).as_matrix(), scanned(count).positions
    scan, guide = (points @ turn * scale + shift for points in (flat, GUIDE.positions))
    result = pointmend.restore(scan, guide=Mesh(guide, faces=GUIDE.faces))
    moves = result.positions[:count] - scan
    assert_embossed(flat, flat + moves @ turn.T / scale)
    assert np.array_equal(result.attributes["origin"][:count], moves.any(axis=1) * Origin.CORRECTED)
    assert result.metadata["report"]["corrected"] == moves.any(axis=1).sum()


def test_scan_lines_noise_and_outliers_do_not_tilt_a_feature():
    rng = np.random.default_rng(0)
    lines = np.stack(np.meshgrid(np.linspace(-1, 1, 400), np.linspace(-1, 1, 35), 0), axis=-1).reshape(-1, 3)
    noisy = scanned(8000).positions + rng.normal(0, 0.005, (8000, 3))
    for scan, outliers in ((lines, 0), (noisy, 200)):
        result = pointmend.restore(np.vstack([scan, rng.uniform(-1, 1, (outliers, 3))]), guide=GUIDE)
        assert_embossed(scan, result.positions[: len(scan)], 0.1)


def test_small_features_on_a_tube_leave_its_far_side_alone():
    rng = np.random.default_rng(0)

    def tube(count, radius, angles, lengths):
        angles = rng.uniform(*angles, count)
        return np.column_stack([radius * np.cos(angles), radius * np.sin(angles), rng.uniform(*lengths, count)])

    scan = tube(20_000, 1, (-np.pi, np.pi), (-5, 5))
    guide = np.vstack([tube(500, 1.15, (-0.3, 0.3), (1, 2)), tube(500, 0.9, (-0.3, 0.3), (-2, -1))])
    result = pointmend.restore(scan, guide=guide).positions
    radii, middle = np.linalg.norm(result[:, :2], axis=1), scan[:, 0] > 0.985
    for place, radius in ((1.5, 1.15), (-1.5, 0.9)):
        assert radii[: len(scan)][middle & (np.abs(scan[:, 2] - place) < 0.3)] == pytest.approx(radius, abs=0.015)
    assert np.array_equal(result[: len(scan)][scan[:, 0] < 0.5], scan[scan[:, 0] < 0.5]) and radii.min() > 0.85


def test_a_neighbours_flank_leaves_a_plateau_alone():
    scan = scanned().positions
    result = pointmend.restore(scan, guide=union([GUIDE, plate(0.15, -DEPTH, (0.41, 0))])).positions
    assert result[: len(scan)][np.abs(scan[:, :2]).max(axis=1) < 0.15, 2] == pytest.approx(DEPTH, rel=0.1)


def test_flanks_and_holes_get_points_and_normals_turn():
    scan = scanned(8000)
    scan = scan[np.linalg.norm(scan.positions[:, :2] - 0.6, axis=1) > 0.2]
    result = pointmend.restore(scan, guide=GUIDE)
    new = result[len(scan) :]
    in_hole = np.linalg.norm(new.positions[:, :2] - 0.6, axis=1) < 0.25
    assert in_hole.sum() == pytest.approx(8000 - len(scan), rel=0.3) and np.abs(new.positions[in_hole, 2]).max() < 1e-6
    assert (~in_hole).sum() > 50 and np.abs(new.positions[~in_hole, :2]).max() < 0.5
    flank = result[np.abs(result.positions[:, 2] / DEPTH - 0.5) < 0.2]
    outwards = np.einsum("ni,ni->n", flank.attributes["normal"][:, :2], unit(flank.positions[:, :2]))
    assert outwards.min() > 0.3 and result.attributes["normal"][:, 2].min() > 0
    assert len(pointmend.restore(scan, guide=GUIDE, min_confidence=0.9)) == len(result) - in_hole.sum()


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("points", [1, 1000, 3000, 3050, 9000])
def test_a_count_of_points_is_met(points, keep):
    scan = scanned().positions
    if keep and points < len(scan):
        with pytest.raises(PointmendError, match="cannot keep all"):
            pointmend.restore(scan, guide=GUIDE, points=points, keep_measured=True)
        return
    result = pointmend.restore(scan, guide=GUIDE, points=points, keep_measured=keep).positions
    assert len(result) == points and (not keep or np.array_equal(result[: len(scan)], scan))
    assert points in (1, keep * len(scan)) or result[:, 2].max() == pytest.approx(DEPTH, rel=0.1)


def test_a_hole_beside_the_outline_is_filled_and_a_notch_or_a_window_is_not():
    scan = scanned(8000).positions
    for centre, radius, filled in (((0.72, 0), 0.22, True), ((1, 0), 0.3, False), ((0, 0), 0.7, False)):
        rest = scan[np.linalg.norm(scan[:, :2] - centre, axis=1) > radius]
        assert (len(across_holes(rest, 1, np.random.default_rng(0))) > 100) == filled


def test_a_mesh_keeps_its_triangles_colours_and_texture():
    places = np.stack(np.meshgrid(*[np.linspace(-1, 1, 41)] * 2, 0), axis=-1).reshape(-1, 3)
    corners = np.arange(41 * 41).reshape(41, 41)[:-1, :-1].reshape(-1, 1, 1)
    mesh = painted(places, (corners + np.array([[0, 1, 41], [1, 42, 41]])).reshape(-1, 3))
    mesh.attributes["color"] = np.random.default_rng(0).integers(256, size=places.shape, dtype=np.uint8)
    result = pointmend.restore(mesh, guide=GUIDE, mesh=True)
    assert_embossed(places, result.positions)
    assert np.array_equal(result.faces, mesh.faces) and result.look is mesh.look
    assert np.array_equal(result.attributes["color"], mesh.attributes["color"])
    assert not mesh.positions[:, 2].any() and not mesh.metadata


def test_large_triangles_are_split_without_cracks_and_keep_their_texture():
    top, bottom = plate(), plate(height=-0.02)
    sides = [[a, 4 + a, b] for a, b in ((0, 1), (1, 3), (3, 2), (2, 0))]
    faces = np.vstack([top.faces, 4 + top.faces[:, ::-1], sides, [[b, 4 + a, 4 + b] for a, _, b in sides]])
    apart = np.vstack([top.positions, bottom.positions])[faces].reshape(-1, 3)  # as an STL file has them
    result = pointmend.restore(painted(apart, np.arange(36).reshape(-1, 3)), guide=GUIDE, mesh=True)
    assert np.array_equal(result.positions[:36], apart) and len(result.faces) < 10_000
    assert is_watertight(first_equal(result.positions)[result.faces])
    assert face_normals(result.positions, result.faces).any(axis=1).all()
    assert result.positions[:, 2].max() == pytest.approx(DEPTH, rel=0.1)
    assert result.metadata["report"]["volume"] == pytest.approx(4 * 0.02, rel=0.1)  # the back moved too
    assert len(result.look.materials) == 1
    np.testing.assert_allclose(result.look.uv[..., 1], (result.positions[result.faces, 1] + 2) / 4, atol=0.01)


def test_points_that_become_a_mesh_are_formed_first():
    ball = unit(np.random.default_rng(0).normal(size=(3000, 3)))
    result = pointmend.restore(ball, guide=1.2 * ball[ball[:, 2] > 0.9], mesh=True, units="m", to_units="cm")
    assert is_watertight(result.faces) and result.positions[:, 2].max() == pytest.approx(120, abs=3)
    assert result.metadata["report"]["largest_move"] == pytest.approx(20, abs=2)


def test_a_guide_in_another_unit_is_converted():
    scan = PointCloud(scanned().positions, metadata={"units": "m"})
    guide = Mesh(1000 * GUIDE.positions, faces=GUIDE.faces, metadata={"units": "mm"})
    assert_embossed(scan.positions, Restorer.load()(scan, guide=guide).positions[: len(scan)])


def test_a_guide_on_the_surface_changes_nothing_and_says_so():
    scan = scanned().positions
    result = pointmend.restore(scan, guide=plate(0.2))
    assert np.array_equal(result.positions, scan) and "nothing moved" in result.metadata["report"]["warnings"][0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"guide": plate(200, 120)}, "same coordinates"),
        ({"guide": GUIDE.positions}, "too far apart"),
        ({"guide": np.full((9, 3), np.nan)}, "no finite points"),
        ({"guide": np.zeros((0, 3))}, "no finite points"),
        ({"model": "guided"}, "needs a guide"),
        ({"guide": GUIDE, "ground": "auto"}, "'ground' does not apply"),
        ({"guide": GUIDE, "mesh": True, "keep_measured": True}, "cannot also be kept"),
    ],
)
def test_bad_requests_name_their_cause(options, cause):
    with pytest.raises(PointmendError, match=cause):
        pointmend.restore(plate(), **options)


def test_a_users_own_run_called_guided_comes_before_the_shipped_weights(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "guided").mkdir()
    assert load("guided").capabilities.displaces and locate("guided") == shipped_models()["guided"]
    shutil.copy(shipped_models()["default"], "guided/model.safetensors")
    assert not load("guided").capabilities.displaces

    assert cli("example", "-o", "panel.obj", "--guide", "guide.stl").code == 0
    report = json.loads(cli("restore", "panel.obj", "--guide", "guide.stl", "-o", "formed.obj", "--json").out)
    assert report["largest_move"] == pytest.approx(12, rel=0.1) and report["faces"] == 30_000
