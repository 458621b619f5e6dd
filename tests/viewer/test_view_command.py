import numpy as np
import pytest
from PIL import Image

from pointmend.io import write


@pytest.fixture
def folder(tmp_path, monkeypatch, whole, scan):
    monkeypatch.chdir(tmp_path)
    write(scan, "scan.ply")
    write(whole, "whole.ply")
    return tmp_path


def test_a_picture(cli, folder):
    result = cli("view", "scan.ply", "whole.ply", "-o", "new/both.PNG", "--reference", "scan.ply", "--up", "-z")
    assert (result.code, result.out) == (0, "wrote new/both.PNG\n")
    with Image.open("new/both.PNG") as image:
        assert (image.format, image.width) == ("PNG", 1440)
        red, _, blue = np.asarray(image)[:600].astype(int).transpose(2, 0, 1)
    rows, columns = np.nonzero(red > blue + 60)  # far from the reference: the second cloud's lower half, turned up
    assert len(rows) > 1000
    assert columns.min() > 720
    assert rows.mean() < 300


def test_the_reference_is_named(cli, folder):
    assert cli("view", "whole.ply", "-o", "page.html", "--reference", folder / "scan.ply").code == 0
    assert '"distance to scan.ply"' in (folder / "page.html").read_text(encoding="utf-8")


def test_columns_apply_to_the_files_and_the_reference(cli, folder, scan, whole):
    for name, cloud in {"scan": scan, "whole": whole}.items():
        for kind, order in {"plain": [0, 1, 2], "swapped": [2, 0, 1]}.items():
            (folder / kind).mkdir(exist_ok=True)
            np.savetxt(f"{kind}/{name}.xyz", cloud.positions[:500, order])
    for kind, words in {"plain": [], "swapped": ["--columns", "z,x,y"]}.items():
        result = cli("view", f"{kind}/whole.xyz", "--reference", f"{kind}/scan.xyz", "-o", f"{kind}.html", *words)
        assert result.code == 0
    assert (folder / "swapped.html").read_bytes() == (folder / "plain.html").read_bytes()


def test_files_of_one_name_are_told_apart(cli, folder, whole):
    write(whole, "restored/scan.ply")
    assert cli("view", "scan.ply", "restored/scan.ply", "-o", "page.html").code == 0
    assert '"title": "restored/scan.ply"' in (folder / "page.html").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("missing.ply -o whole.ply", "whole.ply: a view is written as .png or .html"),
        ("missing.ply -o old.png", "missing.ply: no such file"),
        ("missing.ply -o old.png --color pink", "unknown colouring 'pink'"),
        ("missing.ply -o old.png --color distance", "needs a reference"),
        ("missing.ply -o old.png --up w", "up axis must be"),
        ("missing.ply -o old.png --fit tight", "unknown fit 'tight'"),
        ("scan.ply -o old.png --overlay", "--overlay needs a scan"),
        ("missing.ply " * 17 + "-o old.png", "1 to 16 clouds, not 17"),
        ("scan.ply -o old.png --color confidence", "scan.ply: no confidence values"),
        ("scan.ply -o scan.ply/page.html", "scan.ply/page.html: cannot be written"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(cli, folder, words, cause):
    (folder / "old.png").write_bytes(b"old")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = cli("view", *words.split())
    assert result.code == 1
    assert cause in result.err
    assert result.err.count("\n") == 1
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
