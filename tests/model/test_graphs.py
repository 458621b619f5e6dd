"""The shipped graphs compute what the networks' code does. If not, run scripts/export_graphs.py."""

import json
import re
from dataclasses import asdict
from zipfile import ZipFile

import numpy as np
import pytest

from pointmend import Restorer, degrade
from pointmend.degrade.example import example_car, example_panel
from pointmend.geometry.hints import View
from pointmend.learn.weights.files import load_weights
from pointmend.learn.weights.stages import as_model
from pointmend.model.conventions import PADDING
from pointmend.model.graphs import SUFFIX
from pointmend.model.interface import Model
from pointmend.model.loading import shipped, shipped_models

SENSORS = np.array([[5.0, 3, 6], [-6, 2, 3], [0, 7, 1]])


@pytest.mark.parametrize("name", shipped_models())
def test_the_graphs_belong_to_their_weights_and_name_no_source(name):
    network, card = load_weights(name)
    model = shipped(name)
    assert model.runner.manifest["config"] == json.loads(json.dumps(asdict(network.config)))
    assert (model.card, model.capabilities) == (card, network.capabilities)
    with ZipFile(shipped_models()[name].with_suffix(SUFFIX)) as archive:
        contents = b"".join(map(archive.read, archive.namelist()))
    assert len(contents) < 2e6 and not re.search(rb"\w\.py\b", contents)


def jittered(cloud, seed):
    return cloud + np.random.default_rng(seed).normal(0, 0.001, cloud.shape).astype(np.float32) * (cloud < PADDING)


def differences(found, expected):
    assert found.keys() == expected.keys()
    for name in found.keys() & {"joined", "joined_marks", "trust"}:  # equally trusted echoes may come in another order
        found[name], expected[name] = np.sort(found[name], axis=1), np.sort(expected[name], axis=1)
    return [name for name in found if np.isclose(found[name], expected[name], atol=3e-3).mean() < 0.995]


@pytest.mark.parametrize("views", [0, 1, 3])
def test_every_stage_agrees_with_torch_on_what_restoring_gives_it(views):
    graphs, network = shipped("default"), as_model(*load_weights("default"))
    compared = set()

    def both(stage, inputs):
        # Rounding can tip a choice between two neighbours. A real difference also stays for slightly other points.
        for attempt in range(5):
            clouds = {name: inputs[name] for name in inputs.keys() & {"input", "prior", "scan"}}
            given = inputs | {name: jittered(cloud, attempt) for name, cloud in clouds.items()}
            if not (differing := differences(graphs.runner(stage, given), network.runner(stage, given))):
                break
        assert not differing, stage
        compared.add(stage)
        return graphs.runner(stage, inputs)

    rng = np.random.default_rng(0)
    scans = [degrade.depth_scan(example_car(), sensor, 1000, rng).positions for sensor in SENSORS[: max(views, 1)]]
    hints = {"views": list(map(View, SENSORS, scans))} if views > 1 else {"sensor": SENSORS[0]} if views else {}
    hints |= {"ground": (0, 1, 0, 0), "box": (0, 0.74, 0, 4.3, 1.48, 1.84)} if views == 1 else {}
    hints |= {} if views else {"sheet": True, "straighten": True}
    Restorer(Model(graphs.card, graphs.capabilities, both))(np.concatenate(scans), **hints)
    assert compared == set(graphs.runner.manifest["stages"]) - ({"straighten"} if views else set())


def test_the_guided_graph_agrees_with_torch():
    panel, guide = example_panel()
    models = shipped("guided"), as_model(*load_weights("guided"))
    graph, network = (Restorer(model)(panel.positions[::5], guide=guide).positions[:3000] for model in models)
    # In millimetres. Far along a slot, float32 rounds the moments of the narrowest kernel.
    assert np.abs(graph - network).max() < 0.05 and np.abs(graph - panel.positions[:15000:5]).max() > 10
