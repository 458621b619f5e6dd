import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings

from pointmend.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"

torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of meshes and real files beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("../shared is absent")
    return SHARED


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command in this process; returns its exit `code`, `out` and `err`."""

    def run(*words):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["pointmend", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def field():
    """The folder of small files that are modelled on what users' programs write."""
    return Path(__file__).parent / "field"
