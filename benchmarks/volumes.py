"""How often `volume_range` holds the true volume, and how wide it is.

    python -m benchmarks.volumes MESHES [--model MODEL] [--fit]

MESHES is a folder of meshes with y up, of which the closed ones are used. `--fit` prints the `tuning.volume_spread`
that suits the model: give it validation shapes, and check the result on others.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import manifold3d
import numpy as np
from scipy.optimize import Bounds, minimize

import pointmend
from benchmarks.mending_cases import as_manifold
from pointmend import PointCloud, degrade
from pointmend.cloud import Mesh
from pointmend.geometry.frame import unit_sphere_frame
from pointmend.geometry.surface import sample_surface
from pointmend.geometry.visibility import visible_surface
from pointmend.learn.synthesis import corruptions
from pointmend.learn.synthesis.tabletop import Tabletop
from pointmend.meshing.solid import is_closed
from pointmend.model.card import Tuning
from pointmend.model.conventions import COVERAGE
from pointmend.restoration.certainty import Doubts

WHOLE_POINTS, VIEW_POINTS, VIEW_NOISE = 12_000, 3000, 0.005
LEAST_EXPONENT = 0.1  # every doubt widens both ends, though few shapes show it: a thin wall can also come back too thin


class Outcome(NamedTuple):
    kind: str
    true: float
    report: dict[str, Any]
    doubts: Doubts


def solids(folder: Path) -> Iterator[tuple[Mesh, float]]:
    """Each closed mesh in its unit sphere, with the volume of the union of its parts."""
    rng = np.random.default_rng(0)
    for path in sorted(folder.rglob("*.ply")):
        mesh = pointmend.read(path)
        if is_closed(mesh.positions, mesh.faces):
            frame = unit_sphere_frame(sample_surface(mesh, 2000, rng).positions)
            mesh = Mesh(frame.enter(mesh.positions), faces=mesh.faces)
            union = manifold3d.Manifold.batch_boolean(as_manifold(mesh).decompose(), manifold3d.OpType.Add)
            if union.volume() > 0:
                yield mesh, union.volume()


def scans(mesh: Mesh, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray, dict[str, Any]]]:
    """Each kind's name, points and hints."""
    floor = float(mesh.positions[:, 1].min())
    table, sensor = Tabletop.draw(mesh, floor, rng), corruptions.random_sensor(rng, low=rng.random() < 0.5)
    hinted = {"ground": (0, 1, 0, -floor), "sensor": table.sensor} if rng.random() < 0.6 else {}
    yield "a depth camera's view", table.scan(rng).positions, hinted
    view = degrade.add_noise(degrade.depth_scan(mesh, sensor, VIEW_POINTS, rng), VIEW_NOISE, rng, sensor)
    yield "a clean view", view.positions, {"sensor": sensor} if rng.random() < 0.5 else {}
    whole = PointCloud(visible_surface(mesh, WHOLE_POINTS, rng).positions)
    yield "a crop", degrade.subsample(corruptions.cropped(whole, rng), VIEW_POINTS, rng).positions, {}
    yield "a whole scan", whole.positions, {}


def outcomes(folder: Path, model: str) -> Iterator[Outcome]:
    restorer, rng = pointmend.Restorer.load(model), np.random.default_rng(1)
    for mesh, true in solids(folder):
        for kind, points, hints in scans(mesh, rng):
            try:
                with patch.object(Doubts, "spread", autospec=True, side_effect=Doubts.spread) as spy:
                    solid = restorer(points, mesh=True, **hints)
            except pointmend.PointmendError as error:  # a view that is all hidden, say
                print(f"left out {kind}: {error}")
                continue
            yield Outcome(kind, true, solid.metadata["report"], spy.call_args.args[0])


def fitted(found: list[Outcome]) -> Tuning:
    """The spread with the least pinball loss on the logarithm of the volume, at the range's two quantiles."""
    misses = np.log([own.true / own.report["volume"] for own in found])[:, None]
    levels = np.array([1 - COVERAGE, 1 + COVERAGE]) / 2

    def tuning(logs: np.ndarray) -> Tuning:
        return replace(Tuning(), volume_spread=tuple(np.exp(logs).round(4).tolist()))

    def loss(logs: np.ndarray) -> float:
        over = misses - np.log([own.doubts.spread(tuning(logs)) for own in found])
        return float(np.maximum(levels * over, (levels - 1) * over).mean())

    start = np.log(Tuning().volume_spread)
    return tuning(minimize(loss, start, method="Nelder-Mead", bounds=Bounds(np.log(LEAST_EXPONENT))).x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("meshes", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--fit", action="store_true")
    args = parser.parse_args()
    found = list(outcomes(args.meshes, args.model))
    ranges = np.array([own.report["volume_range"] for own in found])
    if args.fit:
        tuning = fitted(found)
        ranges = np.array([own.report["volume"] * own.doubts.spread(tuning) for own in found])
        print(f"volume_spread = {tuning.volume_spread}\n")
    print("| Scan | Cases | Holds the true volume | High over low, median |\n| --- | --- | --- | --- |")
    for kind in dict.fromkeys(own.kind for own in found):
        rows = [row for row, own in enumerate(found) if own.kind == kind]
        true, (low, high) = np.array([found[row].true for row in rows]), ranges[rows].T
        print(f"| {kind} | {len(rows)} | {np.mean((low <= true) & (true <= high)):.0%} | {np.median(high / low):.2f} |")


if __name__ == "__main__":
    main()
