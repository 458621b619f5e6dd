"""Recipes by name: ours, and each paper's for each of its benchmarks."""

from dataclasses import replace
from typing import Literal

from pointmend.data.mixture import MixtureConfig
from pointmend.training.recipe import OptimizerConfig, Recipe, Schedule, ValidationConfig

RESTORER = Recipe(
    model="pqdt-restorer",
    loss="restoration",
    steps=6850,
    batch=24,
    validation=ValidationConfig(every=500),
    licence="MIT",
)
SOLID = replace(
    RESTORER,
    model="pqdt-solid",
    solids=2000,
    mixture=MixtureConfig(crop=0.32, deform=0.08, view=0.43, views=0.03, occlusion=0.04, whole=0.1, patches=16),
    steps=6000,
    batch=12,
    optimizer=OptimizerConfig(lr=2e-3),
    validation=ValidationConfig(every=500, choose_by="loss"),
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
    "restorer": RESTORER,
    "solid": SOLID,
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
