"""A network as the stages that restoring runs: functions from named tensors to named tensors."""

import os
from collections.abc import Callable
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from pointmend.learn.networks.displacer import Displacer
from pointmend.learn.networks.extras import Extras
from pointmend.learn.networks.layers.hints import HintTensors
from pointmend.learn.networks.network import Network
from pointmend.learn.networks.surface import Encoding
from pointmend.learn.weights.files import load_weights
from pointmend.model.card import ModelCard
from pointmend.model.interface import Arrays, Model

Tensors = dict[str, Tensor]


def _describe(network: Network, given: Tensors) -> Tensors:
    assert network.refiner is not None
    return {"features": network.refiner.describe(given["patches"], given["sizes"])}


def _decide(network: Network, given: Tensors) -> Tensors:
    assert network.refiner is not None
    return _present(network.refiner.decide(given["features"])._asdict())


def _straighten(network: Network, given: Tensors) -> Tensors:
    assert network.straightener is not None
    return {"amplitudes": network.straightener(given["samples"]).amplitudes}


def _displace(network: Network, given: Tensors) -> Tensors:
    assert isinstance(network, Displacer)
    return {"moves": network.displace(given["anchors"], given["places"])}


def _predict(network: Network, given: Tensors) -> Tensors:
    takes = network.capabilities
    inputs: dict[str, Any] = {"guide": given["guide"]} if "guide" in given else {}
    if takes.box:
        inputs["box"] = given["box"]
    if takes.hints:
        inputs["extras"] = Extras(HintTensors.among(given), marks=given["marks"])
    prediction = network(given["input"], **inputs)
    return {"points": prediction.points} | (prediction.assessment._asdict() if prediction.assessment else {})


def _encode(network: Network, given: Tensors) -> Tensors:
    assert network.surface is not None
    own = network.surface.encode(
        given["scan"], given["prior"], given["log_error"], HintTensors.among(given), given["marks"]
    )
    outputs = {name: getattr(own, name) for name in ("features", "centre", "half", "radius", "doubt", "volume_range")}
    return _present(outputs | {"joined": own.scan, "joined_marks": own.marks})


def _read(network: Network, given: Tensors) -> Tensors:
    assert network.surface is not None
    names = ("features", "centre", "half", "radius", "joined", "prior", "doubt")
    features, centre, half, radius, scan, prior, doubt = (given[name] for name in names)
    encoding = Encoding(
        features, centre, half, radius, scan, prior, doubt, HintTensors.among(given), given["joined_marks"]
    )
    field = network.surface.read(encoding, given["places"])
    return {"distance": field.distance, "near": field.near}


def _present(tensors: dict[str, Tensor | None]) -> Tensors:
    return {name: tensor for name, tensor in tensors.items() if tensor is not None}


STAGES: dict[str, Callable[[Network, Tensors], Tensors]] = {
    "describe": _describe,
    "decide": _decide,
    "straighten": _straighten,
    "displace": _displace,
    "predict": _predict,
    "encode": _encode,
    "read": _read,
}


def as_model(network: Network, card: ModelCard) -> Model:
    """For a network in evaluation mode, on any device."""
    device = next(chain(network.parameters(), network.buffers())).device

    @torch.inference_mode()
    def run(stage: str, inputs: Arrays) -> Arrays:
        given = {name: torch.from_numpy(values).to(device) for name, values in inputs.items()}
        return {name: values.cpu().numpy() for name, values in STAGES[stage](network, given).items()}

    return Model(card, network.capabilities, run)


def load_stages(name_or_path: str | os.PathLike[str], device: Any) -> Model:
    network, card = load_weights(name_or_path)
    return as_model(network.to(device), card)
