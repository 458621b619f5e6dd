"""The papers' benchmarks, read as they are downloaded."""

import os
from pathlib import Path

from pointmend.datasets.benchmarks.base import Benchmark, Conventions, Split
from pointmend.datasets.benchmarks.kitti import KITTI
from pointmend.datasets.benchmarks.meshes import Meshes
from pointmend.datasets.benchmarks.occlusion import Occlusion
from pointmend.datasets.benchmarks.pcn import PCN, PCNCars
from pointmend.datasets.benchmarks.pfs import PFS, UnguidedPFS
from pointmend.datasets.benchmarks.shapenet import ShapeNet34, ShapeNet55, ShapeNetDeform, Unseen21
from pointmend.errors import PointmendError

__all__ = ["BENCHMARKS", "TRAINABLE", "benchmark_type", "conventions", "open_benchmark"]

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
