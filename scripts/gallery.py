"""Draw the pictures of the README and the model's page, from real scans and with the shipped model.

    python scripts/gallery.py milk_color.pcd scans.npz credits.json docs/images

`scans.npz` holds NAME/scan, NAME/truth and NAME/sensor, in each truth's unit sphere. `credits.json` lists each scan's
`name` and `licence`. Nothing is picked by eye: the scans that may be shown are ranked by their result's Chamfer
distance to the truth, and the gallery takes them at fixed ranks.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from pointmend import PointCloud, Restorer, read
from pointmend.geometry.surface import sample_surface, unit
from pointmend.metrics import Distances
from pointmend.viewer.picture import render

STEPS = 4096  # per unit, in the scans' int16 coordinates
SHOWN = ("MIT", "CC-BY-4.0")
RANKS = {"good": (0.05, 0.15, 0.25), "typical": (0.4, 0.5, 0.6), "worst": (0.9, 0.95, 1.0)}
PANEL = (300, 240)
LEGEND = 33  # pixels at the foot of a row

Case = tuple[float, str, PointCloud, PointCloud, PointCloud]  # the error, name, scan, solid and truth


def save(rows: Sequence[Image.Image], path: Path) -> None:
    """The rows one below the other, without their legends."""
    height = rows[0].height - LEGEND
    sheet = Image.new("RGB", (rows[0].width, len(rows) * height))
    for number, row in enumerate(rows):
        sheet.paste(row, (0, number * height))
    sheet.quantize(128, dither=Image.Dither.NONE).save(path, optimize=True)


def turned(cloud: PointCloud) -> PointCloud:
    """Half a turn about y, around the cloud's middle."""
    middle = (cloud.positions.min(axis=0) + cloud.positions.max(axis=0)) / 2
    return PointCloud(middle + (cloud.positions - middle) * [-1, 1, -1], cloud.attributes, faces=cloud.faces)


def before_and_after(restorer: Restorer, path: Path) -> Image.Image:
    """A scan in its camera's coordinates, where y points down."""
    scan = read(path)
    solid = restorer(scan, mesh=True, sensor=(0, 0, 0))
    report = solid.metadata["report"]
    litres, longest = 1000 * report["volume"], np.array(report["box"]["axes"][0])
    upright = Rotation.align_vectors([0, 1, 0], longest * -np.sign(longest[1]))[0]
    scan.positions, solid.positions = upright.apply(scan.positions), upright.apply(solid.positions)
    panels = [("A Kinect's scan", scan), (f"Restored: {litres:.1f} litres", solid), ("From behind", turned(solid))]
    return render(panels, color="origin", up="y", size=(400, 380), azimuth=65, elevation=15)


def restored(restorer: Restorer, name: str, scan: np.ndarray, truth: np.ndarray, sensor: np.ndarray) -> Case:
    """The case, turned so that the sensor looks along -z."""
    z = unit(sensor)
    x = unit(np.cross(np.eye(3)[np.abs(z).argmin()], z))
    axes = np.stack([x, np.cross(z, x), z])
    scan, truth = scan @ axes.T, truth @ axes.T
    solid = restorer(scan, mesh=True, sensor=axes @ sensor)
    error = Distances.between(sample_surface(solid, 8192, np.random.default_rng(0)).positions, truth).chamfer_l1()
    return error, name, PointCloud(scan), solid, PointCloud(truth)


def row(case: Case) -> Image.Image:
    _, name, scan, solid, truth = case
    panels = [(name, scan), ("Restored", solid), ("From behind", turned(solid)), ("The truth", truth)]
    return render(panels, color="origin", up="y", size=PANEL, azimuth=50, elevation=20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("carton", "scans", "credits", "out"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    restorer, stored = Restorer.load(), np.load(args.scans)
    save([before_and_after(restorer, args.carton)], args.out / "before-after.png")

    names = [own["name"] for own in json.loads(args.credits.read_text(encoding="utf-8")) if own["licence"] in SHOWN]
    cases = [
        restored(restorer, name, stored[f"{name}/scan"] / STEPS, stored[f"{name}/truth"] / STEPS, stored[key])
        for name in names
        if (key := f"{name}/sensor") in stored
    ]
    cases.sort(key=lambda case: case[0])
    for title, ranks in RANKS.items():
        save([row(cases[round(rank * (len(cases) - 1))]) for rank in ranks], args.out / f"{title}.png")


if __name__ == "__main__":
    main()
