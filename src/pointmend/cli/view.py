"""`pointmend view`."""

from pathlib import Path
from typing import Annotated

import typer

from pointmend.cli.options import Columns
from pointmend.errors import printable

FIT_HELP = "same: one scale for all. each: fill each panel. auto: one scale among files that overlap."


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Clouds or meshes, one panel each.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="An offline PAGE.html, or a PICTURE.png.")],
    color: Annotated[str, typer.Option(help="auto, rgb, origin, confidence, distance, height or plain.")] = "auto",
    reference: Annotated[Path | None, typer.Option(help="Colour by distance to this cloud or mesh.")] = None,
    up: Annotated[str | None, typer.Option(help="The up axis: x, y, z, -x, -y or -z. Guessed if not given.")] = None,
    fit: Annotated[str, typer.Option(help=FIT_HELP)] = "auto",
    overlay: Annotated[bool, typer.Option("--overlay", help="Lay the first file, a scan, over the others.")] = False,
    columns: Columns = None,
) -> None:
    """Show clouds and meshes side by side, with linked cameras."""
    from pointmend import viewer
    from pointmend.io import read

    viewer.check_viewable(output, panels=len(files), color=color, has_reference=reference is not None, up=up, fit=fit)
    names = [file.name for file in files]
    titles = names if len(set(names)) == len(names) else [str(file) for file in files]
    panels = [(title, read(file, columns=columns)) for title, file in zip(titles, files, strict=True)]
    truth, name = None, ""
    if reference is not None:
        is_ambiguous = any(file.name == reference.name and file != reference for file in files)
        truth, name = read(reference, columns=columns), str(reference) if is_ambiguous else reference.name
    viewer.save(panels, output, color=color, reference=truth, reference_name=name, up=up, fit=fit, overlay=overlay)
    print(f"wrote {printable(str(output))}")
