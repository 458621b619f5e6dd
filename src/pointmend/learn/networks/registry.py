"""Presets by name, and networks from configurations. Code outside the package can add its own."""

import importlib.util
import inspect
import math
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from torch import nn

from pointmend import settings
from pointmend.errors import PointmendError
from pointmend.learn.networks import displacer
from pointmend.learn.networks.network import Network
from pointmend.learn.networks.outside import Outside, config_type
from pointmend.learn.networks.pqdt import presets as pqdt_presets
from pointmend.learn.networks.pqdt.config import PQDTConfig
from pointmend.learn.networks.pqdt.network import PQDT
from pointmend.learn.networks.seedformer import presets as seedformer_presets
from pointmend.learn.networks.seedformer.config import SeedFormerConfig
from pointmend.learn.networks.seedformer.network import SeedFormer
from pointmend.model.loading import shipped_models

FAMILIES: dict[str, tuple[type, Any]] = {"pqdt": (PQDTConfig, PQDT), "seedformer": (SeedFormerConfig, SeedFormer)}
FAMILIES["displacer"] = (displacer.DisplacerConfig, displacer.Displacer)
PRESETS: dict[str, Any] = {**pqdt_presets.PRESETS, **seedformer_presets.PRESETS, **displacer.PRESETS}
DESCRIPTIONS = {**pqdt_presets.DESCRIPTIONS, **seedformer_presets.DESCRIPTIONS, **displacer.DESCRIPTIONS}
OUR_NAMES = frozenset(FAMILIES | PRESETS)

Module = TypeVar("Module", bound=type[nn.Module])


def register_network(name: str) -> Callable[[Module], Module]:
    """A decorator that makes a `torch.nn.Module` class a preset of this name, and lets weights of that name load.

    The module maps (B, N, 3) points to a (B, M, 3) cloud, or to several from coarse to fine. Those of its arguments
    that default to a number, a flag, a text or a tuple of them are its settings. See docs/own-network.md.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        raise PointmendError(f'register_network takes a name in lower case, such as "my-net", not {name!r}')
    if name in OUR_NAMES or name in shipped_models() or name == "none":
        raise PointmendError(f"the name '{name}' is taken; register the network under another")

    def register(kind: Module) -> Module:
        if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
            raise PointmendError(f"'{name}': register_network takes a subclass of torch.nn.Module")
        config = config_type(kind)
        FAMILIES[name], PRESETS[name] = (config, partial(Outside, kind)), config()
        DESCRIPTIONS[name] = inspect.cleandoc(kind.__doc__ or "").partition("\n")[0]
        return kind

    return register


def import_networks(path: Path) -> None:
    """Run a Python file that the user named, for the networks that it registers. As a script, it finds its siblings."""
    spec = importlib.util.spec_from_file_location(f"pointmend_network_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise PointmendError(f"{path}: {'is not a .py file' if path.exists() else 'no such file'}")
    before = dict(FAMILIES)
    sys.path.append(str(path.resolve().parent))
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    if before == FAMILIES:
        raise PointmendError(f'{path}: registers no network; put @pointmend.register_network("name") above its class')


def is_outside(config: Any) -> bool:
    return family_of(config) not in OUR_NAMES


def family_of(config: Any) -> str:
    return next(name for name, (kind, _) in FAMILIES.items() if isinstance(config, kind))


def output_points(config: Any) -> int:
    return int(config.queries * math.prod(config.upsample.rates))


def build(config: Any) -> Network:
    """A network with fresh weights."""
    network: Network = FAMILIES[family_of(config)][1](config)
    return network


def create_model(name: str, **overrides: Any) -> Network:
    """A network of a named preset with fresh weights. Keyword arguments replace values of its configuration."""
    if name.lower() not in PRESETS:
        raise PointmendError(f"unknown preset '{name}'; choose from {', '.join(PRESETS)}")
    return build(settings.override(PRESETS[name.lower()], overrides))
