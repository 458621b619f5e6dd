"""Kernels: Python functions that run as machine code, without Python's lock.

numba translates a kernel, with the functions that it calls, to LLVM's portable bitcode. That is slow, so the package
ships the result: see `machine`. This file declares kernels, and passes arguments as numba's functions expect them.
"""

import ctypes
import functools
import hashlib
import linecache
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Annotated, Any, TypeVar, get_args, get_origin

import numpy as np

from pointmend.errors import import_extra
from pointmend.ops.cpu import machine

WIDTH = 8  # of `lanes`
REAL = "real"  # float32 or float64, whichever the first such argument is

# A kernel's arguments are numbers, or arrays of one of these types, which end in the number of axes.
Floats1 = Annotated[np.ndarray, "f8", 1]
Floats2 = Annotated[np.ndarray, "f8", 2]
Floats3 = Annotated[np.ndarray, "f8", 3]
Reals3 = Annotated[np.ndarray, REAL, 3]
Singles2 = Annotated[np.ndarray, "f4", 2]
Singles3 = Annotated[np.ndarray, "f4", 3]
Ints1 = Annotated[np.ndarray, "i8", 1]
Ints2 = Annotated[np.ndarray, "i8", 2]
Ints3 = Annotated[np.ndarray, "i8", 3]
Bytes3 = Annotated[np.ndarray, "u1", 3]
Flags1 = Annotated[np.ndarray, "?", 1]
# An array that the kernel writes to must be of its type and contiguous. Any other is converted.
_Array = TypeVar("_Array")
Out = Annotated[_Array, "out"]


class Kernel:
    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        functools.update_wrapper(self, function)
        self.function, self.options = function, options
        *self.parameters, self.result = function.__annotations__.values()
        self._layouts = [getattr(kind, "__metadata__", kind) for kind in self.parameters]
        reals = [index for index, kind in enumerate(self.parameters) if REAL in get_args(kind)]
        self._real = reals[0] if reals else None
        self.float_types = ("f4", "f8") if reals else ("f8",)
        self._loaded: dict[str, Any] = {}

    def name(self, real: str) -> str:
        """Of its code for one float type. It changes with all the source that goes into that code."""
        parts = _translator(), self.options, self._layouts, *_sources(self.function)
        digest = hashlib.sha256("".join(map(str, parts)).encode())
        return f"{self.function.__name__.strip('_')}_{real}_{digest.hexdigest()[:16]}"

    def translate(self, real: str) -> bytes:
        import_extra("numba", "dev", "a kernel that is not among the shipped ones")
        from pointmend.ops.cpu.translate import bitcode

        return bitcode(self, real)

    def __call__(self, *arguments: Any) -> Any:
        real = "f4" if self._real is not None and arguments[self._real].dtype == np.float32 else "f8"
        words: list[Any] = []
        alive = _packed(arguments, self._layouts, real, words)
        if real not in self._loaded:
            types = [ctypes.c_double if isinstance(word, float) else ctypes.c_int64 for word in words]
            prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, *types)
            self._loaded[real] = prototype(machine.address(self.name(real), lambda: self.translate(real)))
        result, error = (ctypes.c_int64 * 64)(), ctypes.c_void_p()
        if self._loaded[real](result, ctypes.byref(error), *words):
            raise MemoryError  # arithmetic follows NumPy's rules, so only an allocation can fail
        del alive
        return _unpacked(self.result, iter(result))


def kernel(function: Callable | None = None, /, **options: Any) -> Any:
    """Use it as `@kernel`, or with numba's options as `@kernel(fastmath=True)`. It may return new arrays."""
    return functools.partial(kernel, **options) if function is None else Kernel(function, options)


def _packed(values: Any, layouts: list[Any], real: str, words: list[Any]) -> list[np.ndarray]:
    """Append the arguments' machine words, and return the arrays that must outlive the call."""
    alive = []
    for value, layout in zip(values, layouts, strict=True):
        if isinstance(layout, tuple):
            array = np.ascontiguousarray(value, real if layout[0] == REAL else layout[0])
            alive.append(array := array if array.flags.aligned else array.copy())
            if array.ndim != layout[1] or ("out" in layout and not (value.flags.carray and value.dtype == array.dtype)):
                raise TypeError(f"a kernel needs a contiguous {layout}, not {value.dtype} {value.shape}")
            words += 0, 0, array.size, array.itemsize, array.ctypes.data, *array.shape, *array.strides
        else:
            words.append(layout(value))
    return alive


def _unpacked(kind: Any, words: Iterator[int]) -> Any:
    if kind is None:
        return None
    if kind is float:
        return np.int64(next(words)).view(np.float64).item()
    if get_origin(kind) is tuple:
        return tuple(_unpacked(part, words) for part in get_args(kind))
    dtype, axes = kind.__metadata__
    allocation, _, _, _, data, *layout = (next(words) for _ in range(5 + 2 * axes))
    array = np.empty(layout[:axes], dtype)
    ctypes.memmove(array.ctypes.data, data, array.nbytes)
    machine.free(allocation)
    return array


def globals_of(function: FunctionType) -> dict[str, Any]:
    names = sorted(function.__globals__.keys() & function.__code__.co_names)
    return {name: function.__globals__[name] for name in names}


def _sources(function: FunctionType) -> Iterator[str]:
    """The text of a function, and of the functions and constants that it names."""
    lines = linecache.getlines(function.__code__.co_filename)[function.__code__.co_firstlineno - 1 :]
    yield "".join(lines).split("\n\n\n")[0].strip()
    for value in globals_of(function).values():
        if isinstance(value, FunctionType):
            yield from _sources(value)
        elif isinstance(value, int | float | np.ndarray):
            yield str(np.asarray(value).tolist())


@functools.cache
def _translator() -> str:
    return "".join(Path(__file__).with_name(name).read_text("utf-8") for name in ("translate.py", "lanes.py"))
