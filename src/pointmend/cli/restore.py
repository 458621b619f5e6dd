"""`pointmend restore`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pointmend.cli.options import Columns
from pointmend.cli.tracking import tracker
from pointmend.errors import PointmendError

BOX_HELP = (
    "The complete object's box, if known: 'DX,DY,DZ', or 'X,Y,Z,DX,DY,DZ' with its centre, or that and a turn about the"
    " up axis in degrees."
)


def command(
    inputs: Annotated[list[Path], Argument(help="Scans or folders of scans, each of one object.")],
    output: Annotated[Path, Option("--output", "-o", help="The restored file, or a folder for several.")],
    model: Annotated[str, Option(help="A shipped model, a weights file or a training run.")] = "default",
    points: Annotated[int | None, Option(help="Give exactly this many points.")] = None,
    keep_measured: Annotated[
        bool, Option("--keep-measured", help="Keep every input point as it is; only add.")
    ] = False,
    only_new: Annotated[bool, Option("--only-new", help="Write the new points alone.")] = False,
    min_confidence: Annotated[float, Option(help="Leave out new surface below this confidence, 0 to 1.")] = 0.0,
    box: Annotated[str | None, Option(help=BOX_HELP)] = None,
    up: Annotated[str, Option(help="The scan's up axis (x, y, z, -x, ...), for --box and imported models.")] = "y",
    guide: Annotated[Path | None, Option(help="A guidance cloud, for a model trained with one.")] = None,
    preview: Annotated[Path | None, Option(help="Also show before and after in this .png or .html.")] = None,
    skip_existing: Annotated[bool, Option("--skip-existing", help="Skip scans whose output exists.")] = False,
    columns: Columns = None,
    device: Annotated[str, Option(help="cpu, cuda or auto.")] = "cpu",
    as_json: Annotated[bool, Option("--json", help="Report as JSON: an object, or a list for several files.")] = False,
) -> None:
    """Restore scans: complete, denoise and straighten them, in their own coordinates."""
    from pointmend import io
    from pointmend.distributed import launched
    from pointmend.restoration.batch import FileRestorer, describe, in_order
    from pointmend.restoration.box import check_box, upright_axes
    from pointmend.restoration.jobs import is_batch, keep_existing, plan
    from pointmend.restoration.restorer import Restorer

    batch, jobs = is_batch(inputs, output), plan(inputs, output, [guide] if guide else [])
    if preview is not None:
        from pointmend.viewer import check_viewable

        check_viewable(preview)
        if len(jobs) > 1:
            raise PointmendError("--preview shows one scan; for several, use `pointmend view` on the results")
    upright_axes(up)
    options = {
        "points": points,
        "keep_measured": keep_measured,
        "min_confidence": min_confidence,
        "box": None if box is None else check_box(_numbers(box)),
        "up": up,
        "guide": None if guide is None else io.read(guide, columns=columns),
    }
    with launched(device) as world:
        restorer = Restorer.load(model, device=world.device)
        restorer._check(points, min_confidence, guide is not None)
        work = FileRestorer(restorer, options, only_new, preview, columns)

        def attempt(job: Any) -> dict[str, Any]:
            names = {"input": str(job.source), "output": str(job.target)}
            if skip_existing and keep_existing(job):
                return {**names, "skipped": True}
            try:
                return work(job)
            except PointmendError as error:
                return {**names, "error": str(error)}

        follow, mine = tracker(batch and world.is_main), jobs[world.rank :: world.size]
        followed = zip(follow(mine, "restoring"), in_order(attempt, mine), strict=True)
        parts = world.gather([report for _, report in followed])
        reports = [parts[index % world.size][index // world.size] for index in range(len(jobs))]
        if not world.is_main:
            return

    failed = [report for report in reports if "error" in report]
    if failed and not batch:
        raise PointmendError(failed[0]["error"])
    skipped = sum("skipped" in report for report in reports)
    if as_json:
        print(json.dumps(reports if batch else reports[0], indent=1))
    else:
        for report in reports:
            if "read" in report:
                print(describe(report))
        if batch or skipped:
            print(f"{len(jobs) - len(failed) - skipped} restored, {skipped} skipped, {len(failed)} failed")
    for report in reports:
        for warning in report.get("warnings", ()):
            print(f"warning: {report['input']}: {warning}", file=sys.stderr)
    for report in failed:
        print(f"error: {report['error']}", file=sys.stderr)
    if failed:
        raise typer.Exit(1)


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.lower().translate(str.maketrans(",;x×[]()", " " * 8)).split()]
    except ValueError:
        raise PointmendError(f"--box takes numbers separated by commas, not '{text}'") from None
