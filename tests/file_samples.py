"""The same five points, a pyramid, as files of many dialects. They are built without pointmend's writers."""

import io
import struct

import laspy
import numpy as np

POINTS = np.array([[0, 0, 0.25], [1.5, 0, 0.25], [1.5, -2.25, 0.25], [0, -2.25, 0.25], [0.75, -1.125, 1003.5]])
COLORS = np.array([[255, 0, 7], [10, 200, 30], [1, 2, 3], [90, 80, 70], [0, 128, 254]], np.uint8)
NORMALS = np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0], [-1, 0, 0], [0, 0, 1]], np.float32)
POLYGONS = [[0, 1, 4], [0, 1, 2, 3]]
TRIANGLES = [[0, 1, 4], [0, 1, 2], [0, 2, 3]]
PACKED = (COLORS.astype("<u4") << np.array([16, 8, 0], "<u4")).sum(axis=1, dtype="<u4")


def lines(*tables, sep=" ", prefix=""):
    return "".join(prefix + sep.join(f"{value:.10g}" for value in row) + "\n" for row in np.column_stack(tables))


def _ply(encoding, body, rest=""):
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    properties += "".join(f"property uint8 {channel}\n" for channel in ("red", "green", "blue"))
    return f"ply\nformat {encoding} 1.0\nelement vertex 5\n{properties}{rest}end_header\n".encode() + body


def _vertices(order):
    return b"".join(struct.pack(f"{order}3f3B", *point, *color) for point, color in zip(POINTS, COLORS, strict=True))


def _pcd(encoding, body, fields="x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1"):
    return f"VERSION .7\nFIELDS {fields}\nWIDTH 5\nHEIGHT 1\nPOINTS 5\nDATA {encoding}\n".encode() + body


