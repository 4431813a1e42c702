"""The inner loops that numba cannot express, written as LLVM vector instructions.

Their arguments are raw addresses, so the callers answer for shapes and bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

GROUP = 32  # Inputs that share one scale.
PANEL = 16  # Outputs computed together: two vectors of eight.
TILE = 4  # Rows computed together.

I16, I32, I64, F32 = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
SHORTS, INTS, FLOATS = ir.VectorType(I16, 16), ir.VectorType(I32, 8), ir.VectorType(F32, 8)
FAST = ("fast",)


class Emitter:
    """Shorthand over llvmlite's builder."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def at(self, address: Any, kind: Any, index: Any) -> Any:
        pointer = self.builder.inttoptr(address, ir.PointerType())
        index = I64(index) if isinstance(index, int) else index
        return self.builder.gep(pointer, [index], source_etype=kind)

    def load(self, address: Any, kind: Any, index: int = 0) -> Any:
        return self.builder.load(self.at(address, kind, index), typ=kind, align=2)

    def store(self, value: Any, address: Any, index: int = 0) -> None:
        self.builder.store(value, self.at(address, value.type, index), align=2)

    def advance(self, address: Any, count: Any, size: int) -> Any:
        return self.builder.add(address, self.builder.mul(count, I64(size)))

    def call(self, name: str, result: Any, *args: Any, flags: tuple[str, ...] = ()) -> Any:
        signature = ir.FunctionType(result, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}")
        return self.builder.call(function, args, fastmath=flags)

    def spread(self, value: Any, lanes: int = 8) -> Any:
        vector = self.builder.insert_element(ir.VectorType(value.type, lanes)(None), value, I32(0))
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(I32, lanes)(None))

    def prefetch(self, address: Any, line: int) -> None:
        pointer = self.at(address, I64, 8 * line)
        self.call("prefetch.p0", ir.VoidType(), pointer, I32(0), I32(2), I32(1))

    def pin(self, value: Any) -> Any:
        """Stop LLVM from reordering a sum, which would push running totals out of registers."""
        return self.builder.asm(ir.FunctionType(INTS, [INTS]), "", "=x,0", [value], True)


@intrinsic
def floats_at(_context: Any, _address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float32)(types.int64), build


