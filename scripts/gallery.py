"""Draw the pictures of the README and the model card with the shipped model.

    python scripts/gallery.py ../shared/judge/cases.npz ../shared/shapes/index.csv docs/images

Nothing is picked by eye. Of each task's cases on public-domain shapes, ranked by CD-L2 after over before, the gallery
shows the one at the first quartile, the median one and the worst.
"""

import argparse
import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from pointmend import PointCloud, Restorer
from pointmend.metrics import Distances
from pointmend.synthesis.example import example_scan
from pointmend.viewer.picture import render

STEPS = 8192  # per unit, in the judge's int16 coordinates
TASKS = ("crop", "view", "deform", "mixed", "occlusion", "noise")
RANKS = {"good": 0.25, "typical": 0.5, "worst": 1.0}
PANEL = (400, 260)
LEGEND = 33  # pixels at the foot of a row


def save(rows: Sequence[Image.Image], path: Path) -> None:
    """The rows one below the other, with the last one's legend."""
    height = rows[0].height - LEGEND
    sheet = Image.new("RGB", (rows[0].width, len(rows) * height + LEGEND))
    for number, row in enumerate(rows):
        sheet.paste(row, (0, number * height))
    sheet.quantize(128, dither=Image.Dither.NONE).save(path, optimize=True)


def before_and_after(restorer: Restorer) -> Image.Image:
    scan = example_scan()
    return render(
        [("The scan", scan), ("Restored", restorer(scan))], up="y", size=(640, 340), azimuth=150, elevation=20
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("cases", "index", "out"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    restorer = Restorer.load()
    save([before_and_after(restorer)], args.out / "before-after.png")

    with args.index.open(encoding="utf-8") as file:
        free = {Path(row["file"]).stem for row in csv.DictReader(file) if row["licence"] == "CC0-1.0"}
    cases = {key: value / STEPS for key, value in np.load(args.cases).items()}
    sheets: dict[str, list[Image.Image]] = {name: [] for name in RANKS}
    for task in TASKS:
        results = []
        for shape in sorted(shape for shape in free if f"{task}/{shape}" in cases):
            scan, truth = PointCloud(cases[f"{task}/{shape}"]), PointCloud(cases[f"truth/{shape}"])
            whole = restorer(scan)
            before, after = (Distances.between(c.positions, truth.positions).chamfer_l2() for c in (scan, whole))
            results.append((after / before, shape, scan, whole, truth))
        results.sort(key=lambda result: result[0])
        for name, rank in RANKS.items():
            ratio, shape, scan, whole, truth = results[round(rank * (len(results) - 1))]
            panels = [(task, scan), (f"restored, ratio {ratio:.2f}", whole), (shape, truth)]
            sheets[name].append(render(panels, color="origin", up="y", size=PANEL))
    for name, rows in sheets.items():
        save(rows, args.out / f"{name}.png")


if __name__ == "__main__":
    main()
