"""Check the Triton kernels against the reference, then time them against plain torch.

    python -m benchmarks.gpu_kernels                       # on a CUDA GPU
    TRITON_INTERPRET=1 python -m benchmarks.gpu_kernels    # tiny sizes on the CPU, where times mean nothing

The exit status is 1 if a kernel gives a wrong result.
"""

import importlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from benchmarks.operators import surface_clouds
from benchmarks.timing import Row, print_table, race
from pointmend.errors import import_extra
from pointmend.ops import gpu, reference

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cpu" if INTERPRETED else "cuda"
AVAILABLE = INTERPRETED or torch.cuda.is_available()

# (batch, points, count) and (batch, queries, points, k)
if INTERPRETED:
    CHECKED_SAMPLES = [(1, 1, 1), (1, 9, 9), (2, 131, 6)]
    CHECKED_SEARCHES = [(1, 1, 1, 1), (1, 2, 5, 5), (2, 17, 131, 1), (2, 17, 131, 3)]
    TIMED_SAMPLES, TIMED_SEARCHES = [(1, 64, 4)], [(1, 16, 64, 2)]
else:
    CHECKED_SAMPLES = [(1, 1, 1), (3, 131, 131), (4, 2048, 512), (2, 5001, 300), (2, gpu.MAX_SAMPLED_CLOUD, 512)]
    CHECKED_SEARCHES = [(1, 1, 1, 1), (1, 2, 5, 5), *((3, 1001, 4099, k) for k in (1, 3, 16, 20, gpu.MAX_NEIGHBORS))]
    TIMED_SAMPLES = [(32, 2048, 512), (32, 8192, 2048)]
    TIMED_SEARCHES = [(32, 2048, 2048, 16), (32, 2048, 256, 3), (8, 8192, 8192, 1)]


def _hard_clouds(batch: int, size: int) -> Iterator[Tensor]:
    """A strided cloud, one full of ties and duplicates, and one with coordinates that are not finite."""
    yield surface_clouds(batch, 2 * size).to(DEVICE)[:, ::2]
    points = surface_clouds(batch, size).to(DEVICE)
    yield (points * 4).round()
    points[:, 1::7, 0], points[:, 2::11, 1] = torch.nan, -torch.inf
    yield points


def check() -> list[Row]:
    """Count the indices that differ from those of the reference on the CPU."""
    import_extra("triton", "triton", "Checking the GPU kernels")
    kernels = importlib.import_module("pointmend.ops.triton_kernels")

    def wrong(operator: str, clouds: list[Tensor], count: int) -> int:
        expected = getattr(reference, operator)(*(cloud.cpu() for cloud in clouds), count)
        return int((getattr(kernels, operator)(*clouds, count).cpu() != expected).sum())

    samples = sum(
        wrong("farthest_points", [points], count)
        for batch, size, count in CHECKED_SAMPLES
        for points in _hard_clouds(batch, size)
    )
    searches = sum(
        wrong("nearest_neighbors", [points[:, -queries:], points], k)
        for batch, queries, size, k in CHECKED_SEARCHES
        for points in _hard_clouds(batch, size)
    )
    return [
        Row("Triton FPS", samples, "wrong indices"),
        Row("Triton neighbour search", searches, "wrong indices"),
    ]


def _cdist_topk(query: Tensor, points: Tensor, k: int) -> Tensor:
    return torch.cdist(query, points).topk(k, largest=False).indices


def _finished_clock() -> float:
    if not INTERPRETED:
        torch.cuda.synchronize()
    return time.perf_counter()


def _speed_up(name: str, ours: Callable, plain: Callable, *arguments: object) -> Row:
    jobs = partial(ours, *arguments), partial(plain, *arguments)
    our_time, plain_time = race(*jobs, repeats=1 if INTERPRETED else 7, clock=_finished_clock)
    where = "the interpreter" if INTERPRETED else torch.cuda.get_device_name()
    note = f"{our_time * 1e3:.2f} ms against {plain_time * 1e3:.2f} ms on {where}"
    return Row(name, plain_time / our_time, "× faster", note=note)


def timings() -> list[Row]:
    kernels, rows = importlib.import_module("pointmend.ops.triton_kernels"), []
    for batch, size, count in TIMED_SAMPLES:
        name, points = f"FPS, {batch} × {size:,} to {count:,}, against a loop", surface_clouds(batch, size).to(DEVICE)
        rows.append(_speed_up(name, kernels.farthest_points, reference.farthest_points, points, count))
    for batch, queries, size, k in TIMED_SEARCHES:
        name = f"{k} nearest, {batch} × {queries:,} among {size:,}, against cdist and topk"
        clouds = surface_clouds(batch, queries, seed=1).to(DEVICE), surface_clouds(batch, size).to(DEVICE)
        rows.append(_speed_up(name, kernels.nearest_neighbors, _cdist_topk, *clouds, k))
    return rows


def run() -> list[Row]:
    """No rows on a machine without a GPU."""
    return check() + timings() if AVAILABLE else []


if __name__ == "__main__":
    if not AVAILABLE:
        sys.exit("There is no CUDA GPU. Set TRITON_INTERPRET=1 to check the kernels on the CPU.")
    checks = check()
    print_table(checks + timings())
    sys.exit(any(row.value for row in checks))
