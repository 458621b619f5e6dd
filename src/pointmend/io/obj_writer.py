"""Writing Wavefront OBJ, with colours after the coordinates as MeshLab and Blender read them."""

from pathlib import Path

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.io.colors import color_of, eight_bit
from pointmend.io.columns import unit_normals
from pointmend.io.text_writer import write_rows


def write(cloud: PointCloud, path: Path) -> None:
    """Write exact coordinates, with the colours, normals and faces that the cloud has."""
    columns, normals = list(cloud.positions.T), unit_normals(cloud)
    if (color := color_of(cloud)) is not None:
        # Rounded up, so that a reader gets the same byte whether it rounds or truncates.
        columns += list((np.ceil(eight_bit(color) / 255 * 1e5) / 1e5).T)
    with path.open("wb") as file:
        write_rows(file, "v" + " {}" * len(columns) + "\n", columns)
        if normals is not None:
            write_rows(file, "vn {} {} {}\n", list(normals.T))
        if cloud.faces is not None and normals is not None:
            write_rows(file, "f {}//{} {}//{} {}//{}\n", list(np.repeat(cloud.faces.T + 1, 2, axis=0)))
        elif cloud.faces is not None:
            write_rows(file, "f {} {} {}\n", list(cloud.faces.T + 1))
