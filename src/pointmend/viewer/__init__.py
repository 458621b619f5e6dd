"""Pictures and interactive pages of clouds, side by side."""

import os
from collections.abc import Sequence
from pathlib import Path

from pointmend.atomic import atomic_path
from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.viewer.colors import check_mode
from pointmend.viewer.page import notebook_html, page_html
from pointmend.viewer.picture import render
from pointmend.viewer.pose import upright
from pointmend.viewer.scene import check_panel_count

__all__ = ["check_viewable", "notebook_html", "save"]


def check_viewable(
    path: str | os.PathLike[str],
    *,
    panels: int = 1,
    color: str = "auto",
    has_reference: bool = False,
    up: str | None = None,
) -> None:
    """Refuse a path or options that `save` would refuse, before any work is spent on the clouds."""
    if Path(path).suffix.lower() not in (".png", ".html", ".htm"):
        raise PointmendError(f"{path}: a view is written as .png or .html")
    check_panel_count(panels)
    check_mode(color, has_reference)
    if up is not None:
        upright(up)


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
    check_viewable(path, panels=len(panels), color=color, has_reference=reference is not None, up=up)
    with atomic_path(path) as draft:
        if draft.suffix.lower() == ".png":
            render(panels, color=color, reference=reference, up=up).save(draft)
        else:
            draft.write_text(page_html(panels, color=color, reference=reference, up=up), encoding="utf-8")
