"""Every setting of a training run, and the named recipes: ours, and each paper's for each of its benchmarks."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pointmend.errors import PointmendError
from pointmend.learn.synthesis.mixture import MixtureConfig
from pointmend.model.card import Capabilities

# These may differ when a run is resumed: they set its length, or how its steps are computed and reported.
ADJUSTABLE = frozenset(
    {"steps", "epochs", "schedule.decay_share"}
    | {"accumulate", "precision", "compile", "workers"}
    | {"validation.every", "checkpoint_minutes", "log_every", "tensorboard"}
)
_POSITIVE = ("batch", "accumulate", "log_every", "optimizer.lr", "schedule.tenfold_epochs")
_SIZES = {"mixture.input_points": 32, "mixture.target_points": 32}
_SHARES: tuple[str, ...] = ("schedule.start", "schedule.floor", "schedule.decay_share", "rehearsal")
_SHARES += tuple(f"mixture.{name}" for name in ("box", "hints", "holes", "base", "tabletop", "procedural", "real"))


@dataclass(frozen=True)
class OptimizerConfig:
    name: Literal["muon", "adam", "adamw"] = "muon"
    lr: float = 3e-3
    weight_decay: float = 0.05
    clip: float = 1.0  # the largest norm of the gradient; 0 for no limit


@dataclass(frozen=True)
class Schedule:
    """The learning rate as a share of `optimizer.lr`: a linear warm-up from `start`, then a decay towards `floor`."""

    decay: Literal["linear", "cosine", "exponential"] = "linear"
    warmup_steps: int = 50
    warmup_epochs: float = 0.0  # the longer of the two counts
    start: float = 0.0
    floor: float = 0.01
    decay_share: float = 0.4  # linear: the rate is constant until this last share of the steps
    tenfold_epochs: float = 100.0  # exponential: the rate falls tenfold in this many epochs

    def share(self, step: int, steps: int, steps_per_epoch: float) -> float:
        """For the step that follows `step` finished ones."""
        warmup = max(self.warmup_steps, self.warmup_epochs * steps_per_epoch)
        after = max(step - warmup, 0)
        if self.decay == "linear":
            height = min(1.0, (steps - step) / max(self.decay_share * steps, 1))
        elif self.decay == "cosine":
            height = (1 + math.cos(math.pi * after / max(steps - warmup, 1))) / 2
        else:
            height = 0.1 ** (after / steps_per_epoch / self.tenfold_epochs)
        rising = self.start + (1 - self.start) * min(1.0, (step + 1) / max(warmup, 1))
        return min(rising, self.floor + (1 - self.floor) * height)


@dataclass(frozen=True)
class ValidationConfig:
    every: int = 250  # steps; 0 for once an epoch
    pairs: int = 256  # at most, and at most `per_object` of each object; 0 for one pair of every object
    per_object: int = 16
    choose_by: Literal["auto", "cd_l1", "cd_l2", "loss"] = "auto"


@dataclass(frozen=True)
class Recipe:
    """See docs/training.md for each field."""

    model: str = "default"  # a preset to train from scratch, or weights to start from
    network: Any = None  # the model's configuration, filled in once the model is known
    benchmark: str = ""  # read the data in this benchmark's layout, not as a plain folder
    categories: tuple[str, ...] = ()  # use only these; empty for all
    mixture: MixtureConfig = field(default_factory=MixtureConfig)
    solids: int = 0  # procedural shapes to add to the data
    rehearsal: float = 0.25  # share of made-up damage among a user's pairs, for networks with assessment heads
    # auto: restoration, if the network has heads
    loss: Literal["auto", "restoration", "surface", "straightening", "paper"] = "auto"

    steps: int = 0  # 0 to go by `epochs`
    epochs: int = 0
    batch: int = 16  # over all processes and accumulated parts
    seed: int = 0
    optimizer: OptimizerConfig = OptimizerConfig()
    schedule: Schedule = Schedule()
    validation: ValidationConfig = ValidationConfig()

    accumulate: int = 1
    precision: Literal["float32", "tf32", "bf16"] = "float32"
    compile: bool = False
    workers: int | Literal["auto"] = "auto"  # processes that make samples; auto has none beside a CPU
    checkpoint_minutes: float = 1.0
    log_every: int = 25
    tensorboard: bool = False
    licence: str = ""  # for the model card; the starting weights' by default

    def flat(self) -> dict[str, Any]:
        """Every setting under its dotted name."""
        return flatten(dataclasses.asdict(self))

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities() if self.network is None else self.network.capabilities

    def has_heads(self) -> bool:
        """Whether the network has parts that only the labels of `synthesis.mixture` can train."""
        return self.capabilities.assesses or self.capabilities.refines

    def uses_labels(self) -> bool:
        return self.loss in ("restoration", "surface") or (self.loss == "auto" and self.has_heads())

    def measure(self) -> str:
        """The validation score that chooses the best weights. Only the loss sees a surface stage."""
        if self.validation.choose_by != "auto":
            return self.validation.choose_by
        return "loss" if self.capabilities.surface or self.capabilities.displaces else "cd_l1"

    def check(self) -> None:
        values = replace(self, network=None).flat()  # a network checks its own
        for name, value in values.items():
            least, most = _SIZES.get(name, 0), 1 if name in _SHARES else math.inf
            if isinstance(value, int | float) and not (least <= value <= most and math.isfinite(value)):
                wanted = "from 0 to 1" if name in _SHARES else f"{least} or more"
                raise PointmendError(f"setting '{name}' must be {wanted}, not {value}")
        for name in (*_POSITIVE, "validation.per_object"):
            if not values[name]:
                raise PointmendError(f"setting '{name}' must be above 0")
        if not (self.steps or self.epochs):
            raise PointmendError("setting 'steps' or 'epochs' must be above 0")
        if not any(getattr(self.mixture, kind) for kind in ("crop", "deform", "view", "views", "whole")):
            raise PointmendError("one of the settings mixture.crop, deform, view, views and whole must be above 0")
        if self.mixture.holes + self.mixture.base > 1:
            raise PointmendError(
                "settings mixture.holes and mixture.base are shares of the crops, and exceed 1 together"
            )
        if self.has_heads() and (self.benchmark or self.loss == "paper"):
            raise PointmendError(
                f"{self.model}: has assessment heads, which neither benchmarks nor the papers' loss train; "
                "choose a model such as pqdt-compact"
            )
        if self.capabilities.refines and not self.mixture.patches:
            raise PointmendError("setting 'mixture.patches' must be above 0 for a model with a patch network")
        if self.loss == "straightening" and (self.benchmark or not self.capabilities.straightens):
            raise PointmendError("loss=straightening needs a plain folder, and network.straightener_width above 0")
        if self.loss == "surface" and not self.capabilities.surface:
            raise PointmendError("loss=surface needs network.surface_width above 0")
        if self.capabilities.displaces and self.loss != "auto":
            raise PointmendError(f"{self.model}: has a loss of its own, so setting 'loss' must be auto")
        if self.benchmark and (self.uses_labels() or self.categories):
            raise PointmendError("settings 'categories' and loss=restoration are for plain folders, not benchmarks")


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {prefix + name: value}
    return flat


SOLID = Recipe(
    model="pqdt-solid",
    loss="restoration",
    licence="MIT",
    solids=3330,
    mixture=MixtureConfig(
        crop=0.6,
        holes=0.13,
        base=0.53,
        deform=0.02,
        view=0.55,
        tabletop=0.58,
        views=0.1,
        occlusion=0.02,
        whole=0.12,
        procedural=0.33,
        real=0.33,
        patches=24,
    ),
    steps=6000,
    batch=32,
    schedule=Schedule(decay_share=0.35),
    optimizer=OptimizerConfig(lr=1e-3),
    validation=ValidationConfig(every=500, choose_by="loss"),
)
STRAIGHTEN = Recipe(
    loss="straightening",
    mixture=MixtureConfig(procedural=0.33, real=0.33),
    steps=2000,
    batch=8,
    optimizer=OptimizerConfig(lr=3.5e-3, weight_decay=0.02),
    schedule=Schedule(warmup_steps=20, decay_share=0.5),
    validation=ValidationConfig(every=500, choose_by="loss"),
)
GUIDED = Recipe(
    model="displacer",
    licence="MIT",
    steps=3000,
    optimizer=OptimizerConfig(lr=2e-3, weight_decay=0.02),
    schedule=Schedule(decay_share=0.7),
    validation=ValidationConfig(every=1000, pairs=512),
)
SCRATCH = Recipe(model="pqdt-compact", steps=10_000)
FINE_TUNE = Recipe(
    steps=500,
    optimizer=OptimizerConfig(lr=1e-3),
    schedule=Schedule(warmup_steps=10, decay_share=0.7),
    validation=ValidationConfig(every=100),
)


def _paper(model: str, benchmark: str, choose_by: Literal["cd_l1", "cd_l2"], lr: float) -> Recipe:
    return Recipe(
        model=model,
        benchmark=benchmark,
        loss="paper",
        optimizer=OptimizerConfig("adam", lr, weight_decay=0.0, clip=0.0),
        validation=ValidationConfig(every=0, pairs=0, choose_by=choose_by),
        checkpoint_minutes=10.0,
    )


def _pqdt(benchmark: str, epochs: int, batch: int, model: str = "pqdt") -> Recipe:
    schedule = Schedule("cosine", warmup_steps=0, warmup_epochs=10, start=0.1, floor=0.1)
    return replace(_paper(model, benchmark, "cd_l2", 1e-4), epochs=epochs, batch=batch, schedule=schedule)


def _seedformer(benchmark: str) -> Recipe:
    pcn = benchmark.startswith("pcn")
    base = _paper("seedformer-pcn" if pcn else "seedformer", benchmark, "cd_l1" if pcn else "cd_l2", 1e-3)
    schedule = Schedule("exponential", warmup_steps=0, warmup_epochs=20, floor=0.0, tenfold_epochs=150 if pcn else 100)
    return replace(base, epochs=400, batch=48, schedule=schedule)


RECIPES = {
    "fine-tune": FINE_TUNE,
    "scratch": SCRATCH,
    "solid": SOLID,
    "straighten": STRAIGHTEN,
    "guided": GUIDED,
    "pqdt-shapenet55": _pqdt("shapenet55", 300, 32),
    "pqdt-shapenet34": _pqdt("shapenet34", 300, 32),
    "pqdt-deform": _pqdt("deform", 300, 32),
    "pqdt-occlusion": _pqdt("occlusion", 200, 16),
    "pqdt-pfs": _pqdt("pfs", 200, 8, "pqdt-guided"),
    "seedformer-pcn": _seedformer("pcn"),
    "seedformer-pcn-cars": _seedformer("pcn-cars"),
    "seedformer-shapenet55": _seedformer("shapenet55"),
    "seedformer-shapenet34": _seedformer("shapenet34"),
}
