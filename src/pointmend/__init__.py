"""Restore incomplete, noisy or distorted scans of single objects.

The names listed here are the public interface. They load on first use, so that importing the package is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pointmend import ops
    from pointmend.cloud import Origin, PointCloud
    from pointmend.errors import PointmendError
    from pointmend.geometry.hints import View
    from pointmend.io import read, write
    from pointmend.learn.networks import Prediction, create_model, register_network
    from pointmend.learn.weights import load_model
    from pointmend.restoration import Restorer, restore
    from pointmend.scene.capture import Capture, read_capture
    from pointmend.scene.depth import read_depth
    from pointmend.scene.objects import restore_scene
    from pointmend.scene.simulation import export_scene

__version__ = "0.2.0"
__all__ = [
    "Capture",
    "Origin",
    "PointCloud",
    "PointmendError",
    "Prediction",
    "Restorer",
    "View",
    "create_model",
    "export_scene",
    "load_model",
    "ops",
    "read",
    "read_capture",
    "read_depth",
    "register_network",
    "restore",
    "restore_scene",
    "write",
]

_HOMES = {
    "Capture": "scene.capture",
    "Origin": "cloud",
    "PointCloud": "cloud",
    "PointmendError": "errors",
    "Prediction": "learn.networks",
    "Restorer": "restoration",
    "View": "geometry.hints",
    "create_model": "learn.networks",
    "export_scene": "scene.simulation",
    "load_model": "learn.weights",
    "read": "io",
    "read_capture": "scene.capture",
    "read_depth": "scene.depth",
    "register_network": "learn.networks",
    "restore": "restoration",
    "restore_scene": "scene.objects",
    "write": "io",
}


def __getattr__(name: str) -> Any:
    if name == "ops":
        return importlib.import_module("pointmend.ops")
    if name in _HOMES:
        return getattr(importlib.import_module(f"pointmend.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pointmend' has no attribute '{name}'")


def __dir__() -> list[str]:
    """Without the names that need a missing torch, at which `help` would stop."""
    from importlib.util import find_spec

    return [name for name in (*__all__, "__version__") if find_spec("torch") or "learn" not in _HOMES.get(name, "")]
