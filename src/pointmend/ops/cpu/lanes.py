"""SIMD values for numba kernels.

numba vectorises only simple loops, and a tree search is not one. A `Lanes` value is an LLVM vector of `WIDTH` numbers,
which LLVM maps to whatever the processor has. It takes `+ - * / < == & |`, lane by lane, with another or with a scalar.
Only kernels can call the functions here. `translate` supplies them, so a kernel's file imports them just for its types.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from pointmend.ops.cpu.jit import WIDTH

_INT32 = ir.IntType(32)
intrinsic: Any = extending.intrinsic  # Its type stub does not know that callers leave out the first argument.


class Lanes(types.Type):
    """The numba type of `WIDTH` floats, signed integers or booleans."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), WIDTH))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT32, WIDTH), order))


def _widen(context: Any, builder: Any, value: Any, kind: Any, wanted: Lanes) -> Any:
    """`value` itself if it is a vector, or else the scalar in every lane."""
    if isinstance(kind, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(wanted), None)
    first = builder.insert_element(empty, context.cast(builder, value, kind, wanted.dtype), _INT32(0))
    return _shuffle(builder, first, [0] * WIDTH)


def _compare(builder: Any, kind: Lanes, symbol: str, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if isinstance(kind.dtype, types.Float) else builder.icmp_signed)(symbol, a, b)


def _extreme(builder: Any, kind: Lanes, symbol: str, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, kind, symbol, a, b), a, b)


def _define(function: Callable, emit: Callable, *, boolean: bool = False) -> None:
    """Give a function of two arguments its meaning on lanes: `emit(builder, kind, a, b)` writes the instructions."""

    def lanes_among(a: Any, b: Any) -> Any:
        return next((kind for kind in (a, b) if isinstance(kind, Lanes)), None)

    def result_type(a: Any, b: Any) -> Any:
        kind = lanes_among(a, b)
        return Lanes(types.boolean) if boolean and kind is not None else kind

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = lanes_among(*signature.args)
        a, b = (_widen(context, builder, *pair, kind) for pair in zip(values, signature.args, strict=True))
        return emit(builder, kind, a, b)

    type_callable(function)(lambda _: result_type)
    for pair in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *pair)(generate)


def minimum(a: Any, b: Any) -> Any:
    """The smaller of the two in each lane."""


def maximum(a: Any, b: Any) -> Any:
    """The larger of the two in each lane."""


_define(operator.add, lambda builder, _, a, b: builder.fadd(a, b))
_define(operator.sub, lambda builder, _, a, b: builder.fsub(a, b))
_define(operator.mul, lambda builder, _, a, b: builder.fmul(a, b))
_define(operator.truediv, lambda builder, _, a, b: builder.fdiv(a, b))
_define(operator.and_, lambda builder, _, a, b: builder.and_(a, b))
_define(operator.or_, lambda builder, _, a, b: builder.or_(a, b))
_define(operator.lt, lambda builder, kind, a, b: _compare(builder, kind, "<", a, b), boolean=True)
_define(operator.eq, lambda builder, kind, a, b: _compare(builder, kind, "==", a, b), boolean=True)
_define(minimum, lambda builder, kind, a, b: _extreme(builder, kind, "<", a, b))
_define(maximum, lambda builder, kind, a, b: _extreme(builder, kind, ">", a, b))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A vector pointer to `array[index]`, which are the first two arguments."""
    kind, index_kind = signature.args[:2]
    if isinstance(index_kind, types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, values[1]), signature.args[1], strict=True))
    else:
        parts = [(values[1], index_kind)]
    index = [context.cast(builder, *part, types.intp) for part in parts]
    array = context.make_array(kind)(context, builder, values[0])
    item = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(item, context.get_value_type(Lanes(kind.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The `WIDTH` items of a contiguous array that start at `array[index]`. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        return builder.load(address, typ=context.get_value_type(signature.return_type), align=4)

    return Lanes(array.dtype)(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write lanes, or `WIDTH` copies of a scalar, from `array[index]` on. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _widen(context, builder, values[2], value, Lanes(array.dtype))
        builder.store(vector, _address(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return types.none(array, index, value), generate


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes where `mask` holds and `b` in the others. One of the two may be a scalar."""
    kind = a if isinstance(a, Lanes) else b

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen, other = _widen(context, builder, values[1], a, kind), _widen(context, builder, values[2], b, kind)
        return builder.select(values[0], chosen, other)

    return kind(mask, a, b), generate


@intrinsic
def root(_: Any, values: Any) -> Any:
    """The square root in each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, name = arguments[0].type, f"llvm.sqrt.v{WIDTH}f{values.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
        return builder.call(function, arguments)

    return values(values), generate


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer with one bit per lane: zero if it holds nowhere."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def first_lane(_: Any, mask_bits: Any) -> Any:
    """The lowest lane that is set in the result of `bits`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return mask_bits(mask_bits), generate


def _across_lanes(symbol: str) -> Any:
    def reduce(_: Any, kind: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            vector, step = values[0], WIDTH
            while step := step // 2:
                swapped = _shuffle(builder, vector, [lane ^ step for lane in range(WIDTH)])
                vector = _extreme(builder, kind, symbol, vector, swapped)
            return builder.extract_element(vector, _INT32(0))

        return kind.dtype(kind), generate

    return intrinsic(reduce)


smallest = _across_lanes("<")
largest = _across_lanes(">")
