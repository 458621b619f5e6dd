"""The one exception that stands for a mistake a user can fix."""

import importlib
from types import ModuleType


class PointmendError(ValueError):
    """Bad input or a bad request. The message is one line that names the file, if any, and the cause."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise PointmendError(
            f"{purpose} needs the '{extra}' extra: pip install '.[{extra}]' in a clone, or pip install {module}"
        ) from None
