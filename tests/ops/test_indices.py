import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from ops.ops_oracle import KINDS, cloud, farthest, nearest

from pointmend import PointmendError, ops
from pointmend.ops import reference

each_backend = pytest.mark.parametrize("backend", [ops, reference], ids=["kernel", "reference"])
each_type = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["float32", "float64"])


def batch(kind, size, dtype=torch.float32, seed=0):
    return torch.tensor(np.stack([cloud(kind, size, seed), cloud(kind, size, seed + 1)]), dtype=dtype)


def noise(*shape, dtype=torch.float32):
    return torch.randn(*shape, 3, generator=torch.Generator().manual_seed(sum(shape)), dtype=dtype)


@each_backend
@each_type
@pytest.mark.parametrize("kind", KINDS)
def test_neighbors_equal_brute_force(backend, dtype, kind):
    points, others = batch(kind, 403, dtype), batch(kind, 77, dtype, seed=5)
    for query in points, others, others + 700:
        expected = np.stack([nearest(*pair, 403) for pair in zip(query.numpy(), points.numpy(), strict=True)])
        for k in 1, 3, 16, 100, 403:
            np.testing.assert_array_equal(backend.nearest_neighbors(query, points, k), expected[..., :k])


@each_backend
@each_type
@pytest.mark.parametrize("kind", KINDS)
def test_sample_equals_brute_force(backend, dtype, kind):
    points = batch(kind, 601, dtype)
    np.testing.assert_array_equal(backend.farthest_points(points, 601), [farthest(p, 601) for p in points.numpy()])


@given(st.sampled_from(KINDS), st.integers(1, 300), st.integers(1, 40), st.integers(1, 40), st.integers(0, 99))
def test_any_sizes(kind, size, queries, k, seed):
    points, query, k = batch(kind, size, seed=seed), batch("lattice", queries, seed=seed), min(k, size)
    np.testing.assert_array_equal(
        ops.nearest_neighbors(query, points, k)[1], nearest(query[1].numpy(), points[1].numpy(), k)
    )
    np.testing.assert_array_equal(ops.farthest_points(points, k)[1], farthest(points[1].numpy(), k))


def test_kernels_round_as_the_reference_does():
    points = (noise(1, 4000) * 6).round() / 7 + 0.1  # Ties in exact arithmetic, which rounding breaks.
    assert ops.farthest_points(points, 500).equal(reference.farthest_points(points, 500))
    assert ops.nearest_neighbors(points[:, :500], points, 12).equal(
        reference.nearest_neighbors(points[:, :500], points, 12)
    )


def test_reference_works_in_chunks(monkeypatch):
    monkeypatch.setattr(reference, "PAIRS_PER_CHUNK", 1500)
    query, points = noise(2, 31), noise(2, 100)
    assert reference.nearest_neighbors(query, points, 4).equal(ops.nearest_neighbors(query, points, 4))


@each_backend
def test_float64_keeps_survey_coordinates_apart(backend):
    points = noise(1, 300, dtype=torch.float64) * 0.01 + 5_000_000
    np.testing.assert_array_equal(backend.nearest_neighbors(points, points, 4)[0], nearest(*[points[0].numpy()] * 2, 4))
    np.testing.assert_array_equal(backend.farthest_points(points, 50)[0], farthest(points[0].numpy(), 50))


@each_backend
def test_strided_inputs(backend):
    points = noise(2, 400)
    views = [
        points[:, ::2],
        points.transpose(1, 2).contiguous().transpose(1, 2),
        points.repeat(1, 1, 2)[..., 1:4],
        points[:1].expand(3, -1, -1),
    ]
    for view in views:
        plain = view.contiguous()
        assert backend.farthest_points(view, 20).equal(ops.farthest_points(plain, 20))
        assert backend.nearest_neighbors(view[:, ::3], view, 5).equal(ops.nearest_neighbors(plain, plain, 5)[:, ::3])


