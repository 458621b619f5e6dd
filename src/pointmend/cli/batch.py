"""Restoring files: read, restore, write, and what to tell the user about each."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from pointmend import io
from pointmend.cli.figures import describe_solid
from pointmend.cli.jobs import Job
from pointmend.errors import OUT_OF_MEMORY, PointmendError, is_out_of_memory, printable
from pointmend.io.conversion import converted
from pointmend.io.precision import rounded_for
from pointmend.io.units import unit_suffix
from pointmend.model.interface import Model
from pointmend.ops.threads import map_on_cores
from pointmend.restoration.options import Options
from pointmend.restoration.results import restored

SMALL_FILE = 2 << 20  # bytes; larger scans go one at a time, so that a folder needs no more memory than its largest


@dataclass(frozen=True)
class FileRestorer:
    model: Model
    options: Options
    only_new: bool = False
    preview: Path | None = None
    columns: str | None = None
    preview_up: str | None = None  # only if the user named it: the viewer prefers the ground to a default

    def __call__(self, job: Job) -> dict[str, Any]:
        """Do one job and return its report."""
        try:
            return self._restore(job)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            raise PointmendError(f"{job.source}: {OUT_OF_MEMORY}") from None

    def _restore(self, job: Job) -> dict[str, Any]:
        source = io.load(job.source, columns=self.columns, units=self.options.units)
        notes = list(source.metadata.get("warnings", ()))
        try:
            whole = restored(self.model, source, self.options)
        except PointmendError as error:  # a doubt about the file may be the cause
            raise PointmendError(f"{job.source}: " + "; ".join(dict.fromkeys([str(error), *notes]))) from None
        report = whole.metadata["report"]
        written = whole[len(whole) - report["added"] :] if self.only_new else whole
        if not len(written):
            raise PointmendError(f"{job.source}: no points were added, so there is nothing to write")
        exact = (self.options.keep_measured and not self.only_new) or (self.options.mesh and source.faces is not None)
        exact |= self.model.capabilities.displaces and source.faces is None  # most points stay as they were
        written = rounded_for(job.target, written, source, exact)
        written.metadata["ply_comment"] = job.label
        notes += [*report["warnings"], *io.save(written, job.target)]
        report = report | {"warnings": list(dict.fromkeys(notes))}
        if self.preview is not None:
            from pointmend import viewer

            before = printable(job.source.name), converted(source, self.options.to_units)
            after = printable(job.target.name), written
            viewer.save_preview(before, after, self.preview, up=self.preview_up)
        return {"input": str(job.source), "output": str(job.target), **report, "written": len(written)}


def in_order(attempt: Callable[[Job], dict[str, Any]], jobs: Sequence[Job]) -> Iterator[dict[str, Any]]:
    """Each job's report. A small scan cannot keep several cores busy, so small ones get a core each."""
    for small, group in groupby(jobs, lambda job: job.source.is_file() and job.source.stat().st_size <= SMALL_FILE):
        run = list(group)
        yield from map_on_cores(attempt, run) if small else map(attempt, run)


def describe(report: dict[str, Any]) -> str:
    """A report as a few lines of text."""
    unit = unit_suffix(report["units"])

    def length(key: str) -> str:
        return f"{report[key]:.3g}{unit} ({report[key] / (report['size'] or 1):.1%} of the size)"

    skipped = f" ({report['non_finite']:,} not finite)" if report["non_finite"] else ""
    wrote = f"{report['written']:,}" + (f" vertices and {report['faces']:,} faces" if report["faces"] else "")
    lines = [
        printable(f"{report['input']} -> {report['output']}"),
        f"  read {report['read']:,} points{skipped}, dropped {report['dropped']:,}, corrected {report['corrected']:,},"
        f" added {report['added']:,}, wrote {wrote}",
    ]
    if report["repairs"]:
        lines.append("  mended: " + ", ".join(f"{n.replace('_', ' ')} {c:,}" for n, c in report["repairs"].items()))
    if report["corrected"]:
        lines.append(f"  corrected points moved {length('mean_move')} on average, at most {length('largest_move')}")
    if report["added"]:
        lines.append(
            f"  new points lie {length('mean_reach')} from the scan on average, at most {length('largest_reach')}"
        )
    if report["sensor"]:
        decimals = 3 - math.floor(math.log10(report["size"] or 1))
        lines.append("  sensor " + ",".join(f"{round(number, decimals) + 0.0:.12g}" for number in report["sensor"]))
    if report["ground"]:
        lines.append("  ground " + ",".join(f"{number:.12g}" for number in report["ground"]))
    lines.append(f"  {describe_solid(report)}, {report['invented']:.0%} of the surface invented")
    return "\n".join(lines)
