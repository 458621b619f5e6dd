"""Clouds side by side in one picture, drawn without a display or a GPU."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.viewer import raster
from pointmend.viewer.colors import NO_VALUE, Coloring, colorings
from pointmend.viewer.pose import view_axes
from pointmend.viewer.scene import Panel, build_scene

INK = (32, 37, 46)
FAINT_INK = (104, 112, 124)
TEXT_SAMPLING = 3  # drawn at its final size, small text is spaced unevenly
MIN_SIDE, MAX_SIDE = 64, 4096


def render(
    panels: Sequence[tuple[str, PointCloud]],
    *,
    color: str = "auto",
    reference: PointCloud | None = None,
    up: str | None = None,
    size: int | tuple[int, int] = (720, 540),
    azimuth: float | None = None,
    elevation: float | None = None,
) -> Image.Image:
    """Draw titled clouds with one orthographic camera and one scale.

    Args:
        panels: Pairs of a title and a cloud.
        color: auto, rgb, origin, confidence, distance, height or plain.
        reference: The cloud or mesh to measure distance to.
        up: The axis that points up, such as `z` or `-y`; guessed if None.
        size: Pixels of one panel, as a side or as (width, height). Titles and the legend add to the height.
        azimuth: Degrees around the up axis; a three-quarter view if None.
        elevation: Degrees above the horizon.
    """
    width, height = (size, size) if isinstance(size, int) else size
    if not (min(width, height) >= MIN_SIDE and max(width, height) <= MAX_SIDE):
        raise PointmendError(f"a panel's sides must be {MIN_SIDE} to {MAX_SIDE} pixels, not {width} by {height}")
    scene = build_scene(panels, up, triangles=True)
    found, mode = colorings(scene, color, reference)
    coloring = found[mode]
    axes = view_axes(scene.azimuth if azimuth is None else azimuth, scene.elevation if elevation is None else elevation)
    middle, extent = scene.bounds(axes)
    scale = float(min(width / extent[0], height / extent[1]))

    em = max(11, round(min(width / 36, height / 24)))
    header = 3 * em + em // 2
    footer = 3 * em if coloring.legend.swatches or coloring.legend.ends else 0
    rows = -(-len(scene.panels) // scene.columns)
    image = Image.new("RGB", (scene.columns * width, rows * (header + height) + footer), raster.BACKGROUND)
    for index, panel in enumerate(scene.panels):
        left, top = index % scene.columns * width, index // scene.columns * (header + height)
        positions, normals = panel.positions @ axes.T - middle, panel.normals @ axes.T
        canvas = raster.Canvas((width, height), scale)
        if panel.cloud.faces is None:
            canvas.splats(positions, normals, panel.radii, coloring.colors(index))
        else:
            canvas.triangles(positions, panel.cloud.faces, coloring.colors(index), 1.0)
        image.paste(canvas.image(), (left, top + header))
        image.paste(_heading(panel, TEXT_SAMPLING * width, TEXT_SAMPLING * em).reduce(TEXT_SAMPLING), (left, top))
    if footer:
        legend = _legend(coloring, TEXT_SAMPLING * em).reduce(TEXT_SAMPLING)
        legend.thumbnail((image.width, footer))
        image.paste(legend, ((image.width - legend.width) // 2, image.height - footer))
    return image


def _heading(panel: Panel, width: int, em: int) -> Image.Image:
    """The title above the caption. A long line loses its middle, since file names differ at their ends."""
    strip = Image.new("RGB", (width, round(3.3 * em)), raster.BACKGROUND)
    pen = ImageDraw.Draw(strip)
    for words, baseline, size, ink in ((panel.title, 1.8, 1.1, INK), (panel.caption, 3, 0.8, FAINT_INK)):
        font = ImageFont.load_default(size * em)
        line = text = " ".join(words.split())
        keep = min(len(text) // 2, 100)
        while keep > 1 and pen.textlength(line, font) > width - em:
            keep -= 1
            line = f"{text[:keep]}...{text[-keep:]}"
        pen.text((width / 2, baseline * em), line, ink, font, anchor="ms")
    return strip


def _legend(coloring: Coloring, em: int) -> Image.Image:
    strip = Image.new("RGB", (60 * em, 2 * em), raster.BACKGROUND)
    pen, font = ImageDraw.Draw(strip), ImageFont.load_default(0.85 * em)
    left = em

    def write(text: str, gap: float) -> None:
        nonlocal left
        pen.text((left, 1.3 * em), text, INK, font, anchor="ls")
        left += round(pen.textlength(text, font) + gap * em)

    def paint(patch: Image.Image) -> None:
        nonlocal left
        strip.paste(patch, (left, em - patch.height // 2))
        left += patch.width + em // 2

    legend, thickness = coloring.legend, round(0.7 * em)
    if legend.ends:
        write(legend.title, 1)
        write(legend.ends[0], 0.5)
        paint(Image.fromarray(coloring.palette[None, :NO_VALUE]).resize((9 * em, thickness)))
        write(legend.ends[1], 1.5)
    for label, color in legend.swatches:
        paint(Image.new("RGB", (thickness, thickness), color))
        write(label, 1.5)
    return strip.crop((0, 0, min(left - em // 2, strip.width), strip.height))
