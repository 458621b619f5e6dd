"""From a model's name or path to a `Model`."""

import functools
import json
import os
from pathlib import Path
from typing import Any

from safetensors import safe_open

from pointmend import settings
from pointmend.model.card import Capabilities, ModelCard
from pointmend.model.interface import Model

DEFAULT_MODEL, GUIDED_MODEL = "default", "guided"
SHIPPED_FOLDER = Path(__file__).with_name("shipped")
METADATA_KEY = "pointmend"  # in a weights file
RUN_WEIGHTS = "model.safetensors"  # in a training run's folder


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED_FOLDER.glob("*.safetensors"))}


def names_shipped(name_or_path: str | os.PathLike[str]) -> bool:
    """Whether this is a shipped model's name. A user's own weights file or run called `guided` comes first."""
    if not isinstance(name_or_path, str) or name_or_path not in shipped_models():
        return False
    own = Path(name_or_path)
    return name_or_path == DEFAULT_MODEL or not (own.is_file() or (own / RUN_WEIGHTS).is_file())


def load(name_or_path: str | os.PathLike[str], device: Any = "cpu") -> Model:
    """A shipped model on the CPU runs with onnxruntime. Other weights, and any on a GPU, need PyTorch."""
    if names_shipped(name_or_path) and str(device) == "cpu":
        return shipped(str(name_or_path))
    from pointmend.learn.weights.stages import load_stages

    return load_stages(name_or_path, device)


@functools.cache
def shipped(name: str) -> Model:
    from pointmend.model.graphs import Graphs  # here, since training works without onnxruntime

    path = shipped_models()[name]
    with safe_open(path, "np") as file:
        card = settings.override(ModelCard(), json.loads(file.metadata()[METADATA_KEY])["card"])
    graphs = Graphs(path)
    return Model(card, Capabilities(**graphs.manifest["capabilities"]), graphs)