def _lzf_body():
    """Literal runs, but for three of the four equal z values, which overlap their own source."""
    raw = POINTS.T.astype("<f4").tobytes() + PACKED.tobytes()
    packed = b"\x1f" + raw[:32] + b"\x0b" + raw[32:44] + b"\xe0\x03\x03" + b"\x17" + raw[56:]
    return struct.pack("<II", len(packed), len(raw)) + packed


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def npz(**arrays):
    np.savez_compressed(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def _las(compress, version, point_format):
    data = laspy.LasData(laspy.LasHeader(version=version, point_format=point_format))
    data.header.scales = [0.125] * 3
    data.add_extra_dim(laspy.ExtraBytesParams("range", "f4"))
    data.x, data.y, data.z = POINTS.T
    data.red, data.green, data.blue = COLORS.T.astype(np.uint16) * 257
    data.write(buffer := io.BytesIO(), do_compress=compress)
    return buffer.getvalue()


_FACES = "element face 2\nproperty list uchar int vertex_indices\nproperty uchar flag\n"
_FACE_LINES = "3 0 1 4 9\n4 0 1 2 3 9\n"
_ASCII_PLY = _ply("ascii", (lines(POINTS, COLORS) + _FACE_LINES).encode(), _FACES)
_CORNERS = POINTS[[[0, 1, 2], [0, 2, 3], [0, 1, 4]]]
_PADDED = "x y z _ rgba\nSIZE 4 4 4 1 4\nTYPE F F F U U\nCOUNT 1 1 1 4 1"
_RECORDS = np.rec.fromarrays([*POINTS.T, *COLORS.T], names="X,Y,Z,r,g,b")
_TABLE = lines(POINTS, COLORS, sep=",")
_GERMAN_TABLE = _TABLE.replace(",", ";").replace(".", ",").replace("\n", ";\r\n")
_SCANS = lines(POINTS[:2], [-9, 5], COLORS[:2]), lines(POINTS[2:], [1, 2, 3], COLORS[2:])
_NORTHING_FIRST = lines(POINTS[:, [1, 0, 2]], sep=",", prefix='"P, a",')

SAMPLES = {
    "color_mesh_ascii.ply": _ASCII_PLY,
    "color_mesh_crlf.ply": _ASCII_PLY.replace(b"\n", b"\r\n"),
    "color_mesh_cr.ply": _ASCII_PLY.replace(b"\n", b"\r"),
    "color_mesh_big_endian.ply": _ply(
        "binary_big_endian", _vertices(">") + struct.pack(">B3iBB4iB", 3, 0, 1, 4, 9, 4, 0, 1, 2, 3, 9), _FACES
    ),
    "color_mesh_triangles.ply": _ply(
        "binary_little_endian", _vertices("<") + b"".join(struct.pack("<B3iB", 3, *t, 9) for t in TRIANGLES), _FACES
    ).replace(b"face 2", b"face 3"),
    "color_second_element.ply": _ply("binary_little_endian", b"\2ab\0" + _vertices("<")).replace(
        b"element vertex", b"element note 2\nproperty list uchar char letters\nelement vertex"
    ),
    "color_strips.ply": _ply(
        "binary_little_endian",
        _vertices("<") + struct.pack("<9i", 8, 1, 2, 0, 3, -1, 0, 1, 4),
        "element tristrips 1\nproperty list int int vertex_indices\n",
    ),
    "color_ascii_whole.pcd": _pcd("ascii", lines(POINTS, PACKED).encode()),
    "color_ascii_bits.pcd": _pcd("ascii", lines(POINTS, PACKED.view("<f4")).encode()),
    "color_ascii_padding.pcd": _pcd("ascii", lines(POINTS, PACKED).encode(), _PADDED),
    "color_binary.pcd": _pcd(
        "binary", b"".join(struct.pack("<3f4xI", *p, c) for p, c in zip(POINTS, PACKED, strict=True)), _PADDED
    ),
    "color_compressed.pcd": _pcd("binary_compressed", _lzf_body()),
    "oldest.pcd": f"COLUMNS x y z\nPOINTS 5\nDATA ascii\n{lines(POINTS)}".encode(),
    "rows.npy": npy(POINTS),
    "columns.npy": npy(np.ascontiguousarray(POINTS.T, ">f4")),
    "batch_of_one.npy": npy(np.asfortranarray(POINTS[None])),
    "color_normal.npy": npy(np.column_stack([POINTS, COLORS / 255, NORMALS])),
    "color_records.npy": npy(_RECORDS),
    "unnamed.npz": npz(arr_0=POINTS, camera=np.eye(3), note=np.array([{}]), scale=2.0),
    "color_normal_mesh.npz": npz(points=POINTS, colors=COLORS / 255, normals=NORMALS, faces=TRIANGLES),
    "axes.npz": npz(x=POINTS[:, 0], y=POINTS[:, 1], z=POINTS[:, 2]),
    "sweep.bin": np.column_stack([POINTS, np.ones(5)]).astype("<f4").tobytes(),
    "color_old.las": _las(False, "1.2", 2),
    "color_new.las": _las(False, "1.4", 7),
    "color_old.laz": _las(True, "1.2", 2),
    "color_new.laz": _las(True, "1.4", 7),
    "color_normal_mesh.obj": (
        f"mtllib none.mtl\n{lines(POINTS, COLORS / 255, prefix='v ')}{lines(NORMALS[::-1], prefix='vn ')}"
        "f 1//5 2//4 -1//1 # a side\ng base\nusemtl other\nf 1/1/5 2/1/4 \\\n 3/1/3 4/1/-4\n"
    ).encode(),
    "mesh_glued_counts.off": f"OFF5 2 0\n{lines(POINTS)}{_FACE_LINES}".encode(),
    "color_normal_mesh.off": f"CNOFF\n# note\n5 2 0\n{lines(POINTS, NORMALS, COLORS)}{_FACE_LINES}".encode(),
    "binary.stl": b"solid".ljust(80) + b"\3\0\0\0" + b"".join(struct.pack("<12x9f2x", *t.flat) for t in _CORNERS),
    "ascii.stl": (
        "solid s\n"
        + "".join(f"facet normal 0 0 0\nouter loop\n{lines(t, prefix=' vertex ')}endloop\nendfacet\n" for t in _CORNERS)
        + "endsolid s\n"
    ).encode(),
    "color_plain.txt": lines(POINTS, COLORS).encode(),
    "color_header.txt": f"x,y,z,red,green,blue\n{_TABLE}".encode(),
    "color_title.txt": f'Scan 3,2024,12,1,2,\n\n"X (m)","Y (m)","Z (m)",R,G,B\n,,,,,\n{_TABLE},,,,,\nEnd'.encode(),
    "color_decimal_comma.txt": f"\ufeffX;Y;Z;R;G;B;\n{_GERMAN_TABLE}".encode(),
    "color_reordered.txt": ("//B G R Z Y X\n5\n" + lines(COLORS[:, ::-1], POINTS[:, ::-1], sep="   ")).encode(),
    "color_two_scans.txt": f"2\n{_SCANS[0]}3\n{_SCANS[1]}".encode(),
    "normal_tabs.txt": ("# comment\n" + lines(POINTS, NORMALS, sep="\t").replace("\n", "\n\n")).encode(),
    "thousands.txt": lines(POINTS, sep=";").replace(".", ",").replace("1003", "1.003").encode(),
    "numbered.txt": lines(np.arange(1001, 1006), POINTS, sep=", ").encode(),
    "pandas.txt": (",0,1,2\n" + lines(np.arange(5), POINTS, sep=",")).encode(),
    "labels.txt": f"Point,Northing,Easting,Elevation\n{_NORTHING_FIRST}".encode(),
}
