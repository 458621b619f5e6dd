"""`pointmend scene`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pointmend.cli.options import Columns, ToUnits, Units
from pointmend.errors import PointmendError, printable

if TYPE_CHECKING:
    from pointmend.cloud import PointCloud

INTRINSICS_HELP = (
    "A depth image's camera: FX,FY,CX,CY, or a file with a 3x3 matrix, Open3D's JSON, BOP's scene_camera.json or a ROS"
    " camera_info YAML."
)
SCALE_HELP = "Metres per unit of depth. By default BOP's, or else 0.001 for integer images and 1 for floats."
MASKS_HELP = "A label image whose background is 0 or 255, or a folder of binary masks."
BOXES_HELP = 'JSON as [{"id": 1, "box": [X, Y, Z, DX, DY, DZ, DEGREES]}, ...], or KITTI labels.'
GROUND_HELP = "The supporting plane, with the objects where Ax + By + Cz + D >= 0. By default it is found."
UP_HELP = "The frame's up axis (x, y, z, -x, ...): for turned boxes, to tell the ground from walls, and for --preview."
FORMAT_HELP = "The objects' files: ply, stl, 3mf, obj, glb or off. Formats for points, such as pcd, get the vertices."


def command(
    frame: Annotated[Path, Argument(help="A depth image (PNG, TIFF or NPY), or a cloud of a whole scene.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the objects, scene.glb and objects.json.")],
    intrinsics: Annotated[str | None, Option(help=INTRINSICS_HELP, metavar="FX,FY,CX,CY|FILE")] = None,
    depth_scale: Annotated[float | None, Option(help=SCALE_HELP)] = None,
    color: Annotated[Path | None, Option(help="A picture that is registered to the frame, to colour it.")] = None,
    masks: Annotated[Path | None, Option(help=MASKS_HELP)] = None,
    labels: Annotated[str | None, Option(help="The point attribute that tells objects apart.", metavar="FIELD")] = None,
    boxes: Annotated[Path | None, Option(help=BOXES_HELP)] = None,
    calibration: Annotated[Path | None, Option("--calibration", "--calib", help="That of KITTI labels.")] = None,
    sensor: Annotated[
        str | None, Option(help="Where the sensor was, if the frame does not say.", metavar="X,Y,Z")
    ] = None,
    ground: Annotated[str | None, Option(help=GROUND_HELP, metavar="A,B,C,D")] = None,
    up: Annotated[str | None, Option(help=UP_HELP)] = None,
    kind: Annotated[str, Option("--format", help=FORMAT_HELP)] = "ply",
    faces: Annotated[int | None, Option(help="Simplify each mesh to about this many faces.")] = None,
    points: Annotated[int | None, Option(help="Give this many points on each object, in place of its mesh.")] = None,
    preview: Annotated[Path | None, Option(help="Also show the frame and its objects in this .png or .html.")] = None,
    model: Annotated[str, Option(help="A shipped model, a weights file or a training run.")] = "default",
    columns: Columns = None,
    units: Units = None,
    to_units: ToUnits = None,
    device: Annotated[str, Option(help="cpu, cuda or auto.")] = "cpu",
    as_json: Annotated[bool, Option("--json", help="Print objects.json in place of the summary.")] = False,
) -> None:
    """Restore every object in a depth image or a LiDAR sweep as a closed mesh, in the frame's coordinates."""
    from pointmend.io.conversion import converted
    from pointmend.io.units import check_unit, labelled, unit_of
    from pointmend.scene.folder import Folder

    units, to_units = check_unit(units), check_unit(to_units)
    inputs = [Path(path) for path in (frame, intrinsics, color, masks, boxes, calibration) if path is not None]
    folder = Folder.checked(output, kind, points is not None, inputs)
    if preview is not None:
        from pointmend.viewer import check_viewable

        check_viewable(preview, up=up)
        folder.protect([preview])
    cloud = labelled(_read(frame, intrinsics, depth_scale, color, columns, units), units, to_units)

    from pointmend.distributed import launched
    from pointmend.restoration import Restorer
    from pointmend.scene.objects import restore_scene

    with launched(device) as world:
        if not world.is_main:
            return
        objects = restore_scene(
            cloud,
            masks,
            labels=labels,
            boxes=boxes,
            calibration=calibration,
            sensor=sensor,
            ground=ground,
            up=up,
            faces=faces,
            points=points,
            to_units=to_units,
            model=Restorer.load(model, device=world.device),
        )
    listing = folder.write(objects)
    whole = [own for own in objects if "error" not in own.metadata["report"]]
    if as_json:
        print(json.dumps(listing, indent=1))
    else:
        print(*(printable(_describe(row)) for row in listing), sep="\n")
        print(printable(f"{len(whole)} restored, {len(objects) - len(whole)} failed; see {output / 'objects.json'}"))
    for row in listing:
        for text in [*row["warnings"], *([f"not restored: {row['error']}"] if "error" in row else [])]:
            print(printable(f"warning: object {row['id']}: {text}"), file=sys.stderr)
    if not whole:
        raise PointmendError(f"{frame}: no object could be restored")
    if preview is not None:
        from pointmend.viewer import save_scene

        cloud = converted(cloud, to_units)
        cloud.metadata |= {key: whole[0].metadata[key] for key in ("sensor", "ground") if key in whole[0].metadata}
        named = [(printable(str(own.metadata["id"])), own) for own in whole]
        metres = unit_of(cloud) == "m" or (unit_of(cloud) is None and calibration is not None)
        save_scene(cloud, named, preview, title=printable(frame.name), up=up, metres=metres)


def _read(
    path: Path,
    intrinsics: str | None,
    depth_scale: float | None,
    color: Path | None,
    columns: str | None,
    units: str | None,
) -> "PointCloud":
    from pointmend import io
    from pointmend.scene.depth import is_depth_file, paint, read_depth

    if path.is_file() and is_depth_file(path):
        if intrinsics is None:
            raise PointmendError(f"{path}: a depth image needs --intrinsics, as FX,FY,CX,CY or a calibration file")
        if units not in (None, "m"):
            raise PointmendError(
                f"{path}: a depth image is read in metres; --depth-scale says what its values mean, and --to-units"
                " converts the results"
            )
        return read_depth(path, intrinsics, depth_scale, color=color)
    cloud = io.read(path, columns=columns, units=units)
    if intrinsics is not None or depth_scale is not None:
        raise PointmendError(f"{path}: holds points; --intrinsics and --depth-scale are for depth images")
    if color is not None:
        paint(cloud, color)
    return cloud


def _describe(row: dict[str, Any]) -> str:
    from pointmend.cli.figures import describe_solid

    start = f"object {row['id']}: {row['points']:,} points"
    if "error" in row:
        return f"{start}, failed"
    return f"{start}, {describe_solid(row)} -> {row['file']}"
