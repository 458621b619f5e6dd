"""How the kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

njit: Any = numba.njit  # Its type stub lacks the options used here.
# Kernels allocate nothing, so they do without numba's reference counting, which is slow to compile and to run.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Callable) -> Any:
    """Compile a function that Python calls, on first use, and keep the result on disk if there is a place for it."""
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache folder can be written.
        return njit(**_OPTIONS)(function)


def subroutine(function: Callable) -> Any:
    """Compile a function that only kernels call."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable) -> Any:
    """Compile a few lines that are copied into each kernel that calls them."""
    return njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
