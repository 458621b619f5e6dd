"""Prepared objects on disk, one memory-mapped file each, named by the hash of what they were made from."""

import hashlib
import mmap
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pointmend.atomic import atomic_path, user_cache
from pointmend.errors import PointmendError
from pointmend.learn.datasets.folder import RawObject
from pointmend.learn.datasets.shape import EVEN_POINTS, SURFACE_POINTS, Shape, signed_distances
from pointmend.learn.datasets.workers import in_workers
from pointmend.learn.distributed import World

FORMAT_VERSION = 1  # raise it when objects are prepared differently; each version has its own folder
DISTANCES_VERSION = 2  # the same for their signed distances, which are kept beside them
FEWEST_PER_WORKER = 16

Track = Callable[[Iterable[Any], int], Iterable[Any]]  # shows the progress of that many jobs


def default_cache() -> Path:
    return Path(os.environ.get("POINTMEND_CACHE") or user_cache())


@dataclass(frozen=True)
class Entry:
    """A prepared object. It is mapped anew for each use, since a mapping holds a file open."""

    name: str
    category: str
    path: Path
    with_distances: bool = False

    @property
    def distances_path(self) -> Path:
        return self.path.parent / f"distances-v{DISTANCES_VERSION}" / self.path.name

    @cached_property
    def _layout(self) -> tuple[np.dtype, int]:
        """The record's type and offset. Parsing the header for every sample would cost a tenth of making it."""
        record = np.load(self.path, mmap_mode="r")
        return record.dtype, record.offset

    def arrays(self) -> dict[str, np.ndarray]:
        layout, offset = self._layout
        with self.path.open("rb") as file:
            record = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), layout, 1, offset)
        return {name: record[name][0] for name in record.dtype.names or ()}

    def shape(self) -> Shape:
        arrays = self.arrays()
        if self.with_distances:
            arrays["distances"] = np.load(self.distances_path)
        return Shape(**{f.name: arrays[f.name] for f in fields(Shape) if f.name in arrays}, category=self.category)

    def is_whole(self) -> bool:
        try:
            return bool(self.shape())
        except (OSError, ValueError, EOFError):
            return False


@dataclass(frozen=True)
class CachedShapes(Sequence[Shape]):
    entries: Sequence[Entry]

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: Any) -> Any:
        return self.entries[index].shape()


def fingerprint(entries: Sequence[Entry]) -> str:
    """The same for the same files under the same names, wherever they lie."""
    return hashlib.sha256(ascii([(entry.name, entry.path.stem) for entry in entries]).encode()).hexdigest()[:16]


def prepare_all(
    items: Sequence[RawObject], cache: Path, world: World, workers: int, track: Track, distances: bool = False
) -> tuple[list[Entry], list[str]]:
    """The entries of the usable items, prepared where the cache lacks them, and a line for each other item."""
    folder = cache / f"prepared-v{FORMAT_VERSION}" / f"{SURFACE_POINTS}-{EVEN_POINTS}"
    entries, problems = {}, {}
    for index, item in enumerate(items):
        try:
            entries[index] = Entry(item.name, item.category, folder / f"{item.digest()[:32]}.npy", distances)
        except PointmendError as error:
            problems[index] = str(error)

    # Processes first share the work. On machines with caches of their own, each then makes what it still lacks.
    for share in [list(entries)[world.rank :: world.size], list(entries)][: world.size]:
        missing = [index for index in share if index not in problems and not entries[index].is_whole()]
        count = min(workers, len(missing) // FEWEST_PER_WORKER)
        outcomes = in_workers(_prepare, [(items[index], entries[index]) for index in missing], count * (count > 1))
        found = {index: line for line, index in zip(track(outcomes, len(missing)), missing, strict=True) if line}
        for theirs in world.gather(problems | found):
            problems |= theirs
    return [entry for i, entry in entries.items() if i not in problems], [problems[i] for i in sorted(problems)]


def _prepare(job: tuple[RawObject, Entry]) -> str | None:
    """Write what one entry lacks, or return what is wrong with the item."""
    item, entry = job
    plain = replace(entry, with_distances=False)
    if not replace(plain).is_whole():  # a copy, since an entry remembers the layout of the file that it first saw
        try:
            arrays = item.prepare(np.random.default_rng(int(entry.path.stem, 16)))
        except PointmendError as error:
            return str(error)
        layout = np.dtype([(name, values.dtype, values.shape) for name, values in arrays.items()])
        with atomic_path(entry.path) as draft:
            np.save(draft, np.array([tuple(arrays.values())], layout))
    if entry.with_distances:
        with atomic_path(entry.distances_path) as draft:
            np.save(draft, signed_distances(plain.shape()))
    return None
