"""`pointmend degrade`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pointmend.cli.options import Columns


def command(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A complete cloud or a mesh.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The damaged cloud.")],
    scan: Annotated[
        Literal["depth", "lidar"] | None, typer.Option(case_sensitive=False, help="Keep what one sensor sees.")
    ] = None,
    occlude: Annotated[bool, typer.Option("--occlude", help="Scan past a standing figure.")] = False,
    occluder: Annotated[Path | None, typer.Option(help="Scan past this mesh, which has y up.")] = None,
    deform: Annotated[float | None, typer.Option(help="Strength of a smooth distortion; the paper uses 0.4.")] = None,
    crop: Annotated[str | None, typer.Option(metavar="SHARE", help="Cut this much away, as 0.25 or 25%.")] = None,
    uneven: Annotated[float | None, typer.Option(help="Make one end this many times sparser than the other.")] = None,
    points: Annotated[int | None, typer.Option(help="The most points to write. [default: all; 8192 of a mesh]")] = None,
    noise: Annotated[
        str | None,
        typer.Option(metavar="LENGTH", help="Standard deviation: 0.002 in the file's units, or 1% of its radius."),
    ] = None,
    outliers: Annotated[str | None, typer.Option(metavar="SHARE", help="Add stray points, as 0.03 or 3%.")] = None,
    up: Annotated[
        Literal["x", "y", "z"], typer.Option(case_sensitive=False, help="The up axis, for placing the sensor.")
    ] = "y",
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same damage.")] = 0,
    columns: Columns = None,
) -> None:
    """Damage a cloud or mesh in its own coordinates. With no option that says how, half of it is cropped."""
    import numpy as np

    from pointmend.degrade.pipeline import Damage, apply_damage
    from pointmend.errors import PointmendError, printable
    from pointmend.geometry.lengths import Length
    from pointmend.geometry.surface import has_faces
    from pointmend.io import check_writable, read, write
    from pointmend.io.precision import rounded_for

    damage = Damage(
        scan=scan,
        occlude=occlude or occluder is not None,
        deform=deform or 0.0,
        crop=Length.parse(crop or "0", "--crop").value,
        uneven=1.0 if uneven is None else uneven,
        points=points,
        noise=Length.parse(noise or "0", "--noise"),
        outliers=Length.parse(outliers or "0", "--outliers").value,
    )
    if all(option is None for option in (scan, deform, crop, uneven, points, noise, outliers)) and not damage.occlude:
        damage = Damage(crop=0.5)
    check_writable(output)
    shape, blocker = read(source, columns=columns), None
    if occluder is not None:
        mesh = read(occluder)
        if not has_faces(mesh) or not np.ptp(mesh.positions, axis=0).any():
            raise PointmendError(f"{occluder}: has no faces, and an occluder must be a mesh")
        blocker = mesh
    if output.exists() and any(path and output.samefile(path) for path in (source, occluder)):
        raise PointmendError(f"{output}: is an input, and will not be overwritten")
    try:
        damaged = apply_damage(shape, damage, np.random.default_rng(seed), up, blocker)
    except PointmendError as error:
        raise PointmendError(f"{source}: {error}") from None
    only_picks = shape.faces is None and not (deform or damage.noise.value)
    write(rounded_for(output, damaged, shape, exact=only_picks), output)
    print(f"wrote {len(damaged):,} points to {printable(str(output))}")
