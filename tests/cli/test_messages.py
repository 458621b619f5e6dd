"""A file's name cannot steer the terminal through what the commands print."""

import sys

import numpy as np
import pytest

from pointmend import io

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="such names cannot exist")
NAME = "a\x1b[2J\r\x07\x9b\u202eb"


@pytest.mark.parametrize(
    "words",
    [
        "info {}.ply",
        "info {}.xyz",
        "example -o {}.ply",
        "example -o {}.png",
        "view {}.xyz -o {}.png",
        "degrade {}.xyz -o {}.ply",
        "scene {}.png -o {}.ply",
        "restore {}.ply -o out.ply",
    ],
)
def test_control_characters_are_not_printed(words, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    io.write(np.random.default_rng(0).random((500, 3)) * (1e-5, 1e-5, 1) + (8, 47, 0), f"{NAME}.xyz")  # gets a warning
    run = cli(*(word.format(NAME) for word in words.split()))
    printed = (run.out + run.err).replace("\n", "")
    assert "a [2J    b." in printed and printed.isprintable()
