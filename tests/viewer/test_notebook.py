"""Clouds and meshes as a notebook's outputs."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from viewer.drawn import blue, covered, orange, pixels, share

from pointmend.cloud import PointCloud


def test_a_jupyter_kernel_displays_a_mesh(visit, tmp_path, monkeypatch, solid):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):  # so that the kernel is this Python, with no user's settings
        monkeypatch.setenv(name, str(tmp_path))
    (tmp_path / "mesh").write_bytes(pickle.dumps(solid))
    cell = nbformat.v4.new_code_cell(f"import pickle; pickle.load(open({str(tmp_path / 'mesh')!r}, 'rb'))")
    # The browser's driver holds this thread's event loop.
    with ThreadPoolExecutor(1) as pool:
        notebook = pool.submit(nbclient.execute, nbformat.v4.new_notebook(cells=[cell])).result()
    (output,) = notebook.cells[0].outputs
    (tmp_path / "notebook.html").write_text(output.data["text/html"], encoding="utf-8")

    page = visit(tmp_path / "notebook.html", size=(481, 600))
    frame = page.locator("iframe").element_handle().content_frame()
    (panel,) = pixels(frame)
    assert "mesh, 1,280 triangles" in frame.inner_text("figcaption")
    assert blue(panel).mean() > 0.05 and orange(panel).mean() > 0.02
    frame.click("button:has-text('measured')")
    assert covered(*pixels(frame)).any() and not blue(*pixels(frame)).any()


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
        for _ in range(100):  # a frame that was just scrolled into view stays black until its first draw
            (panel,) = pixels(frame.content_frame())
            if panel.any():
                break
        assert share(panel, channel) == 1


def test_a_notebook_stays_small():
    output = PointCloud(np.random.default_rng(0).random((200_000, 3)))._repr_html_()
    assert "200,000 points, 20,000 shown" in output
    assert len(output) < 700_000
