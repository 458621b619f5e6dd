"""`pointmend view`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Clouds or meshes, one panel each.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="An offline PAGE.html, or a PICTURE.png.")],
    color: Annotated[str, typer.Option(help="auto, rgb, origin, confidence, distance, height or plain.")] = "auto",
    reference: Annotated[Path | None, typer.Option(help="Colour by distance to this cloud or mesh.")] = None,
    up: Annotated[str | None, typer.Option(help="The up axis: x, y, z, -x, -y or -z. Guessed if not given.")] = None,
) -> None:
    """Show clouds side by side, with linked cameras."""
    from pointmend import viewer
    from pointmend.io import read

    viewer.check_viewable(output, panels=len(files), color=color, has_reference=reference is not None, up=up)
    names = [file.name for file in files]
    titles = names if len(set(names)) == len(names) else [str(file) for file in files]
    panels = [(title, read(file)) for title, file in zip(titles, files, strict=True)]
    viewer.save(panels, output, color=color, reference=read(reference) if reference else None, up=up)
    print(f"wrote {typer.format_filename(output)}")
