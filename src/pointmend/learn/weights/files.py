"""Our weights format: a safetensors file whose metadata holds the network's configuration and its card."""

import dataclasses
import json
import os
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from pointmend import settings
from pointmend.atomic import atomic_path
from pointmend.errors import PointmendError
from pointmend.learn.networks.network import Network
from pointmend.learn.networks.registry import FAMILIES, PRESETS, build, family_of
from pointmend.model.card import ModelCard
from pointmend.model.loading import DEFAULT_MODEL, METADATA_KEY, RUN_WEIGHTS, names_shipped, shipped_models

FORMAT_VERSION = 3  # each version adds settings, whose defaults give the networks of the one before
DISTORTION_HEAD = ("assessor.of_whole.", "assessor.query.")  # which versions 1 and 2 hold, and nothing reads


def locate(name_or_path: str | os.PathLike[str]) -> Path:
    """The file of a shipped model, of a training run's folder, or the given file."""
    path = shipped_models()[str(name_or_path)] if names_shipped(name_or_path) else Path(name_or_path)
    path = path / RUN_WEIGHTS if path.is_dir() else path
    if not path.is_file() and name_or_path in PRESETS:
        raise PointmendError(f"'{name_or_path}' is a preset and has no weights: train it, or import a checkpoint")
    if not path.is_file():
        raise PointmendError(f"{path}: no such model file; the shipped models are: {', '.join(shipped_models())}")
    return path


def halved(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """With the matrices in float16. Vectors stay as they are: a batch norm's variance may need the range."""
    return {name: tensor.half() if tensor.ndim > 1 else tensor for name, tensor in tensors.items()}


def save_weights(network: Network, card: ModelCard, path: str | os.PathLike[str], half: bool = False) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "family": family_of(network.config),
        "config": dataclasses.asdict(network.config),
        "card": dataclasses.asdict(card),
    }
    # Copies, since safetensors refuses tied weights.
    tensors = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in network.state_dict().items()}
    with atomic_path(path) as draft:
        draft.write_bytes(save(halved(tensors) if half else tensors, {METADATA_KEY: json.dumps(header)}))


def load_weights(name_or_path: str | os.PathLike[str]) -> tuple[Network, ModelCard]:
    """The plain, trainable network in evaluation mode, and its card."""
    path = locate(name_or_path)
    try:
        with safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get(METADATA_KEY)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise PointmendError(f"{path}: cannot be read: {error.strerror or error}") from None
    except SafetensorError:
        raise PointmendError(
            f"{path}: not a whole safetensors file; `pointmend import` converts the authors' checkpoints"
        ) from None
    if text is None:
        raise PointmendError(f"{path}: a safetensors file, but not a pointmend model")
    try:
        header = json.loads(text)
        if header["format_version"] > FORMAT_VERSION:
            raise PointmendError(f"format version {header['format_version']} needs a newer pointmend")
        if header["family"] not in FAMILIES:
            # The name is only ever looked up: a weights file must not decide which code runs.
            raise PointmendError(
                f"the network {header['family']!r} is not registered; name the file that defines it with --network, "
                "or import that file in Python"
            )
        config = settings.override(FAMILIES[header["family"]][0](), header["config"])
        header["card"].get("tuning", {}).pop("distorted", None)
        card = settings.override(ModelCard(), header["card"])
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random numbers alone
            network = build(config)
        network.load_state_dict({name: own for name, own in tensors.items() if not name.startswith(DISTORTION_HEAD)})
    except PointmendError as error:
        raise PointmendError(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError, RuntimeError, AttributeError):
        raise PointmendError(f"{path}: the weights do not fit the description stored with them") from None
    return network.eval(), card


def load_model(name_or_path: str | os.PathLike[str] = DEFAULT_MODEL) -> Network:
    """A network with stored weights, in evaluation mode and without gradients."""
    return load_weights(name_or_path)[0].requires_grad_(False)
