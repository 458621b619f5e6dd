"""The kernels that work on several values at once, against their definitions. The sizes leave some lanes empty."""

import pickle

import numpy as np
import pytest
from scipy import ndimage

from pointmend import PointmendError
from pointmend.geometry.axes import principal_axes
from pointmend.geometry.lattice import doubled, least_around
from pointmend.geometry.surface import face_normals, unit
from pointmend.geometry.volume import disc_distances
from pointmend.ops.arrays import nearest_neighbors


def test_principal_axes_diagonalise_each_group_whatever_its_neighbours_are():
    groups = np.random.default_rng(0).normal(size=(11, 20, 3)) * np.logspace(-8, 8, 11)[:, None, None]
    groups[2], groups[5, :, 0] = 1, 0
    variances, axes = principal_axes(groups)
    for group, own, rows in zip(groups, variances, axes, strict=True):
        np.testing.assert_allclose(rows @ rows.T, np.eye(3), atol=1e-12)
        np.testing.assert_allclose(rows @ np.cov(group.T, bias=True) @ rows.T, np.diag(own), atol=1e-10 * own[0])
        assert own[0] >= own[1] >= own[2]
        np.testing.assert_array_equal(principal_axes(group)[1], rows)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_lattice_filters(dtype):
    values = np.random.default_rng(0).normal(size=(5, 4, 19)).astype(dtype)
    np.testing.assert_array_equal(least_around(values[:, :, ::2]), ndimage.minimum_filter(values[:, :, ::2], 3))
    x, y, z = np.indices((9, 11, 13), dtype)
    cubic = x**3 - y * y * z + z
    np.testing.assert_allclose(doubled(cubic[::2, ::2, ::2])[2:-2, 2:-2, 2:-2], cubic[2:-2, 2:-2, 2:-2], atol=1e-3)
    np.testing.assert_allclose(doubled((x + y * z)[::2, ::2, ::2]), x + y * z)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_disc_distances_up_to_the_grids_sides(dtype):
    rng, cell, distances = np.random.default_rng(0), np.array([1, 0.8, 0.5]), np.full((7, 9, 21), 2, dtype)
    points, normals, radii = rng.uniform(-3, 12, (60, 3)), unit(rng.normal(size=(60, 3))), rng.uniform(0, 1.5, 60)
    disc_distances(distances, cell, points, normals, radii, 2)
    offsets = np.moveaxis(np.indices(distances.shape), 0, -1)[..., None, :] * cell - points
    heights = (offsets * normals).sum(axis=-1)
    beside = np.linalg.norm(offsets - heights[..., None] * normals, axis=-1) - radii
    np.testing.assert_allclose(distances, np.hypot(heights, beside.clip(0)).min(axis=-1).clip(max=2), atol=1e-3)


def test_a_face_beyond_the_vertices_is_refused():
    with pytest.raises(PointmendError, match="does not exist"):
        face_normals(np.eye(3), np.array([[0, 1, 3]]))


def test_arrays_from_another_process_are_searched():
    points = pickle.loads(pickle.dumps(np.eye(3)))
    assert nearest_neighbors(points, points, 1)[0].tolist() == [[0], [1], [2]]
