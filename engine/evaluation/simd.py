"""A vector of `LANES` float32 values for numba kernels, with `+`, `-` and `*` on vectors and scalars.

The episode search runs loops of 10 to 50 iterations. LLVM's loop vectoriser leaves most of such a loop to its scalar
remainder, and keeps no accumulator in registers across an outer loop. These functions emit LLVM's portable vector
instructions directly, and exist only inside kernels.

A module that uses them must also import one of the kernels below, so that a change here invalidates its cached code.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from boldtile.engine.core.jit import kernel

LANES = 16

leaf_kernel = kernel(fastmath=True, _nrt=False, no_cfunc_wrapper=True)
"""For kernels that allocate nothing: without reference counting, their short loops run about twice as fast."""
inline_kernel = kernel(fastmath=True, _nrt=False, forceinline=True, no_cfunc_wrapper=True)
"""For leaf kernels whose arguments would take longer to pass than to process."""

_INT32 = ir.IntType(32)
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT32, LANES)


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType(f"float32x{LANES}")
register_model(_VectorType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _FLOATS))


def _emit_broadcast(builder: Any, scalar: Any) -> Any:
    undefined = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first_lane = builder.insert_element(undefined, scalar, _INT32(0))
    return builder.shuffle_vector(first_lane, undefined, ir.Constant(_INTEGERS, None))


def _emit_operands(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Convert each scalar in `arguments` to a vector."""
    return [
        value if kind == _VECTOR else _emit_broadcast(builder, context.cast(builder, value, kind, types.float32))
        for value, kind in zip(arguments, signature.args, strict=True)
    ]


def _emit_call(builder: Any, name: str, return_type: Any, arguments: list[Any], **options: Any) -> Any:
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments, **options)


def _emit_pointer(context: Any, builder: Any, signature: Any, arguments: Any, width: int = LANES) -> Any:
    """Return a pointer to `array[index]`. With NUMBA_BOUNDSCHECK=1, check that `width` elements are in bounds."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    is_tuple = isinstance(index_type, types.BaseTuple)
    pairs = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True) if is_tuple else None
    index = [context.cast(builder, *pair, types.intp) for pair in pairs or [(arguments[1], index_type)]]
    if context.enable_boundscheck:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(width - 1))]
        cgutils.get_item_pointer(context, builder, array_type, array, last, boundscheck=True)
    return builder.bitcast(cgutils.get_item_pointer(context, builder, array_type, array, index), _FLOATS.as_pointer())


def _is_contiguous_float32(array: Any, index: Any) -> bool:
    ndim = len(index) if isinstance(index, types.BaseTuple) else 1
    return isinstance(array, types.Array) and (array.dtype, array.layout, array.ndim) == (types.float32, "C", ndim)


def _register_operator(functions: tuple[Callable[..., Any], ...], instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = _emit_operands(context, builder, signature, arguments)
        return getattr(builder, instruction)(*operands, flags=("contract",))

    for function in functions:
        type_callable(function)(lambda _: lambda left, right: _VECTOR if _VECTOR in (left, right) else None)
        for operand_types in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
            lower_builtin(function, *operand_types)(emit)


_register_operator((operator.add, operator.iadd), "fadd")
_register_operator((operator.sub, operator.isub), "fsub")
_register_operator((operator.mul, operator.imul), "fmul")


@intrinsic
def broadcast(_: Any, scalar: Any) -> Any:
    """Return a vector with `scalar` in every lane."""
    return _VECTOR(scalar), lambda *arguments: _emit_operands(*arguments)[0]


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return `LANES` elements along the last axis from the non-negative `index`. All must be in bounds."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_pointer(context, builder, signature, arguments), align=4, typ=_FLOATS)

    return (_VECTOR(array, index), emit) if _is_contiguous_float32(array, index) else None


@intrinsic
def load_scalar(_: Any, array: Any, index: Any) -> Any:
    """Return a vector with `array[index]` in every lane, without the test for a negative `index`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _emit_pointer(context, builder, signature, arguments, width=1)
        return _emit_broadcast(builder, builder.load(builder.bitcast(pointer, ir.FloatType().as_pointer())))

    return (_VECTOR(array, index), emit) if _is_contiguous_float32(array, index) else None


@intrinsic
def load_partial(_: Any, array: Any, index: Any, count: Any) -> Any:
    """`load` only the first `count` lanes, at least 1, and set the others to 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        limit = _emit_broadcast(builder, context.cast(builder, arguments[2], signature.args[2], types.int32))
        mask = builder.icmp_signed("<", ir.Constant(_INTEGERS, list(range(LANES))), limit)
        pointer = _emit_pointer(context, builder, signature, arguments, width=1)
        operands = [pointer, _INT32(4), mask, ir.Constant(_FLOATS, None)]
        return _emit_call(builder, f"llvm.masked.load.v{LANES}f32.p0", _FLOATS, operands)

    return (_VECTOR(array, index, count), emit) if _is_contiguous_float32(array, index) else None


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` to the elements that `load` reads."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _emit_pointer(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return (types.none(array, index, _VECTOR), emit) if _is_contiguous_float32(array, index) else None


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, second = _emit_operands(context, builder, signature, arguments)
        return builder.select(builder.fcmp_ordered(">", first, second), first, second)

    return _VECTOR(left, right), emit


@intrinsic
def count_greater(_: Any, left: Any, right: Any) -> Any:
    """Count the lanes in which `left` exceeds `right`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.fcmp_ordered(">", *_emit_operands(context, builder, signature, arguments))
        return builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(64)))

    return types.int64(left, right), emit


@intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, operands = f"llvm.vector.reduce.fadd.v{LANES}f32", [ir.FloatType()(-0.0), arguments[0]]
        return _emit_call(builder, name, ir.FloatType(), operands, fastmath=("reassoc",))

    return types.float32(_VECTOR), emit


@leaf_kernel
def get_padded_length(length: int) -> int:
    """Round `length` up to an odd multiple of `LANES`: rows of that length do not compete for the same cache sets."""
    return ((length + LANES - 1) // LANES | 1) * LANES


@inline_kernel
def multiply_columns(vector: NDArray, matrix: NDArray, column: int) -> Any:
    """Return `vector @ matrix[: len(vector), column : column + LANES]`."""
    a = b = c = d = broadcast(0)
    n_grouped = len(vector) // 4 * 4
    for i in range(0, n_grouped, 4):  # independent accumulators hide the latency of the additions
        a += load_scalar(vector, i) * load(matrix, (i, column))
        b += load_scalar(vector, i + 1) * load(matrix, (i + 1, column))
        c += load_scalar(vector, i + 2) * load(matrix, (i + 2, column))
        d += load_scalar(vector, i + 3) * load(matrix, (i + 3, column))
    for i in range(n_grouped, len(vector)):
        a += load_scalar(vector, i) * load(matrix, (i, column))
    return (a + b) + (c + d)


@kernel
def transpose_rows(values: NDArray, rows: NDArray) -> NDArray:
    """Return `values[rows].T`, padded with zeros for vector access."""
    series = np.zeros((values.shape[1], get_padded_length(len(rows))), np.float32)
    for first in range(0, len(rows), LANES):
        for t in range(len(series)):
            for j in range(first, min(first + LANES, len(rows))):
                series[t, np.uint64(j)] = values[np.uint64(rows[np.uint64(j)]), t]
    return series
