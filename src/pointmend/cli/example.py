"""`pointmend example`."""

from pathlib import Path
from typing import Annotated

from typer import Option


def command(output: Annotated[Path, Option("--output", "-o", help="The file to write.")]) -> None:
    """Write a damaged scan of a made-up car, to try `restore` on."""
    from pointmend import io
    from pointmend.data.example import example_scan

    scan = example_scan()
    io.write(scan, output)
    print(f"wrote {len(scan):,} points to {output}")
