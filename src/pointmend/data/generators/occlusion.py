"""An occlusion set in the layout of ShapeNetCar-Occ, from any car and occluder meshes."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from pointmend.atomic import atomic_path
from pointmend.cloud import PointCloud
from pointmend.data.benchmarks.base import Item, keyed_rng
from pointmend.data.benchmarks.meshes import find_shapes
from pointmend.data.benchmarks.occlusion import LISTS, VIEWS_PER_LEVEL, Occlusion, model_folder
from pointmend.data.benchmarks.taxonomy import CAR
from pointmend.data.generators.destination import claim
from pointmend.data.generators.street import LEVELS, in_unit_box, occluded_view
from pointmend.degrade.pipeline import standing_figure
from pointmend.distributed import World
from pointmend.errors import PointmendError
from pointmend.geometry.surface import face_normals
from pointmend.geometry.visibility import visible_surface
from pointmend.io import read
from pointmend.ops.arrays import farthest_points

DESCRIPTION = "generated from own meshes after ShapeNetCar-Occ; scores are not comparable with the paper's"
TEST_SHARE = 0.2
OVERSAMPLING = 4


def generate_occlusion(
    root: Path,
    cars: Path,
    occluders: Path | None,
    views: int,
    seed: int,
    world: World,
    progress: Callable[[Sequence[str]], Iterable[str]] = iter,
) -> tuple[int, list[str]]:
    """Write `views` views per level of each car, keeping cars that are there already.

    Returns:
        The number of cars in the set, and a line for each car that is left out.
    """
    if not 1 <= views <= VIEWS_PER_LEVEL:
        raise PointmendError(f"the layout holds 1 to {VIEWS_PER_LEVEL} views per level, not {views}")
    paths = _named(cars)
    blockers = [_mesh(path) for path in _named(occluders).values()] if occluders else [in_unit_box(standing_figure())]
    sources = hashlib.sha256(ascii([(name, path.stat().st_size) for name, path in paths.items()]).encode())
    for blocker in blockers:
        sources.update(blocker.positions.tobytes())
    manifest = {"generator": "occlusion", "description": DESCRIPTION, "views": views, "seed": seed}
    claim(root, manifest | {"sources": sources.hexdigest()[:16]}, world)

    problems = {}
    for name in progress(list(paths)[world.rank :: world.size]):
        folder = model_folder(root, Item(CAR, name))
        if not (folder / "gt.npy").exists():
            try:
                clouds = _clouds(paths[name], name, blockers, views, seed)
            except PointmendError as error:
                problems[name] = str(error)
                continue
            for stem, points in clouds.items():
                with atomic_path(folder / f"{stem}.npy") as draft:
                    np.save(draft, points)
    problems = {name: line for share in world.gather(problems) for name, line in share.items()}

    names = sorted(paths.keys() - problems.keys(), key=lambda name: keyed_rng(seed, "split", name).random())
    if names and world.is_main:
        tests = max(round(TEST_SHARE * len(names)), 1)
        for split, own in (("test", names[:tests]), ("train", names[tests:])):
            with atomic_path(root / LISTS / f"{split}.txt") as draft:
                draft.write_text("".join(f"{CAR}-{name}.npy\n" for name in sorted(own)), encoding="utf-8")
    return len(names), sorted(problems.values())


def _named(source: Path) -> dict[str, Path]:
    """The one file, or the files below a folder, by names that can stand in a list. ShapeNet's keep their ids."""
    named: dict[str, Path] = {}
    for path in [source] if source.is_file() else find_shapes(source):
        parts = path.relative_to(source.parent if path == source else source).with_suffix("").parts
        parts = parts[-3:-2] if len(parts) > 2 and parts[-2:] == ("models", "model_normalized") else parts
        name = re.sub(r"[^\w-]", "_", "_".join(parts))
        while name in named:
            name += "_"
        named[name] = path
    if not named:
        raise PointmendError(f"{source}: holds no meshes")
    return named


def _mesh(path: Path) -> PointCloud:
    mesh = read(path)
    if mesh.faces is None or not face_normals(mesh.positions, mesh.faces).any():
        raise PointmendError(f"{path}: has no faces, and rays can be cast on a mesh only")
    return in_unit_box(mesh)


def _clouds(path: Path, name: str, occluders: list[PointCloud], views: int, seed: int) -> dict[str, np.ndarray]:
    """A car's views and then its target, by the stems of their files."""
    car, clouds = _mesh(path), {}
    for index, (level, settings) in enumerate(LEVELS.items()):
        for view in range(index * VIEWS_PER_LEVEL, index * VIEWS_PER_LEVEL + views):
            points = occluded_view(car, occluders, settings, keyed_rng(seed, name, view))
            if points is None:
                raise PointmendError(f"{path}: no {level} view shows enough of it and of an occluder; is y up?")
            clouds[str(view)] = points.astype(np.float32)
    try:
        surface = visible_surface(car, OVERSAMPLING * Occlusion.target_points, keyed_rng(seed, name)).positions
    except PointmendError as error:
        raise PointmendError(f"{path}: {error}") from None
    return clouds | {"gt": surface[farthest_points(surface, Occlusion.target_points)]}
