"""Hints that contradict the scan."""

import numpy as np
import pytest
from solids import block

import pointmend
from pointmend import PointCloud, PointmendError, degrade
from pointmend.geometry.surface import sample_surface

POINTS = sample_surface(block((2, 1, 1.4)), 6000, np.random.default_rng(0)).positions
CENTRE = (1, 0.5, 0.7)


@pytest.mark.parametrize("box", [(1, 2, 1.4), (*CENTRE, 1, 2, 1.4), (*CENTRE, 1.7, 1, 1.4)])
def test_a_box_that_cuts_the_scan_is_refused(restorer, box):
    with pytest.raises(PointmendError, match=r"box contradicts the scan.* first size .*--box"):
        restorer(POINTS, box=box)


def test_a_box_that_is_a_little_small_is_widened(restorer):
    result = restorer(POINTS, mesh=True, box=(*CENTRE, 1.86, 0.95, 1.4))
    assert np.ptp(result.positions, axis=0) == pytest.approx([2, 1, 1.4], abs=0.02)


def test_a_detached_piece_outside_the_box_is_dropped_and_counted(restorer):
    result = restorer(np.vstack([POINTS, 0.4 * POINTS[:1000] + [2.5, 0, 0]]), mesh=True, box=(*CENTRE, 2, 1, 1.4))
    assert result.positions[:, 0].max() < 2.01
    assert result.metadata["report"]["dropped"] == pytest.approx(1000, abs=10)


def test_in_a_scene_any_box_is_widened():
    [result] = pointmend.restore_scene(POINTS + 5, boxes=[(6, 5.5, 5.7, 1.9, 1, 1.2)], up="y")
    assert "error" not in result.metadata["report"]


@pytest.mark.parametrize(("sensor", "cause"), [(CENTRE, "inside the object"), ((6, 5, 7), "behind others")])
def test_a_sensor_that_cannot_have_seen_the_scan_is_refused_unless_only_the_file_named_it(restorer, sensor, cause):
    with pytest.raises(PointmendError, match=f"sensor contradicts the scan.*{cause}.*--sensor"):
        restorer(POINTS, sensor=sensor)
    result = restorer(PointCloud(POINTS, metadata={"sensor": sensor}), mesh=True)
    np.testing.assert_array_equal(result.positions, restorer(POINTS, mesh=True).positions)
    assert "sensor" not in result.metadata


@pytest.mark.parametrize("named", [{}, {"sensor": CENTRE}])
def test_a_depth_cameras_place_is_found_and_used(restorer, named):
    sensor = np.array([6.0, 5, 7])
    view = degrade.depth_scan(block((2, 1, 1.4)), sensor, 3000, np.random.default_rng(0)).positions
    result = restorer(PointCloud(np.vstack([view, np.tile(sensor, (500, 1))]), metadata=named), mesh=True)
    assert result.metadata["report"]["sensor"] == pytest.approx(sensor, abs=0.05)
    assert result.metadata["sensor"] == pytest.approx(sensor, abs=0.05)
    told = restorer(view, mesh=True, sensor=sensor).metadata["report"]
    assert told["sensor"] == [6, 5, 7]
    assert result.metadata["report"]["volume"] == pytest.approx(told["volume"], rel=0.02)


def test_the_found_sensor_does_not_depend_on_row_order_or_units(restorer):
    view = degrade.depth_scan(block((2, 1, 1.4)), np.array([6.0, 5, 7]), 3000, np.random.default_rng(0)).positions
    first, second = restorer(view, mesh=True), restorer(1000 * view[::-1] + 500, mesh=True)
    np.testing.assert_allclose(1000 * np.array(first.metadata["sensor"]) + 500, second.metadata["sensor"])
    np.testing.assert_allclose(1000 * first.positions + 500, second.positions, atol=1e-6)
