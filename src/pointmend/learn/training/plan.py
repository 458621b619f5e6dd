"""From a user's request to a full recipe and the network that it starts from."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from pointmend import settings
from pointmend.errors import PointmendError
from pointmend.learn.datasets.benchmarks import benchmark_type
from pointmend.learn.networks.network import Network
from pointmend.learn.networks.registry import PRESETS, build
from pointmend.learn.training.recipe import RECIPES, Recipe, flatten
from pointmend.learn.weights.files import load_weights
from pointmend.model.card import ModelCard
from pointmend.model.loading import shipped_models

PAPER_INPUT, DISPLACED_POINTS = 2048, 8192
CLOUD_SIZES = ("mixture.input_points", "mixture.target_points")
KEPT = ("network.", "mixture.", "solids", "optimizer.lr", "validation.choose_by")  # see `Plan.resumed`
# A recipe and a preset of earlier releases. A run that began with them finds their values in its checkpoint.
RETIRED_RECIPE, RETIRED_PRESET = "restorer", "pqdt-restorer"


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    network: Network
    parent: ModelCard | None  # of the weights that the network starts from
    given: frozenset[str] = frozenset()  # the settings that the user named
    retired: bool = False  # it names what only a checkpoint can still tell

    def resumed(self, stored: Mapping[str, Any]) -> "Plan":
        """The plan for going on from a checkpoint with these flat settings.

        A name such as `default` stands for other weights in each release, and a recipe for other samples or another
        rate. So those settings are taken from the checkpoint, except where the user named a value: that stays, to be
        compared with the checkpoint's.
        """
        if stored["model"] != self.recipe.model:
            return self
        now = self.recipe.flat()
        names = [name for name in now if self.retired or name.startswith(KEPT)]
        values = {name: now[name] if name in self.given else stored[name] for name in names if name in stored}
        recipe = settings.override(self.recipe, values)
        return self if recipe == self.recipe else replace(self, recipe=recipe)


def make_plan(
    name: str | None = None, config: Path | None = None, assignments: Sequence[str] = (), **options: Any
) -> Plan:
    """The named recipe, changed by a TOML file, then by `key=value` texts, then by the options that are not None."""
    values = flatten(_read_toml(config)) if config else {}
    typed = dict(map(_split, assignments))
    options = {key: value for key, value in options.items() if value is not None}
    model = (values | typed | options).get("model")
    in_file = values.pop("recipe", None)
    name = str(name or in_file or ("scratch" if str(model) in PRESETS else "fine-tune")).lower()
    if retired := name == RETIRED_RECIPE or model == RETIRED_PRESET:
        name, model = "scratch" if name == RETIRED_RECIPE else name, model or RETIRED_PRESET
    if name not in RECIPES:
        raise PointmendError(f"unknown recipe '{name}'; choose from {', '.join(RECIPES)}")
    recipe = RECIPES[name] if model is None else settings.override(RECIPES[name], {"model": model})

    origin = "pqdt-compact" if model == RETIRED_PRESET else recipe.model
    start, parent = _starting_weights(origin)
    recipe = replace(recipe, network=start.config if start else PRESETS[origin])
    defaults = recipe.flat()
    values |= {key: _parse(text, defaults.get(key)) for key, text in typed.items()} | options
    if "epochs" in values:
        values.setdefault("steps", 0)
    recipe = settings.override(recipe, values)
    recipe.check()

    torch.manual_seed(recipe.seed)
    try:
        network = build(recipe.network)
        # Settings may add parts, such as a surface stage, which then start fresh.
        if start and network.load_state_dict(start.state_dict(), strict=False).unexpected_keys:
            raise ValueError("it would lose trained parts")
        output = _output_size(network)
    except (RuntimeError, ValueError, LookupError, ArithmeticError) as error:
        changed = ", ".join(key for key in values if key.startswith("network."))
        if not changed:
            raise
        mismatch = start and isinstance(error, RuntimeError)
        cause = "its weights have other sizes" if mismatch else str(error).partition("\n")[0]
        raise PointmendError(f"{recipe.model}: does not work with this {changed}: {cause}") from None
    if name != "solid":
        sizes = _cloud_sizes(recipe, output, parent)
        recipe = settings.override(recipe, {key: size for key, size in sizes.items() if key not in values})
    return Plan(recipe, network, parent, frozenset(values), retired)


@torch.no_grad()
def _output_size(network: Network) -> int:
    probe = torch.rand(1, PAPER_INPUT, 3)
    return int(network.eval()(probe, **({"guide": probe} if network.guided else {})).points.shape[1])


def _starting_weights(model: str) -> tuple[Network, ModelCard] | tuple[None, None]:
    if model in PRESETS:
        return None, None
    if model not in shipped_models() and not Path(model).exists():
        known = ", ".join([*shipped_models(), *PRESETS])
        raise PointmendError(f"{model}: no such file, shipped model or preset; the names are {known}")
    return load_weights(model)


def _cloud_sizes(recipe: Recipe, output: int, parent: ModelCard | None) -> dict[str, int]:
    """The benchmark's sizes; or targets as large as the output, and inputs as the weights or such a network expect."""
    if recipe.capabilities.displaces:  # its samples are cut from these
        inputs = targets = DISPLACED_POINTS
    elif recipe.benchmark:
        benchmark = benchmark_type(recipe.benchmark)
        inputs, targets = benchmark.conventions["input_points"], benchmark.target_points
    else:
        fresh = PAPER_INPUT if output > PAPER_INPUT else recipe.mixture.input_points
        inputs, targets = parent.input_points if parent else fresh, output
    return dict(zip(CLOUD_SIZES, (inputs, targets), strict=True))


def _read_toml(path: Path) -> Mapping[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise PointmendError(f"{path}: cannot be read: {error.strerror or error}") from None
    except ValueError as error:
        raise PointmendError(f"{path}: not TOML: {error}") from None


def _split(assignment: str) -> tuple[str, str]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise PointmendError(f"--set takes KEY=VALUE, not '{assignment}'")
    return key.strip().lower().replace("-", "_"), text.strip()


def _parse(text: str, default: Any) -> Any:
    """A value as typed in a shell: text needs no quotes, and a list no brackets."""
    if isinstance(default, tuple):
        items = (item.strip() for item in text.strip("[]()").split(","))
        return [_parse(item, default[0] if default else "") for item in items if item]
    text = text.strip("\"'")
    if isinstance(default, str) and default != "auto":
        return text
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)
