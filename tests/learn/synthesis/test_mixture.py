from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.ndimage import map_coordinates

from pointmend import PointCloud, create_model
from pointmend.degrade.example import example_car
from pointmend.learn.datasets.shape import DISTANCE_STEP, GRID_NODES, prepare_shape, signed_distances
from pointmend.learn.networks.layers.hints import HintTensors
from pointmend.learn.networks.pqdt.config import PQDTConfig
from pointmend.learn.networks.prediction import FieldValues, Prediction
from pointmend.learn.networks.surface import TRAINING_PROBES, SurfaceNet
from pointmend.learn.synthesis.corruptions import faceless, traced
from pointmend.learn.synthesis.mixture import Mixture, MixtureConfig
from pointmend.learn.synthesis.pair import Batch
from pointmend.learn.training.learner import network_inputs
from pointmend.learn.training.objective import DISTANCE_CLAMP, restoration_loss
from pointmend.model.conventions import NEAR, SKIN
from pointmend.ops.arrays import nearest_neighbors

KINDS = ("crop", "deform", "view", "views", "occlusion", "whole")


@pytest.fixture(scope="module")
def car():
    shape = prepare_shape(example_car(), "car", np.random.default_rng(0))
    return replace(shape, distances=signed_distances(shape))


def pairs(shape, kind, count=8, **settings):
    config = MixtureConfig(**{name: float(name == kind) for name in KINDS}, **settings)
    mixture = Mixture([shape, replace(shape, category="sign")], ["car", "sign"], config)
    return [mixture.pair(0, np.random.default_rng(seed)) for seed in range(count)]


def unseen(made):
    """The share of the targets that lies away from the input."""
    return np.mean([nearest_neighbors(pair.target, pair.degraded, 1)[1] * pair.labels["unit"] > 0.1 for pair in made])


@pytest.mark.parametrize("kind", KINDS)
def test_labels_describe_the_damage(car, kind):
    made = pairs(car, kind, tabletop=0.0)  # a mask's bleed is foreign too: see test_tabletop.py
    assert {(pair.degraded.shape, pair.target.shape) for pair in made} == {((512, 3), (1280, 3))}
    for pair in made:
        own = ~pair.labels["foreign"]
        gaps = nearest_neighbors(pair.degraded[own], pair.target, 1)[1] * pair.labels["unit"]
        assert np.median(gaps) < (0.05 if kind == "deform" else 0.04)
    assert unseen(made) < 0.02 if kind == "whole" else unseen(made) > 0.1
    assert (np.mean([pair.labels["foreign"].mean() for pair in made]) > 0.03) == (kind == "occlusion")


def test_most_missing_faces_leave_a_level_rim_and_some_an_uneven_one():
    rng = np.random.default_rng(0)
    angles, heights = rng.uniform(0, [[2 * np.pi], [1]], (2, 20_000))
    wall = np.column_stack([np.cos(angles), heights, np.sin(angles)])
    spans = []
    for _ in range(60):
        x, y, z = faceless(traced(wall, wall), rng).positions.T
        sectors = np.arctan2(z, x) // (np.pi / 6)
        spans.append(np.ptp([y[sectors == sector].min() for sector in range(-6, 6)]))
    assert np.median(spans) < 0.005 and 0.1 < np.mean(np.greater(spans, 0.01)) < 0.4 and max(spans) < 0.25


def poses(shape, toppled):
    mixture, rng = Mixture([shape], ["car"], MixtureConfig()), np.random.default_rng(0)
    return np.array([mixture.posed(shape, toppled, rng).pose for _ in range(100)])


def test_most_stretches_keep_upright_circles_round(car):
    x, y, z = np.linalg.norm(poses(car, False), axis=2).T
    assert 0.75 < np.isclose(x, z).mean() < 0.95
    assert 0.35 < np.isclose(x, y).mean() < 0.65


def test_a_toppled_board_mostly_lies_flat(car):
    upright = replace(car, points=car.points / np.ptp(car.points, axis=0) * [1, 1, 0.3])
    x, y, z = (poses(upright, True)[:, :, 1] != 0).mean(axis=0)
    assert z > 0.75 and x > 0 and y > 0


def test_the_frame_comes_from_the_input_alone(car):
    for pair in pairs(car, "crop"):
        distinct = np.unique(pair.degraded, axis=0)
        np.testing.assert_allclose(distinct.mean(axis=0), 0, atol=0.01)
        assert np.sqrt(np.square(distinct).sum(axis=1).mean()) == pytest.approx(0.4, abs=0.01)


def test_a_cloud_without_a_mesh_gives_views_too(car):
    shape = prepare_shape(PointCloud(car.points), "", np.random.default_rng(0))
    assert unseen(pairs(shape, "view")) > 0.2


