"""`pointmend restore`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pointmend.cli.options import Columns, Networks, ToUnits, Units
from pointmend.cli.tracking import tracker
from pointmend.errors import PointmendError, printable

MODEL_HELP = "A shipped model, a weights file or a training run. [default: default, or guided with --guide]"
GUIDE_HELP = "Points or triangles where the surface should be, such as the tops of embossments: it is formed to them."
SENSOR_HELP = "Where the one sensor was, if the file does not say: nothing is added between it and the scan."
GROUND_HELP = (
    "The plane that the object stands on, where Ax + By + Cz + D >= 0; or 'auto' for the scan's open underside."
)
UP_HELP = "The scan's up axis (x, y, z, -x, ...), for --preview, a turned --box and imported models; those assume y."
BOX_HELP = (
    "The complete object's box, if known: 'DX,DY,DZ', or 'X,Y,Z,DX,DY,DZ' with its centre, or that and a turn about the"
    " up axis in degrees."
)


def command(
    inputs: Annotated[list[Path], Argument(help="Scans or folders of scans, each of one object.")],
    output: Annotated[Path, Option("--output", "-o", help="The restored file, or a folder for several.")],
    model: Annotated[str | None, Option(help=MODEL_HELP)] = None,
    networks: Networks = None,
    mesh: Annotated[
        bool, Option("--mesh", help="Give a closed mesh. An output named .stl, .3mf, .obj, .glb or .off does too.")
    ] = False,
    faces: Annotated[int | None, Option(help="Simplify the mesh to about this many faces.")] = None,
    points: Annotated[int | None, Option(help="Give exactly this many points.")] = None,
    keep_measured: Annotated[
        bool, Option("--keep-measured", help="Keep every input point as it is; only add.")
    ] = False,
    only_new: Annotated[bool, Option("--only-new", help="Write the new points alone.")] = False,
    min_confidence: Annotated[float, Option(help="Leave out new surface below this confidence, 0 to 1.")] = 0.0,
    sensor: Annotated[str | None, Option(help=SENSOR_HELP, metavar="X,Y,Z")] = None,
    ground: Annotated[str | None, Option(help=GROUND_HELP, metavar="A,B,C,D")] = None,
    straighten: Annotated[
        bool, Option("--straighten", help="The scan is distorted: undo its ripples and dents first.")
    ] = False,
    sheet: Annotated[
        bool, Option("--sheet", help="An open surface is a thin wall, and not the skin of a solid.")
    ] = False,
    occluded: Annotated[
        bool, Option("--occluded", help="Something else stands in front of the object: drop it.")
    ] = False,
    box: Annotated[str | None, Option(help=BOX_HELP)] = None,
    up: Annotated[str | None, Option(help=UP_HELP)] = None,
    guide: Annotated[Path | None, Option(help=GUIDE_HELP)] = None,
    preview: Annotated[Path | None, Option(help="Also show before and after in this .png or .html.")] = None,
    skip_existing: Annotated[bool, Option("--skip-existing", help="Skip scans whose output exists.")] = False,
    columns: Columns = None,
    units: Units = None,
    to_units: ToUnits = None,
    device: Annotated[str, Option(help="cpu, cuda or auto.")] = "cpu",
    as_json: Annotated[bool, Option("--json", help="Report as JSON: an object, or a list for several files.")] = False,
) -> None:
    """Restore scans to whole objects, as points or closed meshes, in their own coordinates."""
    from pointmend import io
    from pointmend.cli.batch import FileRestorer, describe, in_order
    from pointmend.cli.jobs import Job, is_batch, keep_existing, plan
    from pointmend.cli.processes import processes
    from pointmend.model.loading import DEFAULT_MODEL, GUIDED_MODEL, load, shipped
    from pointmend.restoration.options import Options

    batch = is_batch(inputs, output)
    mesh = mesh or (not batch and output.suffix.lower() in io.MESH_SUFFIXES)
    if mesh and only_new:
        raise PointmendError("--only-new gives points, since the new part of a mesh is not closed")
    jobs = plan(inputs, output, [guide] if guide else [], mesh)
    if preview is not None:
        from pointmend.viewer import check_viewable

        check_viewable(preview)
        if len(jobs) > 1:
            raise PointmendError("--preview shows one scan; for several, use `pointmend view` on the results")
    options = Options.checked(
        points=points,
        keep_measured=keep_measured,
        min_confidence=min_confidence,
        box=box,
        up="y" if up is None else up,
        guide=None if guide is None else io.read(guide, columns=columns),
        mesh=mesh,
        faces=faces,
        sensor=sensor,
        ground=ground,
        straighten=straighten,
        sheet=sheet,
        occluded=occluded,
        units=units,
        to_units=to_units,
    )
    with processes(device) as world:
        name = DEFAULT_MODEL if model is None else model
        loaded = shipped(GUIDED_MODEL) if guide and model is None else load(name, world.device)
        options.check_guide(loaded)
        work = FileRestorer(loaded, options, only_new, preview, columns, up)

        def attempt(job: Job) -> dict[str, Any]:
            names = {"input": str(job.source), "output": str(job.target)}
            if skip_existing and keep_existing(job):
                return {**names, "skipped": True}
            try:
                return work(job)
            except PointmendError as error:
                return {**names, "error": str(error)}

        progress, mine = tracker(batch and world.is_main), jobs[world.rank :: world.size]
        done = zip(progress(mine, "restoring"), in_order(attempt, mine), strict=True)
        parts = world.gather([report for _, report in done])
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
            print(printable(f"warning: {report['input']}: {warning}"), file=sys.stderr)
    for report in failed:
        print(f"error: {report['error']}", file=sys.stderr)
    if failed:
        raise typer.Exit(1)
