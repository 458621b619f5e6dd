from dataclasses import replace

import numpy as np
import pytest
import torch

from pointmend import PointCloud, create_model
from pointmend.data.example import example_car
from pointmend.data.mixture import Mixture, MixtureConfig
from pointmend.data.pair import Batch
from pointmend.data.shape import prepare_shape
from pointmend.ops.arrays import nearest_neighbors
from pointmend.training.objective import restoration_loss

KINDS = ("crop", "deform", "view", "views", "occlusion", "whole")


@pytest.fixture(scope="module")
def car():
    return prepare_shape(example_car(), "car", np.random.default_rng(0))


def pairs(shape, kind, count=8, **settings):
    config = MixtureConfig(**{name: float(name == kind) for name in KINDS}, **settings)
    mixture = Mixture([shape, replace(shape, category="sign")], ["car", "sign"], config)
    return [mixture.pair(0, np.random.default_rng(seed)) for seed in range(count)]


@pytest.mark.parametrize("kind", KINDS)
def test_labels_describe_the_damage(car, kind):
    made = pairs(car, kind)
    assert {(pair.degraded.shape, pair.target.shape) for pair in made} == {((512, 3), (1280, 3))}
    for pair in made:
        own = ~pair.labels["foreign"]
        gaps = nearest_neighbors((pair.degraded + pair.labels["shift"])[own], pair.target, 1)[1] * pair.labels["unit"]
        assert np.median(gaps) < 0.04
    unseen = np.mean([pair.labels["unseen"].mean() for pair in made])
    assert unseen == 0 if kind == "whole" else unseen > 0.1
    assert (np.mean([pair.labels["foreign"].mean() for pair in made]) > 0.03) == (kind == "occlusion")
    assert (np.mean([pair.labels["distorted"] for pair in made]) > 0.5) == (kind == "deform")


def test_the_frame_comes_from_the_input_alone(car):
    for pair in pairs(car, "crop"):
        distinct = np.unique(pair.degraded, axis=0)
        np.testing.assert_allclose(distinct.mean(axis=0), 0, atol=0.01)
        assert np.sqrt(np.square(distinct).sum(axis=1).mean()) == pytest.approx(0.4, abs=0.01)


def test_a_cloud_without_a_mesh_gives_views_too(car):
    shape = prepare_shape(PointCloud(car.points), "", np.random.default_rng(0))
    assert np.mean([pair.labels["unseen"].mean() for pair in pairs(shape, "view")]) > 0.2


def test_every_parameter_of_the_shipped_preset_gets_a_gradient(car):
    torch.manual_seed(0)
    batch = Batch.of(pairs(car, "deform", 2, box=1.0) + pairs(car, "occlusion", 2))
    network = create_model("pqdt-restorer")
    terms = restoration_loss(network, network(batch.degraded, box=batch.labels["box"]), batch)
    sum(terms.values()).backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in network.parameters())
    assert [name for name, weight in network.named_parameters() if weight.ndim == 2 and not weight.grad.any()] == []
