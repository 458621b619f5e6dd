"""3MF: what we write by the core specification, what other programs write, and what is refused."""

import io as streams
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
import trimesh

from pointmend import PointCloud, PointmendError, io

CORE = "http://schemas.microsoft.com/3dmanufacturing/core/2015/02"
PRODUCTION = 'xmlns:p="http://schemas.microsoft.com/3dmanufacturing/production/2015/06" requiredextensions="p"'
CORNERS = np.array([[0.0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 3]])
FACES = np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]])
MESH = "<mesh><vertices>{}</vertices><triangles>{}</triangles></mesh>".format(
    "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in CORNERS),
    "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in FACES),
)
SOLID = f'<object id="1">{MESH}</object>'


def model(objects=SOLID, items='<item objectid="1"/>', attributes=""):
    return f'<model xmlns="{CORE}" {attributes}><resources>{objects}</resources><build>{items}</build></model>'


def assembly(number, *components):
    inner = "".join(f"<component {component}/>" for component in components)
    return f'<object id="{number}"><components>{inner}</components></object>'


def package(root, others=None, method=zipfile.ZIP_DEFLATED):
    start = "http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"
    links = f'<Relationships><Relationship Target="/3D/My%20part.model" Type="{start}"/></Relationships>'
    with zipfile.ZipFile(buffer := streams.BytesIO(), "w", method) as archive:
        for name, text in {"_rels/.rels": links, "3d/my part.model": root, **(others or {})}.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def written_model(path):
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == ["[Content_Types].xml", "_rels/.rels", "3D/3dmodel.model"]
        return ElementTree.fromstring(archive.read("3D/3dmodel.model"))


@pytest.mark.parametrize("shift", [0.0, (665177.522, 5648349.895, 241.767)])
@pytest.mark.parametrize(("unit", "name"), [("m", "meter"), ("mm", "millimeter"), ("in", "inch"), ("ft", "foot")])
def test_a_solid_comes_back_exactly_with_its_unit(unit, name, shift, tmp_path):
    solid = PointCloud(CORNERS / 3 + shift, faces=FACES, metadata={"units": unit})
    assert io.save(solid, tmp_path / "a.3mf") == []
    root, again = written_model(tmp_path / "a.3mf"), io.read(tmp_path / "a.3mf")
    assert (root.tag, root.get("unit"), root.find(".//{*}object").get("type")) == (f"{{{CORE}}}model", name, "model")
    assert max(abs(float(vertex.get("y"))) for vertex in root.findall(".//{*}vertex")) < 1
    assert again.metadata["units"] == unit
    np.testing.assert_array_equal(again.positions[again.faces], solid.positions[FACES])


def test_an_unknown_unit_becomes_millimetres_with_a_warning(tmp_path):
    [warning] = io.save(PointCloud(CORNERS, faces=FACES), tmp_path / "a.3mf")
    assert "3 mm long" in warning and "--units" in warning
    assert written_model(tmp_path / "a.3mf").get("unit") == "millimeter"


def test_only_a_closed_mesh_is_called_a_model(tmp_path):
    soup = np.concatenate([CORNERS[FACES].reshape(-1, 3), CORNERS[[0, 0, 1]]])  # the last triangle is a line
    for faces, kind in (np.arange(15), "model"), (np.arange(9), "surface"):
        notes = io.save(PointCloud(soup, faces=faces.reshape(-1, 3), metadata={"units": "mm"}), tmp_path / "a.3mf")
        root = written_model(tmp_path / "a.3mf")
        assert (root.find(".//{*}object").get("type"), len(notes)) == (kind, kind == "surface")
        assert all(len(set(triangle.attrib.values())) == 3 for triangle in root.findall(".//{*}triangle"))


@pytest.mark.parametrize(("faces", "cause"), [(None, "only triangles"), (np.array([[0, 0, 1]]), "no triangle")])
def test_a_cloud_without_triangles_is_refused(faces, cause, tmp_path):
    with pytest.raises(PointmendError, match=cause):
        io.write(PointCloud(CORNERS, faces=faces), tmp_path / "a.3mf")
    assert not list(tmp_path.iterdir())


