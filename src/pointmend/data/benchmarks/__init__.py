"""The papers' benchmarks, read as they are downloaded."""

import os
from pathlib import Path

from pointmend.data.benchmarks.base import Benchmark, Conventions, Split
from pointmend.data.benchmarks.kitti import KITTI
from pointmend.data.benchmarks.meshes import Meshes
from pointmend.data.benchmarks.occlusion import Occlusion
from pointmend.data.benchmarks.pcn import PCN, PCNCars
from pointmend.data.benchmarks.pfs import PFS, UnguidedPFS
from pointmend.data.benchmarks.shapenet import ShapeNet34, ShapeNet55, ShapeNetDeform, Unseen21
from pointmend.data.benchmarks.source import BenchmarkPairs
from pointmend.data.pair import PairSource
from pointmend.errors import PointmendError

__all__ = ["BENCHMARKS", "TRAINABLE", "benchmark_type", "conventions", "open_benchmark", "training_source"]

BENCHMARKS: dict[str, type[Benchmark]] = {
    "pcn": PCN,
    "pcn-cars": PCNCars,
    "shapenet55": ShapeNet55,
    "shapenet34": ShapeNet34,
    "unseen21": Unseen21,
    "deform": ShapeNetDeform,
    "occlusion": Occlusion,
    "kitti": KITTI,
    "pfs": PFS,
    "pfs-unguided": UnguidedPFS,
    "meshes": Meshes,
}
TRAINABLE = ("pcn", "pcn-cars", "shapenet55", "shapenet34", "deform", "occlusion", "pfs", "pfs-unguided")


def benchmark_type(name: str) -> type[Benchmark]:
    if name not in BENCHMARKS:
        raise PointmendError(f"unknown benchmark '{name}'; choose from {', '.join(BENCHMARKS)}")
    return BENCHMARKS[name]


def open_benchmark(name: str, root: str | os.PathLike[str], split: Split) -> Benchmark:
    return benchmark_type(name)(Path(root), split)


def conventions(name: str) -> Conventions:
    """What a network trained on the benchmark expects, as keyword arguments of its `ModelCard`."""
    return benchmark_type(name).conventions.copy()


def training_source(
    name: str,
    root: str | os.PathLike[str],
    split: Split,
    input_points: int | None = None,
    target_points: int | None = None,
) -> PairSource:
    """Pairs of the `train` split, augmented as in the papers, or of `val`. The sizes default to the papers'."""
    if name not in TRAINABLE:
        raise PointmendError(f"'{name}' is not a benchmark with training data; choose from {', '.join(TRAINABLE)}")
    if split not in ("train", "val"):
        raise PointmendError(f"training takes the split 'train' or 'val', not '{split}'")
    benchmark = open_benchmark(name, root, split)
    inputs, targets = input_points or benchmark.conventions["input_points"], target_points or benchmark.target_points
    benchmark.samples = max(inputs, targets, min(4 * inputs, benchmark.samples))
    return BenchmarkPairs(benchmark, inputs, targets)