@intrinsic(prefer_literal=True)
def quantise(_context: Any, count: Any, source: Any, target: Any, norm: Any) -> Any:
    """Write a literal number of floats as int16s of at most this norm, and return their scale."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        emit, n = Emitter(builder), count.literal_value
        floats = ir.VectorType(F32, n)
        values = emit.load(args[1], floats)
        squares = builder.fmul(values, values)
        peak = emit.call(f"vector.reduce.fmax.v{n}f32", F32, squares, flags=FAST)
        total = emit.call(f"vector.reduce.fadd.v{n}f32", F32, F32(2**-60), squares, flags=FAST)
        ceiling = builder.fmul(args[3], args[3])
        limits = builder.fmul(peak, F32(32_766**-2)), builder.fdiv(total, ceiling)
        scale = emit.call("sqrt.f32", F32, emit.call("maxnum.f32", F32, *limits, flags=FAST))
        scaled = builder.fmul(values, emit.spread(builder.fdiv(F32(1), scale), n))
        rounded = emit.call(f"rint.v{n}f32", floats, scaled)
        emit.store(builder.fptosi(rounded, ir.VectorType(I16, n)), args[2])
        return scale

    return types.float32(count, source, target, types.float32), build


@intrinsic(prefer_literal=True)
def multiply_tile(_context: Any, height: Any, _arguments: Any) -> Any:
    """Compute one panel of outputs for a literal number of rows. The arguments are:

    groups
    x: int16[group, TILE, GROUP], and xs, its scales: float[group, TILE]
    w: int16[group, GROUP / 2, PANEL, 2], and ws, its scales: float[group, PANEL]
    ahead: weights to prefetch, and lines, how many cache lines of each group
    bias: float[PANEL]
    out: float[PANEL], and stride, the bytes from one row of it to the next
    """

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        emit, rows = Emitter(builder), range(height.literal_value)
        arguments = cgutils.unpack_tuple(builder, args[1])
        groups, x, xs, w, ws, ahead, lines, bias, out, stride = arguments
        totals = {
            (row, half): cgutils.alloca_once_value(builder, emit.load(bias, FLOATS, half))
            for row in rows
            for half in range(2)
        }
        with cgutils.for_range(builder, groups) as loop:
            sizes = TILE * GROUP * 2, TILE * 4, GROUP * PANEL * 2, PANEL * 4, GROUP * PANEL * 2
            x, xs, w, ws, ahead = map(emit.advance, (x, xs, w, ws, ahead), [loop.index] * 5, sizes)
            with cgutils.for_range(builder, lines) as line:
                emit.prefetch(emit.advance(ahead, line.index, 64), 0)
            for (row, half), integer in _dot_group(emit, rows, x, w).items():
                scaled = builder.fmul(builder.sitofp(integer, FLOATS), emit.load(ws, FLOATS, half))
                scale, total = emit.spread(emit.load(xs, F32, row)), totals[row, half]
                builder.store(
                    emit.call("fma.v8f32", FLOATS, scaled, scale, builder.load(total)), total
                )
        for (row, half), total in totals.items():
            emit.store(builder.load(total), emit.advance(out, stride, row), half)

    return types.void(height, types.UniTuple(types.uint64, 10)), build


@intrinsic(prefer_literal=True)
def dot(_context: Any, count: Any, left: Any, right: Any, ahead: Any) -> Any:
    """The dot product of a literal number of int16s, a multiple of 16. Prefetches `ahead`."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        emit, total = Emitter(builder), FLOATS(None)
        for line in range(count.literal_value // 32):
            emit.prefetch(args[3], line)
            emit.prefetch(args[2], line + 16)
        for i in range(count.literal_value // 16):
            both = emit.load(args[1], SHORTS, i), emit.load(args[2], SHORTS, i)
            pairs = builder.sitofp(emit.call("x86.avx2.pmadd.wd", INTS, *both), FLOATS)
            total = builder.fadd(total, pairs, flags=FAST)
        return emit.call("vector.reduce.fadd.v8f32", F32, F32(0), total, flags=FAST)

    return types.float32(count, left, right, ahead), build


@intrinsic(prefer_literal=True)
def weighted_sum(_context: Any, width: Any, _arguments: Any) -> Any:
    """Sum rows of a literal number of int16s. The arguments: count, weights, rows, stride, out."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        emit, n = Emitter(builder), width.literal_value
        count, weights, rows, stride, out = cgutils.unpack_tuple(builder, args[1])
        floats = ir.VectorType(F32, n)
        total = cgutils.alloca_once_value(builder, floats(None))
        with cgutils.for_range(builder, count) as loop:
            row = emit.load(
                builder.add(rows, builder.mul(loop.index, stride)), ir.VectorType(I16, n)
            )
            weight = emit.spread(emit.load(emit.advance(weights, loop.index, 4), F32), n)
            terms = weight, builder.sitofp(row, floats), builder.load(total)
            builder.store(emit.call(f"fma.v{n}f32", floats, *terms), total)
        emit.store(builder.load(total), out)

    return types.void(width, types.UniTuple(types.uint64, 5)), build


def _dot_group(emit: Emitter, rows: range, x: Any, w: Any) -> dict[tuple[int, int], Any]:
    """Integer dot products over one group, for each row and each half of the panel."""
    dots = {(row, half): INTS(None) for row in rows for half in range(2)}
    for pair in range(GROUP // 2):
        weights = [emit.load(w, SHORTS, 2 * pair + half) for half in range(2)]
        for row in rows:
            inputs = emit.spread(emit.load(x, I32, row * GROUP // 2 + pair))
            for half in range(2):
                both = emit.builder.bitcast(inputs, SHORTS), weights[half]
                products = emit.call("x86.avx2.pmadd.wd", INTS, *both)
                dots[row, half] = emit.pin(emit.builder.add(dots[row, half], products))
    return dots
