"""Which file becomes which, settled before any work so that nothing is overwritten by accident."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pointmend.errors import PointmendError
from pointmend.io import MESH_SUFFIXES, READ_SUFFIXES, WRITE_SUFFIXES, check_writable, find_clouds

FALLBACK_SUFFIX = ".ply"  # for formats that we read and do not write
_LABEL = "restored by pointmend from"


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path

    @property
    def label(self) -> str:
        """A comment for the header of scan.ply if it is made from scan.obj, since its name does not tell."""
        converted = self.source != (name := self.source.with_suffix(FALLBACK_SUFFIX)) and self.target.name == name.name
        return f"{_LABEL} {self.source.suffix}" if converted else ""


def is_batch(inputs: Sequence[Path], output: Path) -> bool:
    return len(inputs) > 1 or inputs[0].is_dir() or output.is_dir() or not output.suffix


def plan(inputs: Sequence[Path], output: Path, protected: Sequence[Path] = (), mesh: bool = False) -> list[Job]:
    """One job per input file. A folder maps to a folder, keeping names, subfolders and the formats that fit."""
    if not is_batch(inputs, output):
        if not inputs[0].exists():
            raise PointmendError(f"{inputs[0]}: no such file")
        check_writable(output)
        if mesh and _writable(output, mesh) != output:
            raise PointmendError(f"{output}: this format holds no faces; use one of .ply, {', '.join(MESH_SUFFIXES)}")
        jobs = [Job(inputs[0], output)]
    elif output.is_file() or (not output.is_dir() and output.suffix.lower() in READ_SUFFIXES):
        raise PointmendError(f"{output}: a folder or several files need a folder as the output")
    else:
        jobs = _told_apart([job for source in inputs for job in _jobs_of(source, output, mesh)])

    sources = {_identity(path) for path in (*(job.source for job in jobs), *protected) if path.exists()}
    taken: dict[Path, Path] = {}
    for job in jobs:
        if job.target.exists() and _identity(job.target) in sources:
            raise PointmendError(f"{job.target}: this is an input, and inputs are never overwritten")
        if (first := taken.setdefault(Path(os.path.realpath(job.target)), job.source)) != job.source:
            raise PointmendError(f"{job.target}: both {first} and {job.source} would be written here")
    return list(dict.fromkeys(jobs))


def keep_existing(job: Job) -> bool:
    """Whether the job's result is there already.

    The target may instead hold the result of a namesake in another format. That is kept, as scan.obj.ply for example.
    """
    try:
        with job.target.open("rb") as file:
            label = re.search(rf"\ncomment {_LABEL} (\.\w+)\n", file.read(200).decode("ascii", "replace"))
    except OSError:
        return job.target.exists()
    if label is None or label[1] == job.source.suffix:
        return True
    with suppress(OSError):  # the namesake's own job has just written it, or another process moved this file
        if not (aside := job.target.with_name(job.target.stem + label[1] + job.target.suffix)).exists():
            job.target.rename(aside)
    return False


def _jobs_of(source: Path, output: Path, mesh: bool) -> list[Job]:
    if not source.is_dir():
        return [Job(source, _writable(output / source.name, mesh))]
    files, inner = find_clouds(source), output.resolve()
    if source.resolve() in inner.parents:  # an earlier run's results are not inputs
        files = [path for path in files if inner not in path.resolve().parents]
    if not files:
        raise PointmendError(f"{source}: no point-cloud files in this folder")
    return [Job(path, _writable(output / path.relative_to(source), mesh)) for path in files]


def _told_apart(jobs: list[Job]) -> list[Job]:
    """Beside scan.ply or scan.stl, scan.obj becomes scan.obj.ply."""
    claims = Counter(job.target for job in set(jobs))
    return [
        Job(job.source, job.target.with_name(job.source.name + job.target.suffix))
        if claims[job.target] > 1 and job.target.name != job.source.name
        else job
        for job in jobs
    ]


def _writable(path: Path, mesh: bool) -> Path:
    suffix = path.suffix.lower()
    fits = suffix == FALLBACK_SUFFIX or (suffix in WRITE_SUFFIXES and (suffix in MESH_SUFFIXES) == mesh)
    return path if fits else path.with_suffix(FALLBACK_SUFFIX)


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name of one file: links, and other letter cases where the file system ignores case."""
    status = path.stat()
    return status.st_dev, status.st_ino
