import shutil

import numpy as np
import pytest
import trimesh

from pointmend.cloud import Origin, PointCloud
from pointmend.viewer import save

FLAGS = [
    "--disable-gpu",
    "--enable-unsafe-swiftshader",  # WebGL in software
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def whole():
    """An egg, long in x, with z up: red, measured and sure above its equator; blue, generated and unsure below."""
    directions = np.random.default_rng(0).normal(size=(3000, 3))
    positions = directions / np.linalg.norm(directions, axis=1, keepdims=True) * [5, 2, 3]
    top = positions[:, 2] > 0
    attributes = {
        "color": np.where(top[:, None], [255, 0, 0], [0, 0, 255]).astype(np.uint8),
        "origin": np.where(top, Origin.MEASURED, Origin.GENERATED).astype(np.uint8),
        "confidence": np.where(top, 1.0, 0.0),
    }
    return PointCloud(positions, attributes)


@pytest.fixture(scope="session")
def scan(whole):
    """The egg's upper half, with no attributes."""
    return PointCloud(whole.positions[whole.positions[:, 2] > 0])


@pytest.fixture(scope="session")
def solid():
    """The egg as a restored mesh: measured above its equator, and ever less sure towards its foot."""
    sphere = trimesh.creation.icosphere(3)
    height = sphere.vertices[:, 2]
    origin = np.where(height > 0, Origin.MEASURED, Origin.GENERATED).astype(np.uint8)
    attributes = {"origin": origin, "confidence": (height + 1) / 2}
    return PointCloud(sphere.vertices * [5, 2, 3], attributes, faces=np.array(sphere.faces))


@pytest.fixture(scope="session")
def tabletop(solid):
    """A frame and its named objects: two eggs in their boxes on a table, in metres, with z up."""
    table = np.mgrid[-0.2:0.2:60j, -0.2:0.2:60j, 0:1].reshape(3, -1).T
    objects, seen = [], [table]
    for name, centre, scale, volume in (("egg", [-0.1, 0, 0.03], 0.01, 1.257e-4), ("<b>", [0.08, 0, 0.06], 0.02, 1e-3)):
        box = {"centre": centre, "axes": np.eye(3).tolist(), "size": [10 * scale, 4 * scale, 6 * scale]}
        positions, metadata = solid.positions * scale + centre, {"report": {"volume": volume, "box": box}}
        objects.append((name, PointCloud(positions, solid.attributes, faces=solid.faces, metadata=metadata)))
        seen.append(positions[solid.positions[:, 2] > 0])
    return PointCloud(np.vstack(seen), metadata={"ground": (0, 0, 1, 0), "sensor": (0, -1, 0.5)}), objects


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Open a file on a device. Afterwards, check that it asked for nothing else and that no script failed."""
    tabs, opened, requests, errors = [], [], [], []

    def go(path, size=(481, 440), **device):
        tab = browser.new_page(viewport={"width": size[0], "height": size[1]}, offline=True, **device)
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        tabs.append(tab)
        opened.append(path.as_uri())
        tab.goto(opened[-1])
        return tab

    yield go
    for tab in tabs:
        tab.close()
    assert (requests, errors) == (opened, [])


@pytest.fixture
def show(visit, tmp_path):
    """Open a page of clouds, with the options of `save`."""

    def go(*clouds, device=None, **options):
        save([("a.ply", cloud) for cloud in clouds], tmp_path / "page.html", **options)
        return visit(tmp_path / "page.html", **device or {})

    return go
