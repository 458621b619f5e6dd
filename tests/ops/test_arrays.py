import numpy as np
import pytest
from ops.ops_oracle import cloud, farthest, nearest, squared_distances
from scipy.spatial import KDTree

from pointmend import PointmendError
from pointmend.ops import arrays


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, ">f8"])
@pytest.mark.parametrize("k", [5, 300])
def test_results_equal_brute_force(dtype, k):
    query, points = cloud("volume", 40, 1).astype(dtype), np.asfortranarray(cloud("plane", 300).astype(dtype))[::-1]
    points.flags.writeable = False
    indices, distances = arrays.nearest_neighbors(query, points, k)
    np.testing.assert_array_equal(indices, nearest(query, points, k))
    np.testing.assert_allclose(distances, np.sort(squared_distances(query, points))[:, :k] ** 0.5, rtol=1e-6)
    assert distances.dtype == (np.float32 if dtype == np.float32 else np.float64)
    np.testing.assert_array_equal(arrays.farthest_points(points, k), farthest(points, k))


def test_asking_for_more_than_the_cloud_repeats():
    points = np.array([[0.0, 0, 0], [3, 4, 0]])
    indices, distances = arrays.nearest_neighbors(points[1:].astype(np.float32), points, 4)
    assert (indices.tolist(), distances.tolist()) == ([[1, 0, 0, 0]], [[0, 5, 5, 5]])
    assert arrays.farthest_points(points, 5).tolist() == [0, 1, 0, 1, 0]


@pytest.mark.parametrize(("queries", "size"), [(150_000, 2_000), (2_000, 150_000)])
def test_large_clouds_equal_scipy(queries, size):
    rng = np.random.default_rng(0)
    query, points = rng.random((queries, 3)), rng.random((size, 3))
    distances, indices = KDTree(points).query(query, 2)
    found = arrays.nearest_neighbors(query, points, 2)
    np.testing.assert_array_equal(found[0], indices)
    np.testing.assert_allclose(found[1], distances)


def test_many_identical_points():
    points = np.ones((200_000, 3), np.float32)
    assert (arrays.nearest_neighbors(points, points, 3)[0] == [0, 1, 2]).all()
    np.testing.assert_array_equal(arrays.farthest_points(points, 5000), np.arange(5000))


def test_bad_shape_names_the_argument():
    with pytest.raises(PointmendError, match=r"query must have shape \(N, 3\), not \(3, 9\)"):
        arrays.nearest_neighbors(np.zeros((3, 9)), np.zeros((9, 3)), 1)
