"""Which file becomes which, settled before any work so that nothing is overwritten by accident."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pointmend.errors import PointmendError
from pointmend.io import MESH_SUFFIXES, READ_SUFFIXES, WRITE_SUFFIXES, check_writable, find_clouds

FALLBACK_SUFFIX = ".ply"  # for formats that we read and do not write


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path


def is_batch(inputs: Sequence[Path], output: Path) -> bool:
    return len(inputs) > 1 or inputs[0].is_dir() or output.is_dir() or not output.suffix


def plan(inputs: Sequence[Path], output: Path, protected: Sequence[Path] = ()) -> list[Job]:
    """One job per input file. A folder maps to a folder, keeping names, subfolders and formats."""
    if not is_batch(inputs, output):
        if not inputs[0].exists():
            raise PointmendError(f"{inputs[0]}: no such file")
        check_writable(output)
        jobs = [Job(inputs[0], output)]
    elif output.is_file() or (not output.is_dir() and output.suffix.lower() in READ_SUFFIXES):
        raise PointmendError(f"{output}: a folder or several files need a folder as the output")
    else:
        jobs = [job for source in inputs for job in _jobs_of(source, output)]

    sources = {_identity(path) for path in (*(job.source for job in jobs), *protected) if path.exists()}
    taken: dict[Path, Path] = {}
    for job in jobs:
        if job.target.exists() and _identity(job.target) in sources:
            raise PointmendError(f"{job.target}: this is an input, and inputs are never overwritten")
        if taken.setdefault(job.target, job.source) != job.source:
            raise PointmendError(f"{job.target}: both {taken[job.target]} and {job.source} would be written here")
    return list(dict.fromkeys(jobs))


def _jobs_of(source: Path, output: Path) -> list[Job]:
    if not source.is_dir():
        return [Job(source, _writable(output / source.name))]
    files, inner = find_clouds(source), output.resolve()
    if source.resolve() in inner.parents:  # an earlier run's results are not inputs
        files = [path for path in files if inner not in path.resolve().parents]
    if not files:
        raise PointmendError(f"{source}: no point-cloud files in this folder")
    jobs = [Job(path, _writable(output / path.relative_to(source))) for path in files]
    same = {job.target for job in jobs if job.target.name == job.source.name}
    # Beside scan.ply, scan.obj becomes scan.obj.ply.
    return [
        Job(job.source, job.target.with_name(job.source.name + FALLBACK_SUFFIX))
        if job.target in same and job.target.name != job.source.name
        else job
        for job in jobs
    ]


def _writable(path: Path) -> Path:
    holds_clouds = path.suffix.lower() in WRITE_SUFFIXES and path.suffix.lower() not in MESH_SUFFIXES
    return path if holds_clouds else path.with_suffix(FALLBACK_SUFFIX)


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name of one file: links, and other letter cases where the file system ignores case."""
    status = path.stat()
    return status.st_dev, status.st_ino
