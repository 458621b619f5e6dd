"""`pointmend example`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from pointmend.errors import PointmendError, printable

OUTPUT_HELP = (
    "What to write. A .png is the depth image of a table, a name without a suffix a folder of posed ones, and any other"
    " the scan of a car."
)


def command(
    output: Annotated[Path, Option("--output", "-o", help=OUTPUT_HELP)],
    masks: Annotated[Path | None, Option(help="Also write the depth image's label image to this .png.")] = None,
    guide: Annotated[Path | None, Option(help="Write a curved panel instead, and its guide to this file.")] = None,
) -> None:
    """Write a damaged scan of a made-up car to try `restore` on, or depth images of a table to try `scene` on."""
    from pointmend import io
    from pointmend.degrade.example import example_scan

    if masks is not None and ({output.suffix.lower(), masks.suffix.lower()} != {".png"} or masks == output):
        raise PointmendError("--masks goes with a depth image, and each needs a .png file of its own")
    if guide is not None:
        _write_panel(output, guide)
        return
    if output.suffix.lower() == ".png":
        _write_frame(output, masks)
        return
    if not output.suffix:
        _write_capture(output)
        return
    scan = example_scan()
    io.write(scan, output)
    print(f"wrote {len(scan):,} points to {printable(str(output))}")


def _write_panel(output: Path, guide: Path) -> None:
    from pointmend import io
    from pointmend.degrade.example import example_panel

    if output.resolve() == guide.resolve():
        raise PointmendError("the panel and its guide each need a file of their own")
    for path in (output, guide):
        io.check_writable(path)
    for mesh, path in zip(example_panel(), (output, guide), strict=True):
        io.write(mesh, path)
    words = shlex.join(["pointmend", "restore", str(output), "--guide", str(guide)])
    print(printable(f"wrote a panel in millimetres to {output} and its guide to {guide}; try"))
    print(printable(f"  {words} -o formed.ply --mesh --preview formed.html"))


def _write_frame(output: Path, masks: Path | None) -> None:
    from PIL import Image

    from pointmend.atomic import atomic_path
    from pointmend.scene.example import example_frame

    frame = example_frame()
    words = ["pointmend", "scene", str(output), "--intrinsics", ",".join(f"{value:g}" for value in frame.intrinsics)]
    with atomic_path(output) as draft:
        Image.fromarray(frame.depth).save(draft)
        if masks is not None:
            with atomic_path(masks) as other:
                Image.fromarray(frame.masks).save(other)
            words += ["--masks", str(masks)]
    print(printable(f"wrote a depth image in millimetres to {output}; try"))
    print(printable(f"  {shlex.join(words)} -o objects --preview scene.html"))


def _write_capture(folder: Path) -> None:
    from pointmend.scene.example import example_capture, write_capture

    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PointmendError(f"{folder}: exists and may hold a real capture; the example needs a new or empty folder")
    frames, poses = example_capture()
    write_capture(folder, frames, poses)
    print(printable(f"wrote {len(frames)} posed depth images with their masks to {folder}; try"))
    print(printable(f"  {shlex.join(['pointmend', 'scene', str(folder)])} -o objects --preview scene.html"))
