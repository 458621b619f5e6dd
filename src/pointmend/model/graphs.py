"""Running a shipped model's stages with onnxruntime.

`learn.weights.export` cuts each stage's graph wherever it samples points, searches them or reads a grid, since our
kernels do that many times faster. The graphs take the weights as inputs, so those are stored only once.
"""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import onnxruntime
from safetensors.numpy import load_file

from pointmend.model.interface import Arrays
from pointmend.ops import cpu
from pointmend.ops.cpu.grids import trilinear

SUFFIX = ".graphs"
MANIFEST = "manifest.json"
KERNELS: dict[str, Callable[..., np.ndarray]] = {
    "farthest_points": cpu.farthest_points,
    "nearest_neighbors": cpu.nearest_neighbors,
    "trilinear": trilinear,
}


class Graphs:
    """A `Runner` for a weights file that has an archive of graphs beside it.

    The manifest lists each stage's `outputs` and `steps`. A step reads and writes named arrays, by a `graph` or by a
    `kernel` with a `count`. The first step depends on nothing but the weights, and runs once.
    """

    def __init__(self, weights: Path) -> None:
        with ZipFile(weights.with_suffix(SUFFIX)) as archive:
            self._files = {name: archive.read(name) for name in archive.namelist()}
        self.manifest = json.loads(self._files[MANIFEST])
        self._weights = {name: own.astype(np.float32, copy=False) for name, own in load_file(weights).items()}
        self._sessions: dict[str, onnxruntime.InferenceSession] = {}
        self._constants: dict[str, Arrays] = {}
        self._loading = threading.Lock()

    def __call__(self, stage: str, inputs: Arrays) -> Arrays:
        plan = self.manifest["stages"][stage]
        first, *steps = plan["steps"]
        with self._loading:
            if stage not in self._constants:
                self._sessions |= {step["graph"]: self._session(step) for step in plan["steps"] if "graph" in step}
                known = self._weights | self._step(first, self._weights)
                self._constants[stage] = {n: known[n] for step in steps for n in step["inputs"] if n in known}
        values = self._constants[stage] | inputs
        for step in steps:
            values |= self._step(step, values)
        return {name: values[name] for name in plan["outputs"]}

    def _step(self, step: dict[str, Any], values: Arrays) -> Arrays:
        given = [values[name] for name in step["inputs"]]
        if "kernel" in step:
            found = [KERNELS[step["kernel"]](*given, step["count"])]
        else:
            found = self._sessions[step["graph"]].run(None, dict(zip(step["inputs"], given, strict=True)))
        return dict(zip(step["outputs"], found, strict=True))

    def _session(self, step: dict[str, Any]) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # chunks and objects run side by side instead
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # done on export
        options.log_severity_level = 4  # an error is raised, and need not be printed too
        _share_arena()
        options.add_session_config_entry("session.use_env_allocators", "1")
        return onnxruntime.InferenceSession(self._files[step["graph"]], options, ["CPUExecutionProvider"])


@cache
def _share_arena() -> None:
    """With an arena each, many sessions would keep their own peaks. With none, each run would fault fresh pages in."""
    kinds = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    with suppress(RuntimeError):  # the program has registered one of its own
        onnxruntime.create_and_register_allocator(onnxruntime.OrtMemoryInfo("Cpu", *kinds), None)
