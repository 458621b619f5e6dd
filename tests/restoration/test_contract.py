"""What comes back, whatever the model predicts."""

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

import pointmend
from pointmend import Origin, PointCloud, PointmendError, Restorer, create_model, degrade
from pointmend.degrade.example import example_car
from pointmend.geometry.mesh_distance import distances_to_surface
from pointmend.learn.weights.stages import as_model
from pointmend.model.card import Capabilities, ModelCard


def test_keep_measured_returns_every_finite_point_first(restorer, scan):
    given = scan * 1.0000001 + 5e6
    given[[3, 77]] = np.nan, np.inf, 0
    result = restorer(PointCloud(given, {"id": np.arange(len(given))}), keep_measured=True)
    finite = np.delete(np.arange(len(given)), [3, 77])
    assert result.positions[: len(finite)].tobytes() == given[finite].tobytes()
    assert result.attributes["id"][: len(finite)].tolist() == finite.tolist()
    assert np.bincount(result.attributes["origin"]).tolist() == [len(finite), 0, len(result) - len(finite)]
    assert result.metadata["report"]["non_finite"] == 2


def test_attributes_stay_with_their_points_and_new_points_borrow_colour(restorer, truth):
    rng = np.random.default_rng(0)
    view = degrade.depth_scan(example_car(), np.array([1.0, 2, 6]), 1500, rng)
    color = np.where(view.positions[:, :1] > 0, [255, 0, 0], [0, 0, 255]).astype(np.uint8)
    outwards = view.attributes["normal"] * np.sign(view.attributes["normal"] @ [1.0, 2, 6])[:, None]
    attributes = {"color": color, "normal": outwards, "id": np.arange(len(view)), "confidence": rng.random(len(view))}
    result = restorer(PointCloud(view.positions, attributes, metadata={"crs": "kept"}))

    generated = result.attributes["origin"] == Origin.GENERATED
    old, new = result[~generated], result[generated]
    for name, values in attributes.items():
        np.testing.assert_array_equal(old.attributes[name], values[old.attributes["id"]])
    assert (new.attributes["color"][new.positions[:, 0] > 0.7] == [255, 0, 0]).mean() > 0.98
    assert (new.attributes["color"][new.positions[:, 0] < -0.7] == [0, 0, 255]).mean() > 0.98
    np.testing.assert_allclose(np.linalg.norm(new.attributes["normal"], axis=1), 1, atol=1e-5)
    assert new.attributes["normal"][new.positions[:, 2] < -0.7, 2].mean() < -0.4
    assert result.metadata["crs"] == "kept"


def test_the_report_adds_up(scan, whole):
    report, origin = whole.metadata["report"], whole.attributes["origin"]
    assert report["read"] == len(scan)
    assert report["read"] - report["dropped"] + report["added"] == report["written"] == len(whole)
    assert (report["corrected"], report["added"]) == ((origin == 1).sum(), (origin == 2).sum())
    assert 0 < report["mean_move"] < report["largest_move"] < report["largest_reach"] < report["size"]


@pytest.mark.parametrize(("count", "keep"), [(1, False), (700, False), (2000, True), (2001, True), (50001, False)])
def test_points_gives_exactly_that_many(restorer, scan, count, keep):
    assert len(restorer(scan, points=count, keep_measured=keep)) == count


def test_a_dense_scan_stays_dense_and_new_surface_matches_it(restorer):
    view = degrade.depth_scan(example_car(), np.array([1.0, 3, 6]), 60000, np.random.default_rng(0))
    result = restorer(view.positions)
    generated = result.attributes["origin"] == Origin.GENERATED
    spacing = KDTree(result.positions).query(result.positions[::20], 9)[0][:, -1]
    assert (~generated).sum() > 0.99 * len(view)
    # New surface gets the scan's mean area per point. A view's median would only describe its dense, face-on part.
    area = spacing**2
    assert 0.7 < area[generated[::20]].mean() / area[~generated[::20]].mean() < 1.5


@pytest.mark.parametrize("shape", ["fifty", "plane", "line", "turned", "tensor", "far point", "failures"])
def test_odd_clouds_give_finite_results_of_the_right_size(restorer, scan, shape):
    given = {
        "fifty": scan[:50],
        "plane": scan[:300] * [1, 1, 0],
        "line": scan[:300] * [1, 0, 0],
        "turned": scan[:300].T,
        "tensor": torch.tensor(scan[:300], dtype=torch.float32),
        "far point": np.vstack([scan[:300], [1e30, 0, 0]]),
        "failures": np.vstack([scan[:300], np.zeros((900, 3))]),
    }[shape]
    result = restorer(given).positions
    assert np.isfinite(result).all()
    assert 3 < np.ptp(result, axis=0).max() < 15


