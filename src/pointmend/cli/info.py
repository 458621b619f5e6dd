"""`pointmend info`: what a file holds."""

import json
from pathlib import Path
from typing import Annotated

import typer


def command(
    file: Annotated[Path, typer.Argument(help="A point cloud or mesh.", show_default=False, readable=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Print a file's number of points, bounds and attributes."""
    from pointmend.io import read

    cloud = read(file)
    low = [float(axis.min()) for axis in cloud.positions.T]
    high = [float(axis.max()) for axis in cloud.positions.T]
    left_out, faces = cloud.metadata["non_finite"], 0 if cloud.faces is None else len(cloud.faces)
    if as_json:
        facts = {"points": len(cloud), "bbox_min": low, "bbox_max": high, "attributes": list(cloud.attributes)}
        print(json.dumps(facts | {"non_finite": left_out, "faces": faces}))
        return
    print(f"points      {len(cloud):,}" + (f" (and {left_out:,} rows that are not finite)" if left_out else ""))
    if faces:
        print(f"triangles   {faces:,}")
    for label, corner in (("min", low), ("max", high), ("size", [b - a for a, b in zip(low, high, strict=True)])):
        print(f"{label:12}" + "  ".join(f"{value:.{6 if label == 'size' else 10}g}" for value in corner))
    names = [name if name.isprintable() else repr(name) for name in cloud.attributes]
    print(f"attributes  {', '.join(names) or 'none'}")
