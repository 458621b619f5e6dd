"""Writing 3MF: one object of triangles, in a model that states its unit."""

import zipfile
from pathlib import Path

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.io.notes import note
from pointmend.io.precision import storage_centre
from pointmend.io.stl import is_closed, joined, solid_faces
from pointmend.io.text.writer import write_rows
from pointmend.io.threemf.package import CORE, RELATIONSHIPS, START_PART, UNITS
from pointmend.io.units import unit_of

_XML = '<?xml version="1.0" encoding="UTF-8"?>\n'
_OPC = "http://schemas.openxmlformats.org/package/2006"
_MODEL = "3D/3dmodel.model"
_FIXED_PARTS = {
    "[Content_Types].xml": f'{_XML}<Types xmlns="{_OPC}/content-types">'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    '<Default Extension="model" ContentType="application/vnd.ms-package.3dmanufacturing-3dmodel+xml"/></Types>\n',
    RELATIONSHIPS: f'{_XML}<Relationships xmlns="{_OPC}/relationships">'
    f'<Relationship Id="model" Target="/{_MODEL}" Type="{START_PART}"/></Relationships>\n',
}
_UNIT_NAMES = {unit: name for name, unit in UNITS.items()}
_LONGEST_ROW = 100  # bytes


def _entry(name: str, size: int = 0) -> zipfile.ZipInfo:
    """A compressed entry without a time, so that the same mesh gives the same file. `size` decides on ZIP64."""
    entry = zipfile.ZipInfo(name)
    entry.compress_type, entry.file_size, entry.external_attr = zipfile.ZIP_DEFLATED, size, 0o644 << 16
    return entry


def write(cloud: PointCloud, path: Path) -> None:
    """Write a mesh in its own numbers. Slicers keep vertices in float32, so its build item places a far-off one."""
    positions, faces = joined(cloud.positions, solid_faces(cloud, "3MF"))
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]  # a triangle's corners must differ
    if not len(faces):
        raise PointmendError("the mesh has no triangle with three different corners")
    if (unit := unit_of(cloud)) is None:
        note(
            "3MF must state a unit and the mesh has none, so it is written as millimetres,"
            f" {np.ptp(positions, axis=0).max():.3g} mm long; if that is wrong, give the scan's unit with --units"
        )
    if not (closed := is_closed(faces, len(positions))):
        note("the mesh is not closed, so it is written as a 3MF surface, which slicers do not print")
    centre = storage_centre(positions)
    place = ' transform="1 0 0 0 1 0 0 0 1 {} {} {}"'.format(*centre.tolist()) if centre.any() else ""
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in _FIXED_PARTS.items():
            archive.writestr(_entry(name), text)
        with archive.open(_entry(_MODEL, _LONGEST_ROW * (len(positions) + len(faces))), "w") as file:
            file.write(
                f'{_XML}<model xmlns="{CORE}" unit="{_UNIT_NAMES[unit or "mm"]}">\n'
                '<metadata name="Application">pointmend</metadata>\n'
                f'<resources><object id="1" type="{"model" if closed else "surface"}"><mesh><vertices>\n'.encode()
            )
            write_rows(file, '<vertex x="{}" y="{}" z="{}"/>\n', list((positions - centre).T))
            file.write(b"</vertices><triangles>\n")
            write_rows(file, '<triangle v1="{}" v2="{}" v3="{}"/>\n', list(faces.T))
            file.write(b"</triangles></mesh></object></resources>\n")
            file.write(f'<build><item objectid="1"{place}/></build>\n</model>\n'.encode())
