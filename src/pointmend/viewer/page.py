"""Clouds side by side in one interactive page that needs no other file."""

import base64
import html
import json
from collections.abc import Sequence
from importlib import resources
from string import Template

import numpy as np

from pointmend.cloud import PointCloud
from pointmend.viewer import raster
from pointmend.viewer.colors import colorings
from pointmend.viewer.pose import view_axes
from pointmend.viewer.scene import MAX_POINTS, build_scene

NOTEBOOK_POINTS = 20_000


def page_html(
    panels: Sequence[tuple[str, PointCloud]],
    *,
    color: str = "auto",
    reference: PointCloud | None = None,
    up: str | None = None,
    max_points: int = MAX_POINTS,
) -> str:
    """The whole page. It opens in the colouring `color` and offers every other one that the clouds allow."""
    scene = build_scene(panels, up, max_points)
    found, mode = colorings(scene, color, reference)
    axes = view_axes(scene.azimuth, scene.elevation)
    middle, extent = scene.bounds(axes)
    data = {
        "columns": scene.columns,
        "camera": {"azimuth": scene.azimuth, "elevation": scene.elevation, "target": (middle @ axes).tolist()},
        "extent": extent.tolist(),
        "shading": {
            "background": raster.BACKGROUND,
            "light": raster.LIGHT.tolist(),
            "ambient": raster.POINT_LIGHTING[0],
            "diffuse": raster.POINT_LIGHTING[1],
            "eyeDome": raster.EYE_DOME,
            "depthSlack": raster.DEPTH_SLACK,
            "minRadius": raster.MIN_RADIUS,
        },
        "mode": mode,
        "colorings": {
            name: {
                "values": [_encode(values, "u1") for values in coloring.values],
                "palette": _encode(coloring.palette, "u1"),
                "legend": vars(coloring.legend),
            }
            for name, coloring in found.items()
        },
        "panels": [
            {
                "title": panel.title,
                "caption": panel.caption,
                "splats": _encode(np.column_stack([panel.positions, panel.radii]), "<f4"),
                "normals": _encode(np.rint(panel.normals * 127), "i1"),
            }
            for panel in scene.panels
        ],
    }
    # Users' text reaches the page only here. Without a "<" it cannot end its element, and scripts set it as text.
    payload = json.dumps(data).replace("<", "\\u003c")
    script = _asset("renderer.js") + _asset("page.js")
    return Template(_asset("page.html")).substitute(style=_asset("page.css"), data=payload, script=script)


def notebook_html(cloud: PointCloud) -> str:
    """A notebook's output for a cloud: its summary, and a small page in a frame of its own."""
    summary = f'<pre style="white-space:pre-wrap">{html.escape(repr(cloud))}</pre>'
    if not np.isfinite(cloud.positions).all(axis=1).any():
        return summary
    page = html.escape(page_html([("", cloud)], max_points=NOTEBOOK_POINTS))
    style = "width:100%;max-width:760px;height:440px;border:0"
    return f'{summary}<iframe title="Point cloud" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def _encode(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()


def _asset(name: str) -> str:
    return (resources.files("pointmend.viewer") / name).read_text(encoding="utf-8")