@pytest.mark.parametrize(
    ("given", "options", "cause"),
    [
        (np.full((100, 3), np.nan), {}, "only 0 finite points"),
        (np.ones((100, 3)), {}, "identical"),
        (np.repeat(np.eye(3), 40, axis=0), {}, "only 3 distinct"),
        (np.zeros((100, 2)), {}, r"shape \(N, 3\)"),
        (np.broadcast_to(np.zeros(3), (20_000_001, 3)), {}, "limit is 20,000,000"),
        (None, {"points": 0}, "from 1 to"),
        (None, {"points": 100, "keep_measured": True}, "cannot keep all"),
        (None, {"points": 10.5}, "whole number"),
        (None, {"points": "many"}, "whole number"),
        (None, {"min_confidence": 50}, "from 0 to 1"),
        (None, {"min_confidence": "high"}, "from 0 to 1"),
        (None, {"up": 2}, "up axis"),
        (None, {"box": "1,2,three"}, "takes numbers"),
        (None, {"sensor": (1, 2)}, "X,Y,Z"),
        (None, {"sensor": (1, 2, np.nan)}, "finite"),
        (None, {"ground": (0, 0, 0, 1)}, "A,B,C,D"),
        (None, {"ground": (0, -1, 0, 0)}, "below the ground"),
        (None, {"faces": 100}, "for a mesh"),
        (None, {"mesh": True, "faces": 2}, "from 4 to"),
        (None, {"mesh": True, "points": 100}, "number of faces"),
        (None, {"mesh": True, "min_confidence": 0.5}, "closed mesh cannot"),
        (None, {"mesh": True, "keep_measured": True}, "vertices of its own"),
        (None, {"straighten": True, "keep_measured": True}, "cannot also be kept"),
        (None, {"up": "north"}, "up axis"),
        (None, {"box": (0, 0, 0, 1, -1, 1)}, "must be positive"),
        (None, {"box": (90, 0, 0, 4, 2, 2)}, "outside the box"),
        (None, {"guide": np.zeros((100, 3)), "model": "default"}, "not trained for guided"),
    ],
)
def test_bad_requests_name_their_cause(scan, given, options, cause):
    with pytest.raises(PointmendError, match=cause):
        pointmend.restore(scan if given is None else given, **options)


SITE = np.array([100, 200, 5])


class Recorder(torch.nn.Module):
    """Stands in for an imported network: it keeps its input and mirrors it in z."""

    capabilities = Capabilities()

    def __init__(self):
        super().__init__()
        self.flip = torch.nn.Parameter(torch.tensor([1.0, 1, -1]))

    def forward(self, points):
        self.seen = points[0].numpy()
        return pointmend.Prediction((torch.cat([points, points * self.flip], dim=1),), points, points)


@pytest.mark.parametrize("sampling", ["farthest", "repeat", "zero"])
def test_imported_models_get_an_upright_object_in_the_complete_objects_frame(truth, sampling):
    half = truth[truth[:, 2] > 0][:1500]
    z_up = turned_z_up(half, yaw=30) + SITE
    centre = turned_z_up(np.array([[0, 0.74, 0]]), yaw=30)[0] + SITE
    network = Recorder()
    card = ModelCard("unit-box", "y", 2048, sampling)
    result = Restorer(as_model(network, card))(z_up, box=(*centre, 4.3, 1.84, 1.48, 30), up="z", mesh=True)

    expected = (half - [0, 0.74, 0]) / np.linalg.norm([4.3, 1.84, 1.48])
    assert network.seen.shape == (2048, 3)
    assert KDTree(network.seen).query(expected)[0].max() < 2e-3
    assert (
        (np.abs(network.seen).sum(axis=1) == 0).sum() >= 548 if sampling == "zero" else network.seen.any(axis=1).all()
    )
    other_half = turned_z_up(truth[truth[:, 2] < 0], yaw=30) + SITE
    assert distances_to_surface(other_half, result.positions, result.faces).mean() < 0.04


def turned_z_up(points, yaw):
    x, y, z = points.T
    cosine, sine = np.cos(np.radians(yaw)), np.sin(np.radians(yaw))
    return np.column_stack([cosine * x + sine * z, sine * x - cosine * z, y])


def test_without_a_box_their_frame_comes_from_our_completion(scan, truth):
    network = Recorder()
    Restorer(as_model(network, ModelCard("unit-sphere", "y")))(scan)
    offsets = truth - truth.mean(axis=0)
    expected = (scan - truth.mean(axis=0)) / np.linalg.norm(offsets, axis=1).max()
    assert np.linalg.norm(network.seen.mean(axis=0) - expected.mean(axis=0)) < 0.1
    assert network.seen.std(axis=0) == pytest.approx(expected.std(axis=0), rel=0.15)


