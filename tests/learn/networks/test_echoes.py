from dataclasses import replace

import numpy as np
import torch

from pointmend import load_model
from pointmend.degrade.example import example_car
from pointmend.learn.datasets.shape import prepare_shape, signed_distances
from pointmend.learn.synthesis.mixture import Mixture, MixtureConfig
from pointmend.learn.synthesis.pair import Batch
from pointmend.learn.training.learner import network_inputs
from pointmend.learn.training.objective import ON_SURFACE, _true_distances


def test_most_echoes_of_a_symmetric_object_lie_on_it_away_from_the_scan():
    network, shape = load_model(), prepare_shape(example_car(), "car", np.random.default_rng(0))
    config = MixtureConfig(crop=0, deform=0, views=0, occlusion=0, whole=0, tabletop=0, hints=1, box=1, patches=2)
    mixture = Mixture([replace(shape, distances=signed_distances(shape))], ["car"], config)
    # One wrong plane spoils a whole view, so the share of a few views swings by a tenth either way.
    batch = Batch.of([mixture.pair(0, np.random.default_rng(seed)) for seed in range(32)])
    echoes = network(batch.degraded, **network_inputs(network.capabilities, batch)).echoes
    assert echoes.kept.sum() > 8000
    assert (_true_distances(echoes.points, batch.labels).abs() < 1.5 * ON_SURFACE)[echoes.kept].float().mean() > 0.7
    gaps = torch.cdist(echoes.points, batch.labels["scan"]).amin(dim=-1) * batch.labels["unit"][:, None]
    assert gaps[echoes.kept].min() > 0.03