def test_low_precision_and_mixed_types():
    query, points = noise(2, 30).bfloat16(), noise(2, 200)
    assert ops.farthest_points(query, 9).equal(ops.farthest_points(query.float(), 9))
    for other in points, points.double():
        assert ops.nearest_neighbors(query, other, 3).equal(ops.nearest_neighbors(query.to(other), other, 3))


def test_asking_for_more_than_the_cloud_repeats():
    points = torch.tensor([[[0.0, 0, 0], [1, 0, 0], [5, 0, 0]]])
    assert ops.farthest_points(points, 7).tolist() == [[0, 2, 1, 0, 2, 1, 0]]
    assert ops.nearest_neighbors(points[:, 1:], points, 5).tolist() == [[[1, 0, 2, 2, 2], [2, 1, 0, 0, 0]]]


@each_backend
def test_empty_requests(backend):
    points = noise(2, 10)
    assert backend.farthest_points(points, 0).shape == (2, 0)
    assert backend.farthest_points(points[:0], 4).shape == (0, 4)
    assert backend.nearest_neighbors(points[:, :0], points, 3).shape == (2, 0, 3)
    assert backend.nearest_neighbors(points, points, 0).shape == (2, 10, 0)


@each_type
@pytest.mark.parametrize("share", [0.02, 0.5, 1.0])
def test_non_finite_coordinates_give_valid_indices(dtype, share):
    points, rng = noise(2, 500, dtype=dtype), np.random.default_rng(0)
    spoilt = torch.tensor(rng.choice([np.nan, np.inf, -np.inf, 1e38, -1e38], points.shape), dtype=dtype)
    points = torch.where(torch.tensor(rng.random(points.shape) < share), spoilt, points)
    assert ops.farthest_points(points, 500).sort().values.equal(torch.arange(500).expand(2, -1))
    assert ops.farthest_points(points, 60).equal(reference.farthest_points(points, 60))
    for k in 1, 8, 500:
        assert ops.nearest_neighbors(points, points, k).equal(reference.nearest_neighbors(points, points, k))


def test_a_cloud_that_spans_every_scale():
    """Each cut peels off a point or two, so the tree is very deep and runs out of nodes."""
    points = torch.zeros(1, 1000, 3, dtype=torch.float64)
    points[0, :, 0] = 2.0 ** torch.arange(-500, 500, dtype=torch.float64)
    assert ops.nearest_neighbors(points, points, 3).equal(reference.nearest_neighbors(points, points, 3))
    assert ops.farthest_points(points, 300).equal(reference.farthest_points(points, 300))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ops.farthest_points(torch.zeros(9, 3), 2), r"\(B, N, 3\), not \(9, 3\)"),
        (lambda: ops.farthest_points(torch.zeros(1, 3, 9), 2), r"not \(1, 3, 9\)"),
        (lambda: ops.farthest_points(noise(1, 9), -1), "count must not be negative"),
        (lambda: ops.farthest_points(noise(1, 1).expand(1, 2**31, 3), 1), "the limit is"),
        (lambda: ops.nearest_neighbors(noise(1, 9), noise(1, 0), 1), "empty cloud"),
        (lambda: ops.nearest_neighbors(noise(2, 9), noise(1, 9), 1), "2 and 1 clouds"),
        (lambda: ops.nearest_neighbors(noise(1, 9), noise(1, 9).to("meta"), 1), "one device"),
        (lambda: ops.chamfer_l1(noise(1, 0), noise(1, 9)), "empty cloud"),
    ],
)
def test_bad_arguments_name_the_cause(call, cause):
    with pytest.raises(PointmendError, match=cause):
        call()


def test_compiles_as_one_graph():
    def step(points):
        centres = ops.gather(points, ops.farthest_points(points, points.shape[1] // 4))
        means = ops.gather(points, ops.nearest_neighbors(centres, points, 4)).mean(2)
        return ops.chamfer_l1(means, points).sum()

    points = noise(2, 40).requires_grad_()
    compiled = torch.compile(step, fullgraph=True, dynamic=True, backend="aot_eager")(points)
    torch.testing.assert_close(torch.autograd.grad(compiled, points), torch.autograd.grad(step(points), points))
