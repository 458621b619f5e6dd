"""A plain folder of training data: which files make up each object, and which objects are for validation."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from pointmend import io
from pointmend.cloud import PointCloud
from pointmend.data.shape import Shape, prepare_shape
from pointmend.errors import PointmendError

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
HELD_OUT = 0.1


class Item(Protocol):
    """One object, before it is prepared."""

    @property
    def name(self) -> str:
        """Its path inside the data folder."""

    @property
    def category(self) -> str: ...

    def digest(self) -> str:
        """A hash of everything that `prepare` depends on."""

    def prepare(self, rng: np.random.Generator) -> dict[str, np.ndarray]: ...


def file_digest(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        try:
            with path.open("rb") as file:
                digest.update(path.suffix.lower().encode() + hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise PointmendError(f"{path}: cannot be read: {error.strerror or error}") from None
    return digest.hexdigest()


def shape_arrays(source: PointCloud, origin: object, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The arrays of a prepared `Shape`. An error names `origin`."""
    try:
        shape: Shape = prepare_shape(source, "", rng)
    except PointmendError as error:
        raise PointmendError(f"{origin}: {error}") from None
    return {name: values for name, values in vars(shape).items() if isinstance(values, np.ndarray)}


@dataclass(frozen=True)
class ShapeFile:
    """A mesh or a complete cloud."""

    name: str
    category: str
    path: Path

    def digest(self) -> str:
        return file_digest(self.path)

    def prepare(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return shape_arrays(io.read(self.path), self.path, rng)


def split_of(name: str) -> str | None:
    """The split named by the outermost folder of a path that names one."""
    return next((SPLITS[part] for part in name.lower().split("/")[:-1] if part in SPLITS), None)


def list_folder(root: Path, ignored: Path) -> tuple[list[Item], list[str]]:
    """The objects for training and validation, and a line for each file that belongs to none.

    Nothing in a test folder or under `ignored` is listed, and where there is a training folder, nothing beside it is.
    """
    paths = io.find_clouds(root, recursive=False)
    for folder in sorted(root.iterdir()):  # one by one, so that a split or a category may be a link
        if folder.is_dir() and not folder.name.startswith(".") and SPLITS.get(folder.name.lower()) != "test":
            paths += io.find_clouds(folder)
    names = [path.relative_to(root).as_posix() for path in paths if ignored.absolute() not in path.absolute().parents]
    wanted = ("train", "val") if any(split_of(name) == "train" for name in names) else (None, "val")
    names = sorted(name for name in names if split_of(name) in wanted)
    if not names:
        raise PointmendError(
            f"{root}: no meshes or clouds outside test folders; looked for {' '.join(io.READ_SUFFIXES)}"
        )
    return [ShapeFile(name, (root / name).absolute().parent.name.lower(), root / name) for name in names], []


def split(names: Sequence[str]) -> tuple[list[int], list[int]]:
    """Indices for training and for validation. Without a validation folder, a tenth is held out, chosen by name."""
    held_out = {index for index, name in enumerate(names) if split_of(name) == "val"}
    if not held_out:
        order = sorted(range(len(names)), key=lambda i: hashlib.sha256(names[i].encode(errors="replace")).digest())
        held_out = set(order[: max(1, round(HELD_OUT * len(names)))])
        if len(names) == 1:
            return [0], [0]
    return [index for index in range(len(names)) if index not in held_out], sorted(held_out)