def test_stray_points_do_not_set_an_imported_models_scale(truth):
    strays = [[2.55, 0.2, 1.05], [-2.55, 0.2, -1.05]]  # too near to the car to count as a detached piece
    network = Recorder()
    Restorer(as_model(network, ModelCard("unit-sphere", "y")))(np.concatenate([truth[:2000], strays]))
    radius = np.linalg.norm(truth - truth.mean(axis=0), axis=1).max()
    assert network.seen.std(axis=0) == pytest.approx(truth.std(axis=0) / radius, rel=0.1)


def test_a_guided_model_needs_and_uses_its_guide(scan):
    torch.manual_seed(0)
    guided = Restorer(as_model(create_model("pqdt-compact-guided").eval(), ModelCard(input_points=512)))
    with pytest.raises(PointmendError, match="needs a guide"):
        guided(scan)
    first, second = (guided(scan, guide=scan[:600] + lift, points=3000).positions for lift in (0, 0.5))
    assert not np.allclose(first, second, atol=1e-3)


def test_numbers_may_come_as_floats_or_as_text(restorer, scan):
    typed = restorer(scan, points=1e4, box="4.3, 1.5, 1.8")
    assert len(typed) == 10000
    np.testing.assert_array_equal(typed.positions, restorer(scan, points=10000, box=(4.3, 1.5, 1.8)).positions)


@pytest.mark.parametrize("points", [None, 500, 20000])
def test_the_least_confidence_holds_when_no_invented_surface_qualifies(restorer, scan, points):
    result = restorer(scan, min_confidence=1.0, points=points)
    assert result.attributes["confidence"].min() == 1
    assert points in (None, len(result))


def on_box(count, rng):
    """Points on a box of 2 x 1.4 x 1."""
    points = rng.uniform(-1, 1, (count, 3))
    points[np.arange(count), rng.choice(3, count, p=np.array([1.4, 2, 2.8]) / 6.2)] = rng.choice([-1, 1], count)
    return points * [1, 0.7, 0.5]


@pytest.mark.parametrize("close_up", [100_000, 600_000])
def test_a_close_up_does_not_displace_the_rest(restorer, close_up):
    rng = np.random.default_rng(0)
    spot = np.column_stack([rng.uniform(0.2, 0.3, (close_up, 2)), np.full(close_up, 0.5)])
    given = np.vstack([on_box(10_000, rng), spot])
    result = restorer(PointCloud(given, {"id": np.arange(1, len(given) + 1)}))
    kept = result.attributes["id"][result.attributes["id"] > 0]
    assert (kept <= 10_000).sum() > 9_900
    assert (kept > 10_000).sum() > 0.99 * close_up
    assert result.metadata["report"]["volume"] == pytest.approx(2.8, rel=0.05)


@pytest.mark.parametrize("failure", [0, -9999])
def test_rows_that_a_sensor_wrote_for_failures_are_dropped(restorer, failure):
    site = np.array([500_000, 5_400_000, 300])
    result = restorer(np.vstack([on_box(10_000, np.random.default_rng(0)) + site, np.full((1200, 3), failure)]))
    assert np.abs(result.positions - site).max() < 1.1
    assert 1200 <= result.metadata["report"]["dropped"] < 1300


def test_dropping_much_surface_gets_a_warning_though_it_has_few_points(restorer):
    rng = np.random.default_rng(0)
    wall = np.column_stack([rng.uniform(-1.6, 1.6, (2500, 2)), np.full(2500, -4)])
    report = restorer(np.vstack([on_box(80_000, rng), wall]), ground=(0, 0, 1, 0.5)).metadata["report"]
    assert report["dropped"] < 0.1 * report["read"]
    assert any("of the scan's surface was dropped" in line for line in report["warnings"])


def test_dropping_a_fleck_from_a_noisy_scan_gets_no_warning(restorer):
    """Noise leaves the fleck as the only part that is clearly a surface."""
    rng = np.random.default_rng(0)
    fleck = np.column_stack([rng.uniform(-0.1, 0.1, (30, 2)), np.full(30, -2)])
    noisy = on_box(2000, rng) + rng.normal(0, 0.05, (2000, 3))
    report = restorer(np.vstack([noisy, fleck]), ground=(0, 0, 1, 0.7)).metadata["report"]
    assert report["dropped"] >= 30 and not any("dropped" in line for line in report["warnings"])
