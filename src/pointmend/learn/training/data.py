"""The pairs that a recipe trains and validates on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from pointmend.errors import PointmendError
from pointmend.learn.datasets import benchmarks, folder
from pointmend.learn.datasets.cache import CachedShapes, Entry, fingerprint, prepare_all
from pointmend.learn.datasets.folder import PairFiles, RawObject
from pointmend.learn.datasets.pack import read_pack
from pointmend.learn.datasets.workers import worker_count
from pointmend.learn.distributed import World
from pointmend.learn.synthesis.bends import BentPairs, BentShapes
from pointmend.learn.synthesis.embossing import EmbossedSheets, EmbossedTriples
from pointmend.learn.synthesis.mixture import Mixture
from pointmend.learn.synthesis.pair import PairSource
from pointmend.learn.synthesis.procedural import ProceduralShape, procedural_shapes
from pointmend.learn.synthesis.sources import Framing, LabelledPairs, StoredPairs, UprightPairs, training_source
from pointmend.learn.training.display import Display
from pointmend.learn.training.plan import Plan
from pointmend.learn.training.recipe import Recipe
from pointmend.model.card import ModelCard

SHEETS_PER_EPOCH = 1024


@dataclass(frozen=True)
class Data:
    train: PairSource
    val: PairSource
    card: ModelCard  # the frame and sampling of the pairs
    summary: str
    fingerprints: list[str]  # see `checkpoint.restore`


def open_data(plan: Plan, root: Path | None, cache: Path, world: World, display: Display) -> Data:
    """A benchmark, a plain folder or a pack. Files that cannot be used are listed and left out.

    A displacer also trains without any, on generated sheets.
    """
    displaces = plan.network.capabilities.displaces
    if root is not None:
        data = _stored(plan, root, cache, world, display)
        return replace(data, train=EmbossedTriples(data.train), val=EmbossedTriples(data.val)) if displaces else data
    if not displaces or plan.recipe.benchmark:
        raise PointmendError(f"{plan.recipe.model}: needs --data to train on")
    sheets = EmbossedSheets(SHEETS_PER_EPOCH)
    card = ModelCard(input_points=plan.recipe.mixture.input_points, sampling="repeat")
    return Data(sheets, sheets, card, "generated sheets, each seen once", ["generated sheets"])


def _stored(plan: Plan, root: Path, cache: Path, world: World, display: Display) -> Data:
    recipe = plan.recipe
    if recipe.benchmark:
        _match_guides(plan, root, recipe.benchmark == "pfs")
        return _benchmark(recipe, root)
    items, strays = (list(read_pack(root)), []) if root.is_file() else folder.list_folder(root, cache)
    pairs, guided = isinstance(items[0], PairFiles), isinstance(items[0], PairFiles) and bool(items[0].guides)
    _match_guides(plan, root, guided)
    card = replace(plan.parent or ModelCard(), input_points=recipe.mixture.input_points)
    if recipe.uses_labels() and (guided or card.frame != "input"):
        raise PointmendError(f"{recipe.model}: the restoration loss needs an unguided model in the input's frame")

    if pairs and recipe.has_heads() and not plan.parent:
        raise PointmendError(f"{recipe.model}: pairs cannot train its patch network from scratch; try pqdt-compact")

    wanted = _in_categories(items, recipe.categories, root)
    workers = max(torch.get_num_threads(), worker_count(recipe.workers, world))
    prepare = partial(
        prepare_all,
        cache=cache,
        world=world,
        workers=workers,
        track=display.preparing,
        distances=recipe.capabilities.surface and recipe.loss != "straightening",
    )
    entries, problems = prepare(wanted)
    for line in strays + problems:
        display.warn(f"skipped {line}")
    train, val = ([entries[index] for index in part] for part in folder.split([entry.name for entry in entries]))
    if not train:
        raise PointmendError(f"{root}: no usable file to train on")
    if train == val:
        display.warn("with only one object, validation is on the object that is trained on")
    # A run goes on with this release's procedural shapes, so only the user's own count.
    fingerprints = [fingerprint(entries), fingerprint(entries + _released_solids(recipe.solids))]
    if recipe.solids:
        if pairs:
            raise PointmendError(f"{root}: holds pairs, and setting 'solids' adds only to meshes or complete clouds")
        train += prepare(procedural_shapes(recipe.solids))[0]

    framing = Framing(card.frame, card.sampling, card.input_points, recipe.mixture.target_points)
    # Validation takes every object equally often, and only a user's own pairs.
    plain = replace(recipe, rehearsal=0.0, mixture=replace(recipe.mixture, balance=0.0, box=0.0))
    sources = (_source(part, how, framing, pairs, guided) for part, how in ((train, recipe), (val, plain)))
    kind = "objects with guides" if guided else "objects with scans" if pairs else "shapes"
    summary = f"{len(train):,} {kind}, and {len(val):,} for validation"
    return Data(next(sources), next(sources), card, summary, fingerprints)


def _released_solids(count: int) -> list[Entry]:
    """The procedural shapes of version 2, which the fingerprint in a checkpoint of version 2 includes."""
    shapes = [*map(ProceduralShape, range(count)), *(ProceduralShape(n, "procedural shell") for n in range(count // 6))]
    return [Entry(shape.name, "", Path(f"{shape.digest(2)[:32]}.npy")) for shape in shapes]


def _source(entries: list[Entry], recipe: Recipe, framing: Framing, pairs: bool, guided: bool) -> PairSource:
    shapes, stored = CachedShapes(entries), StoredPairs(entries, framing, guided)
    if recipe.loss == "straightening":
        categories = [entry.category for entry in entries]
        return BentPairs(stored) if pairs else BentShapes(Mixture(shapes, categories, recipe.mixture))
    if pairs and not recipe.uses_labels():
        return stored
    if framing.frame != "input":
        return UprightPairs(shapes, framing)
    config = replace(recipe.mixture, patches=0) if recipe.loss == "surface" else recipe.mixture
    mixture = Mixture(shapes, [entry.category for entry in entries], config)
    return LabelledPairs(stored, mixture, recipe.rehearsal) if pairs else mixture


def _benchmark(recipe: Recipe, root: Path) -> Data:
    name, sizes = recipe.benchmark, (recipe.mixture.input_points, recipe.mixture.target_points)
    train, val = (training_source(name, root, split, *sizes) for split in ("train", "val"))
    card = replace(ModelCard(**benchmarks.conventions(name)), input_points=sizes[0])
    summary = f"{len(train):,} objects of the {name} benchmark, and {len(val):,} for validation"
    return Data(train, val, card, summary, [f"{name} {len(train)} {len(val)}"])


def _match_guides(plan: Plan, root: Path, guided: bool) -> None:
    model = plan.recipe.model
    if guided and not plan.network.guided:
        raise PointmendError(f"{root}: has guides, and {model} takes none; try --model guided")
    if plan.network.guided and not guided:
        raise PointmendError(f"{root}: {model} needs source/, guide/ and target/ files of the same names")


def _in_categories(items: Sequence[RawObject], categories: Sequence[str], root: Path) -> list[RawObject]:
    present, wanted = {item.category for item in items}, {name.lower() for name in categories}
    if wanted - present:
        raise PointmendError(f"{root}: no category '{min(wanted - present)}'; there are {', '.join(sorted(present))}")
    return [item for item in items if not wanted or item.category in wanted]
