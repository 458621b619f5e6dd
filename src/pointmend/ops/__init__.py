"""Geometry operators on batches of clouds: sampling, neighbour search and Chamfer distances.

The names load on first use, so that `pointmend.ops.arrays`, their NumPy form, can be imported without torch.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

from pointmend.errors import import_extra

if TYPE_CHECKING:
    from pointmend.ops.distances import chamfer_l1, chamfer_l2
    from pointmend.ops.distances import gather as gather
    from pointmend.ops.distances import nearest_distances as nearest_distances
    from pointmend.ops.indices import farthest_points, nearest_neighbors

__all__ = ["chamfer_l1", "chamfer_l2", "farthest_points", "nearest_neighbors"]

_HOMES = {
    "chamfer_l1": "distances",
    "chamfer_l2": "distances",
    "farthest_points": "indices",
    "gather": "distances",
    "nearest_distances": "distances",
    "nearest_neighbors": "indices",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'pointmend.ops' has no attribute '{name}'")
        import_extra("torch", "train", "pointmend.ops")
        globals()[name] = getattr(importlib.import_module(f"pointmend.ops.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__ if importlib.util.find_spec("torch") else []
