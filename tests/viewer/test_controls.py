"""The page's camera in headless Chromium, worked by mouse, keys and fingers, and judged by its pixels."""

import numpy as np
import pytest
from viewer.drawn import blue, covered, middle, orange, pixels, share, span

from pointmend.cloud import PointCloud
from pointmend.viewer import save

PHONE = {"size": (340, 640), "has_touch": True, "is_mobile": True}


@pytest.fixture
def twins(show, whole):
    return show(whole, whole, color="rgb", up="z")


def drag(page, start, right, down, button="left"):
    page.mouse.move(start, 120)
    page.mouse.down(button=button)
    page.mouse.move(start + right, 120 + down)
    page.mouse.up(button=button)


def test_cameras_are_linked(twins):
    def both():
        left, right = pixels(twins)
        assert (left == right).all()
        return left

    start = both()
    drag(twins, 120, 0, 170)  # on the left panel, until the red top faces us
    above = both()
    assert share(above, "r") > share(start, "r") + 0.1

    box = twins.locator("canvas >> nth=1").bounding_box()  # the rest on the right one
    twins.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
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


def test_drawing_goes_on_after_the_browser_takes_the_context(twins):
    start = pixels(twins)[0]
    twins.evaluate("renderer.gl.getExtension('WEBGL_lose_context').loseContext()")
    twins.press("canvas >> nth=0", "-")
    assert 0.6 < covered(pixels(twins)[0]).sum() / covered(start).sum() < 0.8


def test_keys_work_without_a_click(twins):
    start = pixels(twins)[0]
    twins.keyboard.press("-")
    small = pixels(twins)[0]
    assert span(small) / span(start) == pytest.approx([1 / 1.2] * 2, abs=0.02)
    twins.keyboard.press("Shift+ArrowDown")
    assert (middle(covered(pixels(twins)[0])) - middle(covered(small))) / 2 == pytest.approx([20, 0], abs=0.5)
    twins.keyboard.press("0")
    assert (pixels(twins)[0] == start).all()
    assert "scroll to zoom" in twins.inner_text("#hint")


def test_the_wheel_zooms_towards_the_pointer(show, solid):
    page = show(solid, up="z")
    start, box = middle(covered(*pixels(page))) / 2, page.locator("canvas").bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 40)
    page.mouse.wheel(0, 462)  # to half the size
    assert middle(covered(*pixels(page))) / 2 == pytest.approx((start + np.array([40, 100])) / 2, abs=1)


def test_the_page_changes_the_up_axis_and_heights_follow(show, solid):
    page = show(solid, up="z")
    for up, sign in (("z", 1), ("-z", -1)):
        page.select_option("#up", up)
        (panel,) = pixels(page)
        assert sign * (middle(orange(panel)) - middle(blue(panel)))[0] > 50
    page.select_option("#mode", "height")
    page.select_option("#up", "x")
    (panel,) = pixels(page)
    assert span(panel)[0] > 1.4 * span(panel)[1]
    assert middle(orange(panel))[0] < middle(blue(panel))[0] - 100
    _, *ends = page.inner_text("#legend").splitlines()
    assert [round(float(end.split()[0])) for end in ends] == [-5, 5]


def test_unrelated_files_are_fitted_each_on_its_own_until_switched(show, solid):
    page = show(solid, PointCloud(solid.positions / 10, faces=solid.faces), up="z", color="height")
    large, small = pixels(page)
    assert np.abs(large - small).mean() < 0.5  # in size, and in the colours of height
    assert page.inner_text("figcaption >> nth=1").endswith("own scale")
    page.check("#same")
    large, small = pixels(page)
    assert span(small) / span(large) == pytest.approx([0.1, 0.1], abs=0.01)
    assert "own scale" not in page.inner_text("main")


def test_a_phone_stacks_the_panels_and_keeps_captions_whole(visit, tmp_path, scan, solid):
    save([("a_long_name_" * 8 + ".ply", scan), ("b.ply", solid)], tmp_path / "page.html")
    page = visit(tmp_path / "page.html", **PHONE)
    assert all(covered(panel).mean() > 0.05 for panel in pixels(page))
    upper, lower = (canvas.bounding_box() for canvas in page.locator("canvas").all())
    assert upper["y"] + upper["height"] < lower["y"]
    assert (upper["width"], upper["height"]) == (340, lower["height"])
    is_cut = "(one) => one.scrollWidth > one.clientWidth || one.scrollHeight > one.clientHeight + 1"
    assert not any(one.evaluate(is_cut) for one in page.locator("figcaption, figcaption > *, footer").all())
    assert "pinch to zoom" in page.inner_text("#hint")


def test_a_pinch_across_two_panels_zooms(show, solid):
    page = show(solid, solid, up="z", device=PHONE)
    start = pixels(page)[0]
    boxes = [canvas.bounding_box() for canvas in page.locator("canvas").all()]
    upper, lower = (box["y"] + box["height"] / 2 for box in boxes)
    screen = page.context.new_cdp_session(page)
    for kind, inset in (("touchStart", 0), ("touchMove", (lower - upper) / 4)):
        fingers = [{"x": 170, "y": upper + inset, "id": 0}, {"x": 170, "y": lower - inset, "id": 1}]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert span(pixels(page)[0]) / span(start) == pytest.approx([0.5, 0.5], abs=0.02)
