"""Training and scoring the network of the shipped guided model."""

import json

import numpy as np
import pytest
import torch
from learn.training import toys

from pointmend import load_model
from pointmend.geometry.surface import sample_surface
from pointmend.learn.networks.registry import PRESETS
from pointmend.learn.synthesis.embossing import EmbossedSheets, EmbossedTriples
from pointmend.learn.synthesis.generators.sheets import make_triple
from pointmend.learn.synthesis.pair import Batch, Pair
from pointmend.learn.training.recipe import RECIPES

SHORT = ["--steps", 2, "--set", "batch=2", "--set", "validation.pairs=2"]


class Triples:
    def __len__(self):
        return 1

    def pair(self, index, rng):
        source, guide, target = (sample_surface(mesh, 8192, rng).positions for mesh in make_triple(rng))
        return Pair(source, target, guide)


@pytest.mark.parametrize("source", [EmbossedSheets(1), EmbossedTriples(Triples())], ids=["sheets", "triples"])
def test_the_labels_are_what_the_shipped_weights_predict(source):
    network, batch = load_model("guided"), Batch.of([source.pair(0, np.random.default_rng(seed)) for seed in range(8)])
    moves = network.displace(batch.labels["anchors"], batch.degraded)[..., :3]
    misses = batch.degraded - batch.target
    before, after = (((misses + move) * batch.labels["normals"]).sum(dim=-1).abs().mean() for move in (0, moves))
    assert after < 0.3 * before and network.config == PRESETS[RECIPES["guided"].model]


def test_the_network_takes_whole_clouds_and_mirrors_with_them():
    pair, network = Triples().pair(0, np.random.default_rng(0)), load_model("guided")
    scan, guide = (torch.from_numpy(cloud[None, :2000]).float() for cloud in (pair.degraded, pair.guide))
    formed, mirrored = (sign * network(sign * scan, guide=sign * guide).points for sign in (1, -1))
    assert (formed - scan).abs().max() > 0.05 and (formed - mirrored).abs().max() < 0.02


def test_its_recipe_needs_no_data_and_others_do(cli, tmp_path):
    assert cli("train", "--recipe", "guided", "--out", tmp_path / "run", *SHORT).code == 0
    assert toys.log(tmp_path / "run", "train")[0]["gradient"] > 0 and load_model(tmp_path / "run").guided
    assert "needs --data" in cli("train", "--model", "pqdt-compact", "--out", tmp_path / "other").err
    assert not (tmp_path / "other").exists()


def test_it_is_scored_as_users_run_it_and_tuned_on_triples(cli, tmp_path):
    data, scores = ["--data", tmp_path / "sheets"], []
    assert cli("generate", "pfs-stand-in", "-o", tmp_path / "sheets", "--count", 3, "--seed", 5).code == 0
    for number, layout in enumerate((["--set", "benchmark=pfs"], ["--cache", tmp_path / "cache"])):
        assert cli("train", "--model", "guided", *data, *layout, "--out", tmp_path / f"run{number}", *SHORT).code == 0
    for model in ("none", "guided", tmp_path / "run1"):
        assert cli("evaluate", "--benchmark", "pfs", *data, "--model", model, "--json", tmp_path / "a.json").code == 0
        report = json.loads((tmp_path / "a.json").read_text())
        assert (report["protocol"]["frame"] == "input") == (model != "none")
        scores.append(report["overall"]["cd_l2"])
    assert max(scores[1:]) < 0.3 * scores[0]
