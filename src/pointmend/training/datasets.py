"""The pairs that a recipe trains and validates on."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from pointmend.data import folder
from pointmend.data.cache import CachedShapes, Entry, fingerprint, prepare_all
from pointmend.data.mixture import Mixture, MixtureConfig
from pointmend.data.pair import PairSource
from pointmend.distributed import World
from pointmend.errors import PointmendError
from pointmend.training.display import Display
from pointmend.training.plan import Plan
from pointmend.weights.card import ModelCard


@dataclass(frozen=True)
class Data:
    train: PairSource
    val: PairSource
    card: ModelCard  # the frame and sampling of the pairs
    summary: str
    fingerprint: str


def open_data(plan: Plan, root: Path, cache: Path, world: World, display: Display) -> Data:
    recipe = plan.recipe
    train, val = _prepared(root, recipe.categories, cache, world, display)
    return Data(
        _mixture(train, recipe.mixture),
        _mixture(val, replace(recipe.mixture, balance=0.0, box=0.0)),
        ModelCard("input", "any", recipe.mixture.input_points, "farthest"),
        f"{len(train):,} shapes, and {len(val):,} for validation",
        fingerprint(train + val),
    )


def _mixture(entries: list[Entry], config: MixtureConfig) -> Mixture:
    return Mixture(CachedShapes(entries), [entry.category for entry in entries], config)


def _prepared(
    root: Path, categories: tuple[str, ...], cache: Path, world: World, display: Display
) -> tuple[list[Entry], list[Entry]]:
    """The usable objects for training and for validation. The others are listed."""
    items, strays = folder.list_folder(root, cache)
    present, wanted = {item.category for item in items}, {name.lower() for name in categories}
    if wanted - present:
        raise PointmendError(f"{root}: no category '{min(wanted - present)}'; there are {', '.join(sorted(present))}")
    items = [item for item in items if not wanted or item.category in wanted]
    entries, problems = prepare_all(items, cache, world, torch.get_num_threads(), display.preparing)
    for line in strays + problems:
        display.warn(f"skipped {line}")
    train, val = folder.split([entry.name for entry in entries])
    if not train:
        raise PointmendError(f"{root}: no usable file to train on")
    if train == val:
        display.warn("with only one object, validation is on the object that is trained on")
    return [entries[index] for index in train], [entries[index] for index in val]
