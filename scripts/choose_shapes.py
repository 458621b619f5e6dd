"""Make the shipped model's training folder from a collection of meshes, so that every shape has a true inside.

    python scripts/choose_shapes.py SHAPES runs/shapes

SHAPES holds `train/CATEGORY/*.ply` and `val/CATEGORY/*.ply` with y up, and an `index.csv` with the columns `file`,
`source` and `scanned`. A shape that is largely a single sheet looks just like a solid with a face missing, and would
teach a model to return skins. So missing undersides are closed, as is every hole of a scan, and a shape that is still a
sheet is left out. Scans and the models of real furniture go to the category `real`, which is drawn more often.
"""

import csv
from collections import Counter
from pathlib import Path

import numpy as np
import typer

from pointmend import read, write
from pointmend.cloud import Mesh
from pointmend.geometry.surface import sample_surface
from pointmend.geometry.visibility import DISTANCE, VIEWS, seen_from, spread_directions
from pointmend.meshing.topology import components, first_equal, half_edges, pair_up

REAL_SOURCES = {"abo"}  # modelled after things that are on sale
MOST_SHEET = 0.2  # of the visible surface
NEGLIGIBLE = 0.02
LOW = 0.25  # of the height: an underside lies below this
LEVEL = 0.15  # and its rim's heights differ by no more than this share of its width


def sheet_share(mesh: Mesh) -> float:
    """The share of the visible surface of a mesh in its unit sphere that is seen from both of its sides."""
    samples = sample_surface(mesh, 500, np.random.default_rng(0))
    points, normals = samples.positions, samples.attributes["normal"]
    front, back = np.zeros((2, len(points)), bool)
    for sensor in DISTANCE * spread_directions(VIEWS):
        seen, facing = seen_from(mesh, points, sensor), np.einsum("ni,ni->n", sensor - points, normals) > 0
        front, back = front | (seen & facing), back | (seen & ~facing)
    return float((front & back).sum() / max((front | back).sum(), 1))


def capped(mesh: Mesh, everywhere: bool) -> Mesh:
    """The mesh with a fan of triangles across each rim that is low and level, or across every rim."""
    points, faces = mesh.positions, first_equal(mesh.positions)[mesh.faces]
    start, end = (vertices[pair_up(faces)[1] == 1] for vertices in half_edges(faces))
    rims, highest = components(len(points), start, end)[start], points[:, 1].min() + LOW * np.ptp(points[:, 1])
    centres, fans = [points], [faces]
    for label in np.unique(rims):
        rim = points[start[rims == label]]
        if everywhere or (rim[:, 1].mean() < highest and np.ptp(rim[:, 1]) < LEVEL * np.ptp(rim, axis=0).max()):
            hub = np.full(len(rim), len(points) + len(centres) - 1)
            fans.append(np.column_stack([end[rims == label], start[rims == label], hub]))
            centres.append(rim.mean(axis=0, keepdims=True))
    return Mesh(np.vstack(centres), faces=np.vstack(fans))


def main(shapes: Path, out: Path) -> None:
    counts: Counter[str] = Counter()
    with (shapes / "index.csv").open(encoding="utf-8") as index:
        rows = [row for row in csv.DictReader(index) if not row["file"].startswith("test/")]
    for row in rows:
        (split, category, name), scanned = row["file"].split("/"), row["scanned"] == "1"
        source = read(shapes / row["file"])
        mesh, verdict = Mesh(source.positions, faces=source.faces), "kept"
        if (share := sheet_share(mesh)) > NEGLIGIBLE:
            closed = capped(mesh, scanned)
            if (after := sheet_share(closed)) < share - NEGLIGIBLE:
                mesh, share, verdict = closed, after, "closed"
        category = "real" if scanned or row["source"] in REAL_SOURCES else category
        if share <= MOST_SHEET:
            write(mesh, out / split / category / name)
        counts[f"{split}{' real' * (category == 'real')}: {verdict if share <= MOST_SHEET else 'left out'}"] += 1
    print(*(f"{name} {count}" for name, count in sorted(counts.items())), sep="\n")


if __name__ == "__main__":
    typer.run(main)
