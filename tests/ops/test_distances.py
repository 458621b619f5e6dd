import numpy as np
import pytest
import torch
from ops.ops_oracle import squared_distances

from pointmend import ops

each_chamfer = pytest.mark.parametrize("name", ["chamfer_l1", "chamfer_l2"])


def clouds(*sizes, dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    return [torch.rand(2, size, 3, generator=generator, dtype=dtype).requires_grad_() for size in sizes]


def test_conventions_on_a_worked_example():
    a, b = torch.tensor([[[0.0, 0, 0]]]), torch.tensor([[[3.0, 4, 0], [0, 0, 1]]])
    assert ops.chamfer_l1(a, b).tolist() == [(1 + (5 + 1) / 2) / 2]
    assert ops.chamfer_l2(a, b).tolist() == [1 + (25 + 1) / 2]


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-6), (torch.float64, 1e-14)])
def test_values_equal_brute_force(dtype, tolerance):
    a, b = (cloud.detach() + 100 for cloud in clouds(300, 170, dtype=dtype))
    squares = np.stack([squared_distances(*pair) for pair in zip(a.numpy(), b.numpy(), strict=True)])
    there, back = squares.min(2), squares.min(1)
    np.testing.assert_allclose(ops.nearest_distances(a, b), there**0.5, rtol=tolerance)
    np.testing.assert_allclose(ops.chamfer_l1(a, b), ((there**0.5).mean(1) + (back**0.5).mean(1)) / 2, rtol=tolerance)
    np.testing.assert_allclose(ops.chamfer_l2(a, b), there.mean(1) + back.mean(1), rtol=tolerance)


@each_chamfer
def test_gradients_equal_finite_differences(name):
    assert torch.autograd.gradcheck(getattr(ops, name), clouds(9, 6, dtype=torch.float64))


@each_chamfer
def test_gradient_is_zero_when_the_prediction_is_the_target(name):
    (a,) = clouds(50)
    doubled = torch.cat([a, a], 1)
    loss = getattr(ops, name)(doubled, doubled.detach().clone()).sum()
    loss.backward()
    assert loss == 0
    assert a.grad.equal(torch.zeros_like(a))


@each_chamfer
def test_autocast_leaves_distances_in_float32(name):
    a, b = clouds(60, 80)
    with torch.autocast("cpu", torch.bfloat16):
        result = getattr(ops, name)(a.bfloat16(), b)
    assert result.dtype == torch.float32
    assert result.equal(getattr(ops, name)(a.bfloat16().float(), b))


@each_chamfer
def test_a_nan_shows_in_its_own_cloud_only(name):
    a, b = (cloud.detach() for cloud in clouds(100, 100))
    a[0, 7, 1] = torch.nan
    assert getattr(ops, name)(a, b).isnan().tolist() == [True, False]
    assert getattr(ops, name)(b, a).isnan().tolist() == [True, False]


@pytest.mark.parametrize("shape", [(1, 5), (3, 5), (3, 4, 2), (3,), (3, 0)])
def test_gather_equals_indexing(shape):
    generator = torch.Generator().manual_seed(0)
    values = torch.rand(shape[0], 6, 7, generator=generator, requires_grad=True)
    index = torch.randint(7, shape, generator=generator)
    found = ops.gather(values.transpose(1, 2), index)
    expected = torch.stack([rows.T[chosen] for rows, chosen in zip(values, index, strict=True)])
    assert found.equal(expected)
    torch.testing.assert_close(*(torch.autograd.grad(result.square().sum(), values) for result in (found, expected)))
