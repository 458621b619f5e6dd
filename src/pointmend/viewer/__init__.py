"""Pictures and interactive pages of clouds, side by side."""

import os
from collections.abc import Sequence
from pathlib import Path

from pointmend.atomic import atomic_path
from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.viewer.picture import render

__all__ = ["check_viewable", "save"]


def check_viewable(path: str | os.PathLike[str]) -> None:
    """Refuse a path that `save` cannot write, before any work is done."""
    if Path(path).suffix.lower() not in (".png", ".html", ".htm"):
        raise PointmendError(f"{path}: a view is written as .png or .html")


def save(
    panels: Sequence[tuple[str, PointCloud]],
    path: str | os.PathLike[str],
    *,
    color: str = "auto",
    reference: PointCloud | None = None,
    up: str | None = None,
) -> None:
    """Write titled clouds side by side, as a picture or as one offline page, by the suffix of `path`.

    `color`, `reference` and `up` are those of `picture.render`.
    """
    check_viewable(path)
    image = render(panels, color=color, reference=reference, up=up)
    with atomic_path(path) as draft:
        image.save(draft)