def test_hints_are_true_of_the_target(car):
    batch = Batch.of(pairs(car, "view", 12, hints=1.0, box=1.0))
    hints, unit = HintTensors.among(batch.labels), batch.labels["unit"][:, None]
    heights = (batch.target @ hints.ground[:, :3, None] + hints.ground[:, None, 3:])[..., 0] * unit
    lowest = heights[hints.ground.any(dim=1)].amin(dim=1)
    assert len(lowest) > 5 and lowest.min() > -0.03 and lowest.median() < 0.03
    depths = (batch.target @ hints.walls[..., :3].mT + hints.walls[:, None, :, 3]).amin(dim=1) * unit
    assert depths.abs().max() < 0.04  # the target touches all six walls
    # On a table a neighbour can hide the whole object, and a crop then takes the view's place.
    assert all(pair.labels["sensor"].any() for pair in pairs(car, "view", 12, hints=1.0, tabletop=0.0))
    assert not any(
        values.any() for values in HintTensors.among(Batch.of(pairs(car, "view", hints=0.0, box=0.0)).labels)
    )


def test_a_capture_comes_with_all_its_views_and_none_sees_through_the_object(car):
    made = [pair for pair in pairs(car, "views", 12, hints=1.0) if pair.labels["sensor"].any()]
    assert len(made) > 3 and all(pair.labels["sensor"].any(axis=1).sum() > 1 for pair in made)
    batch = Batch.of(made)
    behind = HintTensors.among(batch.labels).at(0.5 * (batch.target + batch.target.mean(dim=1, keepdim=True)))[..., 4]
    assert (behind > -0.5).float().mean() > 0.97 and (behind > 0.5).float().mean() > 0.6


@pytest.mark.parametrize("kind", ["crop", "view"])
def test_the_true_distances_vanish_on_the_target_in_any_pose(car, kind):
    for pair in pairs(car, kind, tabletop=1.0):
        affine, grid = pair.labels["to_distances"], pair.labels["distances"] * DISTANCE_STEP
        nodes = (pair.target @ affine[:3] + affine[3] + 1) / 2 * (GRID_NODES - 1)
        assert np.abs(map_coordinates(grid, nodes.T, order=1)).mean() < 0.004
        assert map_coordinates(grid, nodes.mean(axis=0)[:, None], order=1) < -0.1


def test_every_parameter_of_the_shipped_preset_gets_a_gradient(car):
    torch.manual_seed(0)
    batch = Batch.of(pairs(car, "deform", 2, box=1.0) + pairs(car, "occlusion", 2, hints=1.0))
    batch.labels["marks"][0] = 1  # a car has no thin wall
    network = create_model("pqdt-solid")
    terms = restoration_loss(network, network(batch.degraded, **network_inputs(network.capabilities, batch)), batch)
    sum(terms.values()).backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in network.parameters())
    assert [name for name, weight in network.named_parameters() if weight.ndim > 1 and not weight.grad.any()] == []


def test_the_surface_loss_is_least_for_the_true_field(car):
    batch = Batch.of(pairs(car, "view", 2))
    places = batch.target + 0.05 * torch.randn(batch.target.shape, generator=torch.Generator().manual_seed(0))
    true = []
    for points, affine, grid in zip(places, batch.labels["to_distances"], batch.labels["distances"], strict=True):
        nodes = (points @ affine[:3] + affine[3] + 1) / 2 * (GRID_NODES - 1)
        true.append(map_coordinates(grid.numpy() * DISTANCE_STEP, nodes.T, order=1, mode="nearest"))
    true = torch.tensor(np.stack(true)).float()

    def terms(shift, slope=1):
        distances = (slope * (true - SKIN) + shift).clamp(-DISTANCE_CLAMP, DISTANCE_CLAMP)
        field = FieldValues(places, distances, NEAR - true.abs())
        return restoration_loss(None, Prediction((batch.target,), batch.target, batch.target, field=field), batch)

    assert terms(0)["distance"] < 1e-5
    for wrong in (terms(-0.005), terms(0.005), terms(0, slope=1.5), terms(0, slope=0.7)):
        assert all(terms(0)[name] < wrong[name] for name in ("distance", "inside", "overlap"))


def test_the_surface_stage_is_trained_mostly_where_the_scan_has_a_hole(car):
    sphere = torch.nn.functional.normalize(torch.randn(1, 5000, 3, generator=torch.Generator().manual_seed(0)), dim=-1)
    prior, scan = sphere[:, :1080], sphere[sphere[..., 1] < 0.8][None]  # a tenth is missing
    hints = HintTensors.among(Batch.of(pairs(car, "whole", 1, hints=0.0, box=0.0)).labels)
    with torch.no_grad():
        field, _ = SurfaceNet(PQDTConfig(surface_width=2))(scan, prior, torch.full((1, 1080), -3.0), hints, None)
    places = field.places[0, : TRAINING_PROBES[0]]
    assert 0.25 < (places[:, 1] > 0.8).float().mean() < 0.5
