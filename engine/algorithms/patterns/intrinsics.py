"""Processor instructions and one system call that kernels need and numba does not provide.

LLVM compiles each to the best instructions of the host CPU. None checks bounds.
"""

import time
from contextlib import ExitStack
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from boldtile.engine.core.jit import kernel

LANES = 8
_UNROLLED_WORDS = 8
_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, LANES)


def _emit_call(builder: Any, name: str, return_type: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(return_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _emit_broadcast(builder: Any, word: Any) -> Any:
    vector = builder.insert_element(_VECTOR(None), word, _WORD(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANES)(None))


@intrinsic
def _count_bits(_: Any, word: Any) -> Any:
    return types.int64(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def _find_lowest_bit(_: Any, word: Any) -> Any:
    return types.int64(word), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def _count_lanes(_: Any, table: Any, start: Any, bitset: Any, threshold: Any, counts: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table, bitset, counts = (context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 2, 4))
        block = builder.bitcast(builder.gep(table.data, [args[1]]), _VECTOR.as_pointer())
        total = cgutils.alloca_once_value(builder, _VECTOR(None))

        def add_word(index: Any) -> None:
            word = _emit_broadcast(builder, builder.load(builder.gep(bitset.data, [index])))
            shared = builder.and_(builder.load(builder.gep(block, [index]), align=8), word)
            popcounts = _emit_call(builder, f"llvm.ctpop.v{LANES}i64", _VECTOR, shared)
            builder.store(builder.add(builder.load(total), popcounts), total)

        # Most sets are a few words long, where the setup of a loop would cost more than the counting.
        with ExitStack() as branches:
            for index in map(_WORD, range(_UNROLLED_WORDS)):
                branches.enter_context(builder.if_then(builder.icmp_signed("<", index, bitset.nitems)))
                add_word(index)
            with cgutils.for_range(builder, bitset.nitems, start=_WORD(_UNROLLED_WORDS)) as loop:
                add_word(loop.index)
        builder.store(builder.load(total), builder.bitcast(counts.data, _VECTOR.as_pointer()), align=8)
        mask = builder.icmp_signed(">=", builder.load(total), _emit_broadcast(builder, args[3]))
        return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), _WORD)

    return types.int64(table, types.int64, bitset, types.int64, counts), generate


@intrinsic
def _get_thread_time(_: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        timespec, double = cgutils.alloca_once(builder, _WORD, size=2), ir.DoubleType()
        _emit_call(builder, "clock_gettime", ir.IntType(32), ir.IntType(32)(time.CLOCK_THREAD_CPUTIME_ID), timespec)
        seconds, nanos = (builder.sitofp(builder.load(builder.gep(timespec, [_WORD(i)])), double) for i in (0, 1))
        return builder.fadd(seconds, builder.fmul(nanos, double(1e-9)))

    return types.float64(), generate


# Kernels import these wrappers, so that the kernel cache records their dependency on this file.
@kernel(inline="always")
def count_bits(word: Any) -> int:
    """Count the set bits of a 64-bit word."""
    return _count_bits(word)


@kernel(inline="always")
def find_lowest_bit(word: Any) -> int:
    """Return the position of the lowest set bit of a non-zero 64-bit word."""
    return _find_lowest_bit(word)


@kernel(inline="always")
def count_lanes(table: Any, start: int, bitset: Any, threshold: int, counts: Any) -> int:
    """Write to `counts` the size of the intersection of `bitset` with each of `LANES` bitsets.

    They are interleaved word by word in `table[start:]`. Return a mask of the lanes whose count reaches `threshold`.
    """
    return _count_lanes(table, start, bitset, threshold, counts)


@kernel(inline="always")
def get_thread_time() -> float:
    """Return `time.thread_time()`, so that a long-running kernel can check its deadline."""
    return _get_thread_time()
