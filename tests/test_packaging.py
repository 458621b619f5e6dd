"""An installed copy, not the checkout, restores a scan."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pointmend
from pointmend.model.loading import shipped_models

ROOT = Path(__file__).resolve().parents[1]
OFFLINE = ["-q", "--no-deps", "--no-build-isolation", "--no-index"]
OPTIONAL = ["torch", "numba", "onnx", "trimesh", "laspy", "h5py", "pye57", "triton", "tensorboard"]


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def working_tree(folder):
    """A copy of the files that git would commit now, so that building leaves nothing in the checkout."""
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


def test_an_install_restores_a_scan_outside_the_checkout(tmp_path):
    """Installing from a folder or from git builds this same wheel first."""
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("not a git checkout")
    pip = [sys.executable, "-m", "pip"]
    run(*pip, "wheel", *OFFLINE, "-w", tmp_path, working_tree(tmp_path / "tree"))
    [wheel] = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 12e6
    site = tmp_path / "site"
    run(*pip, "install", *OFFLINE, "--no-compile", "--target", site, wheel)
    for name in OPTIONAL:  # restoring a PLY file needs none of these
        (site / f"{name}.py").write_text("raise ImportError")

    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in run(sys.executable, "-c", "import pointmend; print(pointmend.__file__)", **options)
    command = [sys.executable, site / "bin/pointmend"]
    run(*command, "example", "-o", "scan.ply", **options)
    run(*command, "restore", "scan.ply", "-o", "whole.ply", "--preview", "page.html", **options)
    scan, whole = (pointmend.read(tmp_path / name).positions for name in ("scan.ply", "whole.ply"))
    assert (whole[:, 2] < -0.5).mean() > 2 * (scan[:, 2] < -0.5).mean()  # the far side
    run(*command, "example", "-o", "panel.ply", "--guide", "guide.ply", **options)
    run(*command, "restore", "panel.ply", "--guide", "guide.ply", "-o", "formed.ply", "--mesh", **options)
    panel, formed = (pointmend.read(tmp_path / name).positions for name in ("panel.ply", "formed.ply"))
    assert (formed - panel)[:, 1].max() == pytest.approx(12, rel=0.1)  # the pad's height
    training = subprocess.run([*command, "models"], capture_output=True, text=True, **options)
    assert training.returncode == 1 and training.stderr.count("\n") == 1 and '".[train]"' in training.stderr
    shipped = site / "pointmend/model/shipped"
    notice = (shipped / "NOTICE.md").read_text(encoding="utf-8")
    assert all(f"`{name}.safetensors`" in notice for name in shipped_models())
    assert 0 < sum(path.stat().st_size for path in shipped.glob("guided.*")) < 1e6
