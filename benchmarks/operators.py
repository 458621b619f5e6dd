"""The CPU kernels against the fastest peers, at training sizes, on large clouds and on two threads.

Run `python -m benchmarks.operators`. The peers come with the `bench` extra.
"""

import os
import time
from collections.abc import Callable
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

from benchmarks.timing import Row, print_table, race, seconds
from pointmend import ops
from pointmend.errors import import_extra
from pointmend.ops.threads import threads


def surface_clouds(batch: int, size: int, seed: int = 0) -> Tensor:
    """Points in random order on a bumpy, flattened and tilted sphere, (batch, size, 3)."""
    directions = torch.randn(batch, size, 3, generator=torch.Generator().manual_seed(seed))
    directions /= directions.norm(dim=-1, keepdim=True)
    radii = 1 + 0.25 * torch.sin(4 * directions).sum(-1, keepdim=True)
    return directions * radii @ torch.tensor([[0.8, 0.3, 0.1], [-0.15, 0.45, 0.1], [0.0, -0.1, 0.3]])


def _versus(name: str, ours: Callable[[], object], peer_name: str, peer: Callable[[], object]) -> Row:
    our_time, peer_time = race(ours, peer, repeats=25)
    note = f"{our_time * 1e3:.2f} ms; {peer_name} {peer_time * 1e3:.2f} ms"
    return Row(name, our_time / peer_time, "× peer's time", note=note)


def against_peers() -> list[Row]:
    """One cloud on one thread. Times include building the trees, and the peers' results must agree with ours."""
    fpsample = import_extra("fpsample", "bench", "Comparing with the peers")
    with patch.dict(os.environ, OMP_NUM_THREADS="1"):  # pykdtree's OpenMP reads this as it loads.
        tree = import_extra("pykdtree.kdtree", "bench", "Comparing with the peers").KDTree
    a, b, small = surface_clouds(1, 8192), surface_clouds(1, 8192, seed=1), surface_clouds(1, 2048)
    a_array, b_array, small_array = a[0].numpy(), b[0].numpy(), small[0].numpy()

    def peer_sample() -> np.ndarray:
        return fpsample.bucket_fps_kdline_sampling(a_array, 2048, h=5)

    def peer_neighbors() -> np.ndarray:
        return tree(small_array).query(small_array, k=16)[1]

    def peer_chamfer() -> float:
        return (tree(b_array).query(a_array)[0].mean() + tree(a_array).query(b_array)[0].mean()) / 2

    sample = partial(ops.farthest_points, a, 2048)
    neighbors = partial(ops.nearest_neighbors, small, small, 16)
    chamfer = partial(ops.chamfer_l1, a, b)
    np.testing.assert_array_equal(sample()[0], fpsample.fps_sampling(a_array, 2048, start_idx=0))
    np.testing.assert_array_equal(neighbors()[0], peer_neighbors())
    np.testing.assert_allclose(chamfer(), peer_chamfer(), rtol=1e-5)
    return [
        _versus("FPS, 8,192 to 2,048", sample, "fpsample", peer_sample),
        _versus("16 neighbours among 2,048", neighbors, "pykdtree", peer_neighbors),
        _versus("Chamfer, 8,192 and 8,192", chamfer, "pykdtree", peer_chamfer),
    ]


def _sample_job(batch: int, size: int, count: int) -> tuple[str, Callable[[], object]]:
    return f"FPS, {batch} × {size:,} to {count:,}", partial(ops.farthest_points, surface_clouds(batch, size), count)


def _search_job(batch: int, queries: int, size: int, k: int) -> tuple[str, Callable[[], object]]:
    points = surface_clouds(batch, size)
    query = points if queries == size else surface_clouds(batch, queries, seed=1)
    return f"{k} nearest, {batch} × {queries:,} among {size:,}", partial(ops.nearest_neighbors, query, points, k)


def _chamfer_job(batch: int, size: int) -> tuple[str, Callable[[], object]]:
    clouds = surface_clouds(batch, size), surface_clouds(batch, size, seed=1)
    return f"Chamfer, {batch} × {size:,}", partial(ops.chamfer_l1, *clouds)


def by_size() -> list[Row]:
    """Training batches and very large clouds, on one thread."""
    small = [
        _sample_job(16, 512, 128),
        _sample_job(16, 2048, 512),
        _search_job(16, 128, 128, 16),
        _search_job(16, 2048, 128, 3),
        _search_job(16, 512, 2048, 16),
        _chamfer_job(16, 2048),
    ]
    large = [_sample_job(1, 10**6, 16384), _search_job(1, 10**6, 10**6, 16), _search_job(1, 5 * 10**6, 20000, 1)]
    rows = [Row(name, seconds(job) * 1e3, "ms") for name, job in small]
    return rows + [Row(name, seconds(job, repeats=1), "s") for name, job in large]


def on_two_threads() -> list[Row]:
    """Wall-clock speed-up for batches. It means something only with two idle cores."""

    def using(count: int, job: Callable[[], object]) -> None:
        with threads(count):
            job()

    rows = []
    for name, job in _sample_job(32, 8192, 2048), _search_job(32, 2048, 2048, 16), _chamfer_job(32, 8192):
        one, two = race(partial(using, 1, job), partial(using, 2, job), repeats=11, clock=time.perf_counter)
        note = f"{one * 1e3:.1f} ms to {two * 1e3:.1f} ms"
        rows.append(Row(f"{name}, two threads", one / two, "× faster", note=note))
    return rows


def run() -> list[Row]:
    with threads(1):
        return against_peers() + by_size() + on_two_threads()


if __name__ == "__main__":
    print_table(run())
