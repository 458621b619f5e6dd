"""The one object that owns a restoration from the user's coordinates and back."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.geometry.hints import View
from pointmend.model.interface import Model
from pointmend.model.loading import DEFAULT_MODEL, GUIDED_MODEL, load, shipped
from pointmend.restoration.options import Options
from pointmend.restoration.results import restored


class Restorer:
    """A loaded model. Call it on a cloud to restore that cloud."""

    def __init__(self, model: Model, *, named: bool = True) -> None:
        self._model, self._named = model, named

    @classmethod
    def load(cls, name_or_path: str | os.PathLike[str] | None = None, *, device: Any = "cpu") -> "Restorer":
        """Load a shipped model by name, a weights file, or a training run's folder.

        Without a name it is the default model, and calls with a `guide` go to the shipped guided one.
        """
        return cls(
            load(DEFAULT_MODEL if name_or_path is None else name_or_path, device), named=name_or_path is not None
        )

    def __call__(
        self,
        cloud: PointCloud | np.ndarray,
        *,
        points: int | None = None,
        keep_measured: bool = False,
        min_confidence: float = 0.0,
        box: Sequence[float] | None = None,
        up: str = "y",
        guide: PointCloud | np.ndarray | None = None,
        mesh: bool = False,
        faces: int | None = None,
        sensor: Sequence[float] | None = None,
        ground: Sequence[float] | str | None = None,
        straighten: bool = False,
        sheet: bool = False,
        occluded: bool = False,
        units: str | None = None,
        to_units: str | None = None,
        views: Sequence[View] = (),
        in_scene: bool = False,
    ) -> PointCloud:
        """Restore a scan of one object, in its own coordinates.

        Args:
            cloud: A cloud, a mesh or an (N, 3) array.
            points: The exact size of the result. By default new surface matches the scan's density.
            keep_measured: Return every finite input point unchanged, first and in order, and only add.
            min_confidence: Leave out new surface below this confidence, in 0 to 1.
            box: The complete object's sizes along x, y and z; or its centre and those sizes; or these six and a turn
                about the up axis in degrees.
            up: The scan's up axis, for a turned box and for models that need an upright object.
            guide: Points or triangles where the surface should be, such as the tops of embossments. The scan is formed
                to them, and a mesh then stays as open as it was.
            mesh: Return a closed mesh that faces outwards. A mesh that is given keeps its triangles.
            faces: Simplify that mesh to about this many faces.
            sensor: Where the one sensor was: nothing is added between it and the scan. By default, what the cloud's
                file said.
            ground: The plane (a, b, c, d) that the object stands on, where ax + by + cz + d >= 0; or "auto" for the
                plane of the scan's open underside.
            straighten: The scan is distorted: undo its ripples and dents first. A mesh keeps its triangles.
            sheet: An open surface is a thin wall, and not the skin of a solid.
            occluded: Something else stands in front of the object, and is dropped.
            units: What the scan's numbers mean: "m", "cm", "mm", "um", "in" or "ft". By default, what its file said.
            to_units: Convert the result and its report to this unit. The hints stay in the scan's.
            views: In place of one `sensor`: where each was, with the scan's points that it saw and any others.
            in_scene: The scan was cut from a depth camera's frame or a sweep, and its box is a detector's. Hints that
                fit it badly are not refused, and detail at the scale of the sensor's noise is not kept.

        Returns:
            The measured points that stay and then the new ones, or a mesh, with the attributes `origin` and
            `confidence`. Its `metadata["report"]` tells what was done.
        """
        size = {"points": points, "mesh": mesh, "faces": faces, "min_confidence": min_confidence}
        hints = {"box": box, "up": up, "guide": guide, "sensor": sensor, "ground": ground, "straighten": straighten}
        kind = {"keep_measured": keep_measured, "sheet": sheet, "occluded": occluded, "in_scene": in_scene}
        options = Options.checked(**size, **hints, **kind, views=views, units=units, to_units=to_units)
        return restored(self._model if guide is None or self._named else shipped(GUIDED_MODEL), cloud, options)

    @property
    def guided(self) -> bool:
        """Whether the model needs a `guide`. No other that was named takes one."""
        return self._model.capabilities.guided


def restore(
    cloud: PointCloud | np.ndarray, *, model: str | os.PathLike[str] | None = None, **options: Any
) -> PointCloud:
    """Restore a scan of one object, in its own coordinates. The options are those of calling a `Restorer`."""
    return restorer_for(model)(cloud, **options)


def restorer_for(model: str | os.PathLike[str] | Restorer | None) -> Restorer:
    return model if isinstance(model, Restorer) else Restorer.load(model)
