from dataclasses import replace

import numpy as np
import pytest
import torch
from training import toys

from pointmend import degrade
from pointmend.cloud import PointCloud
from pointmend.data import device_damage
from pointmend.data.device_mixture import DeviceMixture
from pointmend.data.mixture import Mixture, MixtureConfig
from pointmend.data.pair import Batch
from pointmend.data.shape import prepare_shape
from pointmend.geometry.patches import cut_patches
from pointmend.geometry.visibility import seen_from
from pointmend.ops import nearest_distances

CONFIG = MixtureConfig(input_points=256, target_points=1024, patches=16, box=0.5)
KINDS = ("crop", "deform", "view", "views", "occlusion", "whole")
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def shapes():
    return [prepare_shape(toys.box(seed), "", np.random.default_rng(seed)) for seed in range(2)]


def batched(*arrays):
    return [torch.as_tensor(array)[None] for array in arrays]


def test_a_crop_is_the_hosts(shapes):
    points, viewpoint = shapes[0].points[:1000].astype(float), np.ones((1, 3))
    mask = device_damage.crop_mask(*batched(points, viewpoint, [0.25]))[0]
    np.testing.assert_array_equal(points[mask], degrade.crop(PointCloud(points), viewpoint[0], 0.25).positions)


def test_the_depth_image_agrees_with_ray_casting(shapes):
    shape, sensor = shapes[0], np.array([1.5, 1.2, 2.0])
    truth = seen_from(PointCloud(shape.vertices, faces=shape.faces), shape.points.astype(float), sensor)
    mask = device_damage.sight_mask(*batched(shape.points, shape.normals, sensor[None].astype(np.float32)))[0].numpy()
    assert 0.3 < truth.mean() < 0.7 and (mask == truth).mean() > 0.88


def test_patches_are_the_hosts():
    points, rows = toys.cloud(0, 500) + np.random.default_rng(0).normal(0, 0.01, (500, 3)), np.arange(10)
    found = device_damage.cut_patches(*batched(points, np.arange(500) < 400, rows))
    for ours, theirs in zip(found, cut_patches(points[:400], rows), strict=True):
        np.testing.assert_allclose(ours[0], theirs, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_damage_looks_like_the_hosts(shapes, kind):
    mixture = Mixture(shapes, ["car", "sign"], replace(CONFIG, **dict.fromkeys(KINDS, 0.0) | {kind: 1.0}))
    rng = np.random.default_rng(0)
    ours, theirs = DeviceMixture(mixture, CPU).batch(24, rng), Batch.of([mixture.pair(0, rng) for _ in range(24)])
    assert {k: v.shape for k, v in ours.labels.items()} == {k: v.shape for k, v in theirs.labels.items()}
    assert all(values.isfinite().all() for values in ours.labels.values())
    for name in ("unseen", "foreign", "distorted", "unit"):
        assert ours.labels[name].mean() == pytest.approx(float(theirs.labels[name].mean()), abs=0.15, rel=0.2), name
    assert (ours.labels["foreign"].mean() > 0.03) == (kind == "occlusion")

    own = ours.labels["foreign"] == 0
    before, after = (
        nearest_distances(ours.degraded + k * ours.labels["shift"], ours.target)[own].mean() for k in (0, 1)
    )
    assert after < 0.05 and (after < before) == (kind == "deform")
