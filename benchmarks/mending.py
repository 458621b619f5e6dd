"""Mending through `pointmend.restore`: validity, accuracy against flat caps and Poisson surfaces, and speed.

    python -m benchmarks.mending [scanned] [shapes] [speed] [--open3d PYTHON]

It needs the meshes in `mending_cases.SHARED`. Open3D is only compared with, and may live in another environment.
"""

import argparse
import resource
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import manifold3d
import numpy as np

import pointmend
from benchmarks.mending_cases import Case, as_manifold, as_mesh, closed_meshes, size_of, with_holes, without_base
from benchmarks.timing import Row, print_table
from pointmend import PointCloud
from pointmend.geometry.mesh_distance import distances_to_surface
from pointmend.geometry.surface import sample_surface
from pointmend.meshing.holes import openings
from pointmend.meshing.solid import is_closed
from pointmend.meshing.topology import first_equal

DRAWS = 3  # of each kind of damage, on each scanned mesh
SAMPLES = 4000


def cases(pattern: str, up: list[float], draws: int) -> dict[str, list[Case]]:
    rng, found = np.random.default_rng(1), defaultdict(list)
    for name, mesh in closed_meshes(pattern):
        for _ in range(draws):
            found["holes"].append(with_holes(name, mesh, rng))
            found["base"].append(without_base(name, mesh, np.array(up), rng))
    return found


def distance(surface: PointCloud, to: PointCloud, size: float) -> float:
    """The mean from one surface to another, in percent of the size."""
    samples = sample_surface(surface, SAMPLES, np.random.default_rng(0)).positions
    return 100 * float(distances_to_surface(samples, to.positions, to.faces).mean()) / size


def is_solid(mesh: PointCloud, folder: Path) -> bool:
    """By its edges and by manifold3d, as it is and after a round trip through STL."""
    pointmend.write(mesh, folder / "solid.stl")
    return all(
        is_closed(each.positions, each.faces) and as_manifold(each).status() == manifold3d.Error.NoError
        for each in (mesh, pointmend.read(folder / "solid.stl"))
    )


def kept_share(given: PointCloud, result: PointCloud) -> float:
    """The share of the triangles whose corners are all in the result, bit for bit."""
    corners = np.concatenate([result.positions[result.faces], given.positions[given.faces]]).reshape(-1, 9)
    return float(np.mean(first_equal(corners)[len(result.faces) :] < len(result.faces)))


def flat_caps(mesh: PointCloud) -> PointCloud:
    """With a fan from the middle of each rim."""
    holes = openings(mesh.positions, mesh.faces)[0]
    fans = [
        np.stack([hole.rim, np.roll(hole.rim, -1), np.full(len(hole.rim), len(mesh) + number)], axis=1)
        for number, hole in enumerate(holes)
    ]
    return PointCloud(
        np.vstack([mesh.positions, *(hole.centre for hole in holes)]), faces=np.vstack([mesh.faces, *fans])
    )


def poisson_distance(group: list[Case], python: str) -> float:
    with TemporaryDirectory() as folder:
        for number, case in enumerate(group):
            pointmend.write(case.damaged, Path(folder, f"{number}.damaged.ply"))
        subprocess.run([python, Path(__file__).with_name("mending_poisson.py"), folder], check=True)
        surfaces = [pointmend.read(Path(folder, f"{number}.poisson.ply")) for number in range(len(group))]
    return float(np.mean([distance(c.removed, s, size_of(c.whole)) for c, s in zip(group, surfaces, strict=True)]))


def quality(title: str, groups: dict[str, list[Case]], open3d: str | None) -> list[Row]:
    rows = []
    for kind, group in groups.items():
        caps = np.mean([distance(case.removed, flat_caps(case.damaged), size_of(case.whole)) for case in group])
        rows.append(Row(f"{title}, {kind}: flat caps", caps, "%"))
        if open3d:
            rows.append(Row(f"{title}, {kind}: Poisson", poisson_distance(group, open3d), "%"))
        for grounded in (False, True)[: 1 + (kind == "base")]:
            name, scores = f"{title}, {kind}{' with ground' * grounded}", []
            for case in group:
                result = pointmend.restore(case.damaged, mesh=True, ground=case.ground if grounded else None)
                with TemporaryDirectory() as folder:
                    solid = is_solid(result, Path(folder))
                error = distance(case.removed, result, size_of(case.whole))
                scores.append((solid, kept_share(case.damaged, result), error))
            solid, kept, errors = np.transpose(scores)
            rows += [
                Row(f"{name}: solids", 100 * solid.mean(), "%", note=f"of {len(group)}"),
                Row(f"{name}: stitched", 100 * np.mean(kept > 0), "%"),
                Row(f"{name}: fewest triangles kept", 100 * kept[kept > 0].min(), "%"),
                Row(f"{name}: distance", errors.mean(), "%"),
            ]
    return rows


def timed(kind: str, count: int) -> tuple[float, float, float]:
    """CPU seconds, peak gigabytes and distance for that many points or faces. To be run in a new process."""
    (name, whole), rng = next(closed_meshes("scanned/*.ply")), np.random.default_rng(0)
    if kind == "points":
        small, given = (PointCloud(sample_surface(whole, each, rng).positions) for each in (50_000, count))
    else:
        fine = as_mesh(as_manifold(whole).refine(round(np.sqrt(count / len(whole.faces)))))
        small, given = (with_holes(name, each, np.random.default_rng(0)).damaged for each in (whole, fine))
    pointmend.restore(small, mesh=True)  # loads the model and the kernels
    start = time.process_time()
    result = pointmend.restore(given, mesh=True)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    error = (distance(whole, result, size_of(whole)) + distance(result, whole, size_of(whole))) / 2
    return seconds, peak / (1e9 if sys.platform == "darwin" else 1e6), error


def speed() -> list[Row]:
    rows = []
    for job in [("points", 10**5), ("points", 10**6), ("points", 5 * 10**6), ("faces", 10**5), ("faces", 10**6)]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            values = pool.submit(timed, *job).result()
        measures = zip(("time", "memory", "distance"), values, ("s", "GB", "%"), strict=True)
        rows += [Row(f"about {job[1]:,} {job[0]}: {name}", *rest) for name, *rest in measures]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["scanned", "shapes", "speed"])
    parser.add_argument("--open3d", metavar="PYTHON", help="an interpreter that has Open3D")
    args = parser.parse_args()
    parts = {
        "scanned": lambda: quality("scanned", cases("scanned/*.ply", [0, 0, 1], DRAWS), args.open3d),
        "shapes": lambda: quality("shapes", cases("shapes/val/*/*.ply", [0, 1, 0], 1), None),
        "speed": speed,
    }
    if unknown := set(args.parts) - set(parts):
        parser.error(f"unknown part {min(unknown)}; choose from {', '.join(parts)}")
    for part in args.parts:
        print_table(parts[part]())


if __name__ == "__main__":
    main()
