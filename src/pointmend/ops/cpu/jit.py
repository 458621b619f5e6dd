"""How the kernels are compiled."""

import functools
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

njit: Any = numba.njit  # Its type stub lacks the options used here.
# Kernels allocate nothing, so they do without numba's reference counting, which is slow to compile and to run.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


class _OptionalCache(FunctionCache):
    """numba's cache, except that a full disk costs a compilation and not the run."""

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            with suppress(OSError):  # The index is written first, and may now point to the code of an older source.
                Path(self._cache_file._index_path).unlink()


def compiled(function: Callable | None = None, /, **options: Any) -> Any:
    """Compile a function on first use, and keep the result on disk if there is a place for it.

    Use it as `@compiled`, or with numba's options as `@compiled(fastmath=True)`. The function may allocate arrays, and
    runs without Python's lock.
    """
    if function is None:
        return functools.partial(compiled, **options)
    dispatcher = njit(**{"nogil": True} | options)(function)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's cache folder can be written.
        dispatcher._cache = _OptionalCache(function)  # what `cache=True` does, with our class
    return dispatcher


def kernel(function: Callable) -> Any:
    """Compile a function that Python calls and that allocates nothing."""
    return compiled(function, **_OPTIONS)


def subroutine(function: Callable) -> Any:
    """Compile a function that only kernels call."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable) -> Any:
    """Compile a few lines that are copied into each kernel that calls them."""
    return njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
