"""A benchmark's split as training pairs."""

from dataclasses import dataclass

import numpy as np

from pointmend.data.benchmarks.base import Benchmark
from pointmend.data.benchmarks.sampling import MIRRORS, fill, resize
from pointmend.data.pair import Pair


@dataclass(frozen=True)
class BenchmarkPairs:
    """A `PairSource`. Only the training split is mirrored, and only where the papers mirror it."""

    benchmark: Benchmark
    input_points: int
    target_points: int

    def __len__(self) -> int:
        return len(self.benchmark.items)

    def pair(self, index: int, rng: np.random.Generator) -> Pair:
        benchmark = self.benchmark
        case = benchmark.draw(benchmark.items[index], rng)
        assert case.target is not None
        mirror = rng.choice(MIRRORS) if benchmark.mirrored and benchmark.split == "train" else 1.0

        def as_input(points: np.ndarray) -> np.ndarray:
            sized = resize(points, self.input_points, benchmark.conventions["sampling"], rng)
            return (sized * mirror).astype(np.float32)

        target = case.target
        if len(target) > self.target_points:
            target = target[rng.choice(len(target), self.target_points, replace=False)]
        target = (fill(target, self.target_points, "repeat", rng) * mirror).astype(np.float32)
        return Pair(as_input(case.scan), target, None if case.guide is None else as_input(case.guide))
