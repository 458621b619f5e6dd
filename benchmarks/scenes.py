"""Scenes: `python -m benchmarks.scenes FOLDER [--model MODEL]`, where each of the folder's folders is a frame.

A depth frame has depth.png, masks.png, frame.json and truth.npz. A sweep has sweep.bin and boxes.json, with z up.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from manifold3d import Manifold
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

import pointmend
from pointmend.geometry.hints import Box
from pointmend.geometry.surface import sample_surface
from pointmend.meshing.box import oriented_box
from pointmend.meshing.solid import is_closed
from pointmend.scene.boxes import from_boxes, placed

DENSE = 100  # points in a box


def distance(objects: list[pointmend.PointCloud], truth: np.ndarray) -> float:
    """The mean of both nearest distances between the joined meshes and the truth, in millimetres."""
    rng = np.random.default_rng(0)
    points = np.concatenate([sample_surface(own, 8192, rng).positions for own in objects if own.faces is not None])
    return 500 * (KDTree(truth).query(points)[0].mean() + KDTree(points).query(truth)[0].mean())


def depth_frame(folder: Path, model: pointmend.Restorer) -> list[tuple[float, float, float]]:
    """How much masks that are two pixels too wide cost, how long a frame takes, and what is found without masks.

    Returns each known volume, with the low and the high end of its `volume_range`.
    """
    camera = json.loads((folder / "frame.json").read_text())
    frame = pointmend.read_depth(folder / "depth.png", camera["intrinsics"], camera["depth_scale"])
    masks = np.asarray(Image.open(folder / "masks.png"))
    truth = np.concatenate(list(np.load(folder / "truth.npz").values()))
    grown = np.where(masks > 0, masks, ndimage.grey_dilation(masks, size=5))
    wide = distance(pointmend.restore_scene(frame, grown, model=model), truth)
    wall, cpu = time.perf_counter(), time.process_time()
    objects = pointmend.restore_scene(frame, masks, model=model)
    wall, cpu, exact = time.perf_counter() - wall, time.process_time() - cpu, distance(objects, truth)
    print(
        f"{folder.name}: {exact:.2f} mm, with grown masks {wide:.2f} mm ({wide / exact - 1:+.1%});"
        f" {len(objects)} objects in {wall:.1f} s ({cpu:.1f} s of CPU);"
        f" {sum(own.faces is not None for own in pointmend.restore_scene(frame, model=model))} found without masks"
    )
    ranges = {own.metadata["id"]: own.metadata["report"].get("volume_range") for own in objects}
    return [
        (true["volume"], *ranges[true["id"]]) for true in camera["objects"] if true["volume"] and ranges[true["id"]]
    ]


def iou(box: dict[str, list], label: Box) -> float:
    ours, theirs = (
        Manifold.cube((2, 2, 2), center=True).transform(np.column_stack([half_edges.T, centre]))
        for centre, half_edges in (
            (box["centre"], np.multiply(box["axes"], np.array(box["size"])[:, None] / 2)),
            (label.centre, label.half_edges),
        )
    )
    shared = (ours ^ theirs).volume()
    return shared / (ours.volume() + theirs.volume() - shared)


def sweep(folder: Path, model: pointmend.Restorer) -> None:
    """The IoU of our boxes with the labels: with each label as a hint, and with only the points in it as a mask."""
    frame = pointmend.read(folder / "sweep.bin")
    segments = from_boxes(folder / "boxes.json", None, frame.positions, "z")[0]
    labels = {own.id: placed(own.box, "z") for own in segments}

    def ious(objects: list[pointmend.PointCloud]) -> list[float]:
        reports = [own.metadata["report"] for own in objects]
        return [0.0 if "error" in row else iou(row["box"], labels[row["id"]]) for row in reports]

    boxed = pointmend.restore_scene(frame, boxes=folder / "boxes.json", up="z", model=model)
    closed = sum(own.faces is not None and is_closed(own.positions, own.faces) for own in boxed)
    print(
        f"{folder.name}: {closed} of {len(boxed)} closed; IoU {np.mean(ious(boxed)):.2f}, least {min(ious(boxed)):.2f}"
    )
    dense = [own for own in segments if len(own.rows) > DENSE]
    raw = [iou(oriented_box(frame.positions[own.rows], (0, 0, 1)), labels[own.id]) for own in dense]
    # One at a time, since labels may overlap.
    masks = [{own.id: np.isin(np.arange(len(frame)), own.rows)} for own in dense]
    ours = ious([pointmend.restore_scene(frame, mask, up="z", model=model)[0] for mask in masks])
    print(f"  without the box, {len(dense)} with over {DENSE} points: IoU {np.mean(ours):.2f}, raw {np.mean(raw):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a frame's folder, or a folder of them")
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    model = pointmend.Restorer.load(arguments.model)
    volumes = [row for path in sorted(arguments.folder.rglob("frame.json")) for row in depth_frame(path.parent, model)]
    if volumes:
        true, low, high = np.transpose(volumes)
        held, width = np.sum((low <= true) & (true <= high)), np.median(high / low)
        print(f"volume_range holds {held} of {len(true)} true volumes; high over low is {width:.2f} at the median")
    for path in sorted(arguments.folder.rglob("boxes.json")):
        sweep(path.parent, model)


if __name__ == "__main__":
    main()