def test_components_are_placed_before_their_item_and_a_mirror_keeps_the_outside(read_bytes):
    objects = SOLID + f'<object id="7">{MESH}</object><object id="8" type="support">{MESH}</object>'
    objects += assembly(2, 'objectid="1" transform="-1 0 0 0 1 0 0 0 1 10 0 0"', 'objectid="8"')
    items = '<item objectid="2" transform="0 1 0 -1 0 0 0 0 2 0 0 5"/><item objectid="1"/>'
    cloud = read_bytes("a.3mf", package(model(objects, items, 'unit="micron"')))
    x, y, z = CORNERS.T
    np.testing.assert_array_equal(cloud.positions, [*np.stack([-y, 10 - x, 2 * z + 5], axis=1), *CORNERS])
    assert trimesh.Trimesh(cloud.positions, cloud.faces).volume == pytest.approx(2 + 1)
    assert cloud.metadata["units"] == "um" and "supports" in cloud.metadata["warnings"][0]


def test_objects_in_other_parts_are_found_as_slicers_store_them(read_bytes):
    root = model(assembly(1, 'p:path="/3D/Objects/a.model" objectid="1"'), attributes=PRODUCTION)
    cloud = read_bytes("a.3mf", package(root, {"3D/Objects/a.model": model().encode("utf-16")}))
    assert (cloud.positions.tolist(), cloud.faces.tolist()) == (CORNERS.tolist(), FACES.tolist())
    assert cloud.metadata["units"] == "mm"


_DOUBLING = SOLID + "".join(assembly(number + 1, *[f'objectid="{number}"'] * 2) for number in range(1, 50))
_REFUSED = {
    "not a 3MF": lambda: b"solid",
    "truncated": lambda: package(model())[:-30],
    "no element found": lambda: package(model()[:-8]),
    "namespace": lambda: package("<model/>"),
    "has no mesh": lambda: package(model(items="")),
    "does not define": lambda: package(model(items='<item objectid="2"/>')),
    "twice": lambda: package(model(SOLID * 2)),
    "has no part": lambda: package(model(items='<item objectid="1" p:path="/../a"/>', attributes=PRODUCTION)),
    "outside its 4 vertices": lambda: package(model().replace('v3="3"', 'v3="4"')),
    "lacks its attribute 'z'": lambda: package(model().replace(' z="3.0"', "")),
    "could not convert": lambda: package(model().replace("3.0", "three")),
    "12 finite numbers": lambda: package(model(items='<item objectid="1" transform="1 0 0"/>')),
    "its unit is 'yard'": lambda: package(model(attributes='unit="yard"')),
    "not supported: 'beams'": lambda: package(model(attributes='xmlns:b="beams" requiredextensions="b"')),
    "document type": lambda: package('<!DOCTYPE model [<!ENTITY a "aa">]>' + model()),
    "hold themselves": lambda: package(model(assembly(1, 'objectid="1"'))),
    "more objects and components": lambda: package(model(_DOUBLING, '<item objectid="50"/>')),
    "nests its XML": lambda: package(model("<a>" * 100)),
    "method that 3MF forbids": lambda: package(model(), method=zipfile.ZIP_BZIP2),
    "unpacks to more": lambda: package(model(" " * 30_000_000)),
    "tag longer": lambda: package(model(f'<a b="{"c" * 18_000_000}"/>'), method=zipfile.ZIP_STORED),
}


@pytest.mark.parametrize("cause", _REFUSED)
def test_a_bad_file_is_refused_in_one_line(cause, read_bytes):
    with pytest.raises(PointmendError, match=cause) as error:
        read_bytes("a.3mf", _REFUSED[cause]())
    assert str(error.value).isprintable()


def test_a_changed_byte_gives_the_mesh_or_an_error(read_bytes):
    whole = package(model())
    for place in range(len(whole)):
        try:
            cloud = read_bytes("a.3mf", whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        except PointmendError:
            continue
        assert cloud.positions.tolist() == CORNERS.tolist()
