"""Threads, forks, imports and the compiled kernels' cache."""

import errno
import multiprocessing
import os
import subprocess
import sys
import threading

import numba.core.caching
import numpy as np
import pytest
import torch

from pointmend import ops
from pointmend.ops import cpu
from pointmend.ops.cpu.jit import kernel


def results(batch):
    points = torch.rand(batch, 3001, 3, generator=torch.Generator().manual_seed(0))
    return [ops.farthest_points(points, 50).numpy(), ops.nearest_neighbors(points, points, 8).numpy()]


@pytest.mark.parametrize("batch", [1, 2, 5])
def test_threads_change_nothing(monkeypatch, batch):
    expected, search, threads = results(batch), cpu.search, set()

    def recorded(*arguments):
        threads.add(threading.get_ident())
        search(*arguments)

    monkeypatch.setattr(cpu, "search", recorded)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    np.testing.assert_equal(results(batch), expected)
    assert len(threads) > 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_work_after_fork(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    expected = results(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_equal(pool.apply_async(results, (2,)).get(timeout=120), expected)


def test_imports_stay_light():
    script = """
import sys, numpy
from pointmend.ops import arrays
arrays.farthest_points(numpy.eye(3, dtype="f"), 2)
assert "torch" not in sys.modules
import torch
from pointmend import ops
ops.chamfer_l1(torch.rand(1, 5, 3, requires_grad=True), torch.rand(1, 5, 3)).sum().backward()
assert not {"torch._dynamo", "triton", "sympy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_restore_runs_where_no_folder_is_writable(field, tmp_path):
    """numba is told to look only in a home that is a file, since permissions do not bind root."""
    (tmp_path / "home").touch()
    script = """
import importlib, pkgutil, numba.core.caching as caching, pointmend, pointmend.cli
caching.CacheImpl._locator_classes = [c for c in caching.CacheImpl._locator_classes if "UserWide" in c.__name__]
for module in pkgutil.walk_packages(pointmend.__path__, "pointmend."):
    if "numba" in open(module.module_finder.find_spec(module.name).origin, encoding="utf-8").read():
        importlib.import_module(module.name)
pointmend.cli.main()
"""
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))
    words = ["restore", field / "float32_in.ply", "-o", tmp_path / "out.ply"]
    run = subprocess.run([sys.executable, "-c", script, *words], env=os.environ | homes, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert (tmp_path / "out.ply").exists()


def test_a_full_disk_costs_only_the_cache(monkeypatch, tmp_path):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def double(value):
        return 2 * value

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.core.caching.IndexDataCacheFile, "_save_data", full)
    assert kernel(double)(21) == 42
    assert not list(tmp_path.rglob("*.nbi"))
