"""How many threads torch uses, which the CPU kernels follow, and sharing them out among small jobs."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

MOST_WORKERS = 4  # more would only wait for Python's lock

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Run a block with this many torch threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def map_on_cores(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """The results in order, for items that are each too small to keep several cores busy and so run side by side."""
    cores = torch.get_num_threads()
    workers = min(cores, len(items), MOST_WORKERS)
    if workers <= 1:
        yield from map(function, items)
        return
    with threads(cores // workers), ThreadPoolExecutor(workers) as pool:
        yield from pool.map(function, items)
