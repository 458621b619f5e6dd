"""A polygon's triangles cover it and nothing else."""

import subprocess
import sys

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from pointmend import PointmendError
from pointmend.errors import FileWarning

TURN = Rotation.from_rotvec([0.3, -0.8, 0.5]).as_matrix()
OUTLINES = {  # each with its area and its perimeter
    "L": ([(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)], 3, 8),
    "dart": ([(0, 0), (4, 3), (8, 0), (4, 7.5)], 18, 27),
    "U with a straight corner": ([(0, 0), (1, 0), (3, 0), (3, 2), (2, 2), (2, 1), (1, 1), (1, 2), (0, 2)], 5, 12),
    "frame": ([(0, 0), (3, 0), (3, 3), (0, 3), (0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1)], 8, 16 + 8**0.5),
}


def as_file(suffix, points, polygons):
    rows = [" ".join(map(repr, point)) + "\n" for point in points.tolist()]
    if suffix == "obj":
        vertices = "".join(f"v {row}" for row in rows)
        return (vertices + "".join("f " + " ".join(str(n + 1) for n in face) + "\n" for face in polygons)).encode()
    header = f"OFF\n{len(points)} {len(polygons)} 0\n"
    if suffix == "ply":
        axes = "".join(f"property double {axis}\n" for axis in "xyz")
        header = f"ply\nformat ascii 1.0\nelement vertex {len(points)}\n{axes}element face {len(polygons)}\n"
        header += "property list uchar int vertex_indices\nend_header\n"
    faces = "".join(" ".join(map(str, [len(face), *face])) + "\n" for face in polygons)
    return (header + "".join(rows) + faces).encode()


def prism(outline):
    """Points and polygons, of height 1."""
    count = len(outline)
    sides = [[n, (n + 1) % count, (n + 1) % count + count, n + count] for n in range(count)]
    points = np.array([(x, y, z) for z in (0, 1) for x, y in outline], float)
    return points, [list(range(count))[::-1], *sides, list(range(count, 2 * count))]


@pytest.mark.parametrize("suffix", ["obj", "ply", "off"])
@pytest.mark.parametrize("name", OUTLINES)
def test_a_concave_prism_has_its_area_from_any_first_corner(name, suffix, read_bytes):
    outline, area, perimeter = OUTLINES[name]
    for first in range(len(outline)):
        points, polygons = prism(np.roll(outline, first, axis=0))
        cloud = read_bytes(f"a.{suffix}", as_file(suffix, points @ TURN + (5e5, 5e6, 0), polygons))
        mesh = trimesh.Trimesh(cloud.positions - (5e5, 5e6, 0), cloud.faces, process=False)
        assert mesh.is_volume and (mesh.area, mesh.volume) == pytest.approx((2 * area + perimeter, area))


def test_outlines_that_are_no_polygon_still_give_their_triangles(read_bytes):
    points = np.random.default_rng(0).normal(size=(40, 3))
    polygons = [range(40), [0, 1, 2, 1, 0], [3] * 6, [4, 5], *(range(n, n + 7) for n in range(30))]
    assert len(read_bytes("a.obj", as_file("obj", points, polygons)).faces) == 38 + 3 + 4 + 30 * 5


def test_a_polygon_beyond_the_vertices_is_refused(read_bytes):
    with pytest.raises(PointmendError, match="outside its 3 vertices"):
        read_bytes("a.off", as_file("off", np.eye(3), [[0, 1, 2, 3]]))


def test_ply_faces_under_another_name_are_not_dropped_silently(read_bytes):
    with pytest.warns(FileWarning, match="its faces are left out"):
        cloud = read_bytes("a.ply", as_file("ply", np.eye(3), [[0, 1, 2]]).replace(b"vertex_indices", b"corners"))
    assert cloud.faces is None


def test_convex_polygons_and_quads_need_no_triangulator(tmp_path):
    (tmp_path / "a.off").write_bytes(as_file("off", *prism([(0, 0), (1, 0), (2, 0), (2, 2), (0, 2)])))
    (tmp_path / "b.off").write_bytes(as_file("off", *prism(OUTLINES["dart"][0])))
    program = "import sys, pointmend; [*map(pointmend.read, ('a.off', 'b.off'))]; print('manifold3d' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).strip() == "False"
