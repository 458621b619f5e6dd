"""The page in headless Chromium, worked with the mouse and judged by its pixels."""

import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image

from pointmend.cloud import PointCloud
from pointmend.io import write
from pointmend.viewer import raster, save
from pointmend.viewer.picture import render

FLAGS = [
    "--disable-gpu",
    "--enable-unsafe-swiftshader",  # WebGL in software
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
READ_PANELS = """async () => {
  for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
  return [...document.querySelectorAll("canvas")].map((canvas) => canvas.toDataURL());
}"""


@pytest.fixture(scope="module")
def tab():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield browser.new_page(viewport={"width": 481, "height": 340}, offline=True)
        browser.close()


@pytest.fixture
def visit(tab):
    """Open a file. Afterwards, check that it asked for nothing else and that no script failed."""
    opened, requests, errors = [], [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: errors.append(message.text) if message.type == "error" else None,
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def go(path):
        opened.append(path.as_uri())
        tab.goto(opened[-1])
        return tab

    yield go
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert (requests, errors) == (opened, [])


@pytest.fixture
def twins(visit, tmp_path, whole):
    save([("a", whole), ("b", whole)], tmp_path / "page.html", color="rgb", up="z")
    return visit(tmp_path / "page.html")


def pixels(page):
    files = [io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in page.evaluate(READ_PANELS)]
    return [np.asarray(Image.open(file).convert("RGB")).astype(int) for file in files]


def covered(panel):
    return (panel != raster.BACKGROUND).any(axis=-1)


def share(panel, channel):
    """The share of the drawn pixels in which this channel is strongest."""
    return (panel[covered(panel)].argmax(axis=-1) == "rgb".index(channel)).mean()


def drag(page, start, right, down, button="left"):
    page.mouse.move(start, 120)
    page.mouse.down(button=button)
    page.mouse.move(start + right, 120 + down)
    page.mouse.up(button=button)


def test_the_page_draws_what_the_picture_draws(visit, tmp_path, whole, scan):
    clouds = [("", PointCloud(cloud.positions + 5e6, cloud.attributes)) for cloud in (scan, whole)]
    save(clouds, tmp_path / "page.html")
    drawn = np.hstack(pixels(visit(tmp_path / "page.html")))
    actual = np.asarray(Image.fromarray(drawn.astype(np.uint8)).reduce(2)).astype(int)
    height, width, _ = actual.shape
    expected = np.asarray(render(clouds, size=(width // 2, height)))[38 : 38 + height]
    assert covered(actual).mean() > 0.15
    assert np.abs(actual - expected)[covered(expected)].mean() < 4


def test_cameras_are_linked(twins):
    def both():
        left, right = pixels(twins)
        assert (left == right).all()
        return left

    start = both()
    drag(twins, 120, 0, 170)  # on the left panel, until the red top faces us
    above = both()
    assert share(above, "r") > share(start, "r") + 0.1

    twins.mouse.move(360, 120)  # the rest on the right one
    twins.mouse.wheel(0, 462)
    small = both()
    assert covered(small).sum() / covered(above).sum() == pytest.approx(0.25, abs=0.03)

    drag(twins, 360, 30, -10, "right")
    shift = np.argwhere(covered(both())).mean(axis=0) - np.argwhere(covered(small)).mean(axis=0)
    assert shift / 2 == pytest.approx([-10, 30], abs=0.5)

    twins.click("#reset")
    assert (both() == start).all()
    twins.press("canvas >> nth=1", "ArrowLeft")
    assert (both() != start).any()


def test_colouring_and_point_size_can_be_changed(twins):
    assert twins.locator("option").all_inner_texts() == ["origin", "rgb", "height", "confidence", "plain"]
    assert share(pixels(twins)[0], "r") > 0.5
    twins.select_option("#mode", "origin")
    assert twins.inner_text("#legend").split() == ["measured", "generated"]
    usual = pixels(twins)[0]
    assert share(usual, "b") > 0.5
    twins.fill("#size", "-1.5")
    assert covered(pixels(twins)[0]).sum() < 0.6 * covered(usual).sum()


def test_drawing_goes_on_after_the_browser_takes_the_context(twins):
    start = pixels(twins)[0]
    twins.evaluate("renderer.gl.getExtension('WEBGL_lose_context').loseContext()")
    twins.press("canvas >> nth=0", "-")
    assert 0.6 < covered(pixels(twins)[0]).sum() / covered(start).sum() < 0.8


def test_markup_in_a_file_name_stays_text(cli, visit, tmp_path, monkeypatch, scan):
    monkeypatch.chdir(tmp_path)
    # One base name, so that titles are whole paths and can hold a closing tag.
    names = ["<!--<script>/a.ply", '</script><img src=x onerror="document.title=1">&amp;\'$data ü点/a.ply']
    for name in names:
        write(scan, name)
    assert cli("view", *names, "-o", "page.html").code == 0
    page = visit(tmp_path / "page.html")
    assert page.locator("strong").all_text_contents() == names
    assert page.title() == ", ".join(names)
    assert page.locator("img").count() == 0
    assert all(covered(panel).mean() > 0.1 for panel in pixels(page))


def test_several_clouds_in_a_notebook(visit, tmp_path, whole):
    def painted(color):
        return PointCloud(
            whole.positions, {"color": np.tile(np.uint8(color), (len(whole), 1)), "<img>": whole.positions}
        )

    outputs = [cloud._repr_html_() for cloud in (painted([200, 0, 0]), painted([0, 200, 0]), whole[:0])]
    (tmp_path / "notebook.html").write_text("".join(outputs))
    page = visit(tmp_path / "notebook.html")
    assert page.locator("img").count() == 0
    assert "PointCloud(0 points" in page.inner_text("body")
    for frame, channel in zip(page.locator("iframe").element_handles(), "rg", strict=True):
        frame.scroll_into_view_if_needed()
        assert share(*pixels(frame.content_frame()), channel) == 1


def test_a_notebook_stays_small():
    output = PointCloud(np.random.default_rng(0).random((200_000, 3)))._repr_html_()
    assert "200,000 points, 20,000 shown" in output
    assert len(output) < 700_000
