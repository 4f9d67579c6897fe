"""A register-blocked matrix product for use inside numba kernels.

BLAS repacks both operands at every call, which costs it a third to two thirds of its rate on a kernel's small products.
"""

from typing import Any

from llvmlite import ir
from numba import float32, types
from numba.core import cgutils
from numba.extending import intrinsic

from here_gluon.models.nn.kernels.panels import WIDTH, Array
from here_gluon.models.nn.kernels.simd import LLVM_VECTOR, compile_serial, emit_broadcast, emit_load, emit_store

MATRIX = float32[:, :]


def _define_tile_product(row_count: int, is_masked: bool) -> Any:
    """Return an intrinsic for C[i : i + row_count, j : j + WIDTH] (+)= A[i : i + row_count] B[:, j : j + WIDTH].

    Rows past the end repeat the last row. With `is_masked`, columns past the end are neither read nor written.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        A, B, C = (context.make_array(signature.args[n])(context, builder, arguments[n]) for n in range(3))
        i, j, accumulate = arguments[3:]
        depth = cgutils.unpack_tuple(builder, A.shape)[1]
        total_rows, total_columns = cgutils.unpack_tuple(builder, C.shape)
        count = builder.sub(total_columns, j) if is_masked else None

        def get_pointer(array: Any, row: Any, column: Any, element_type: Any = LLVM_VECTOR) -> Any:
            row_stride, column_stride = cgutils.unpack_tuple(builder, array.strides)
            offset = builder.add(builder.mul(row, row_stride), builder.mul(column, column_stride))
            return cgutils.pointer_add(builder, array.data, offset, element_type.as_pointer())

        last_row = builder.sub(total_rows, i.type(1))
        rows = [builder.add(i, i.type(offset)) for offset in range(row_count)]
        rows = [builder.select(builder.icmp_signed("<", row, last_row), row, last_row) for row in rows]
        sums = [(row, cgutils.alloca_once_value(builder, LLVM_VECTOR(None))) for row in rows]
        with builder.if_then(accumulate):
            for row, total in sums:
                builder.store(emit_load(builder, get_pointer(C, row, j), count), total)
        with cgutils.for_range(builder, depth) as loop:
            b = emit_load(builder, get_pointer(B, loop.index, j), count)
            for row, total in sums:
                a = emit_broadcast(builder, builder.load(get_pointer(A, row, loop.index, ir.FloatType())))
                product = builder.fmul(a, b, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for row, total in sums:
            emit_store(builder, builder.load(total), get_pointer(C, row, j), count)

    @intrinsic
    def multiply_tile(typing_context: Any, A: Any, B: Any, C: Any, i: Any, j: Any, accumulate: Any) -> Any:
        return types.void(A, B, C, types.int64, types.int64, types.boolean), generate_code

    return multiply_tile


_multiply_six_rows = _define_tile_product(6, is_masked=False)  # Its sums fill 12 of the 16 AVX2 registers.
_multiply_four_rows = _define_tile_product(4, is_masked=False)
_multiply_masked = _define_tile_product(4, is_masked=True)


def _compile_once(*argument_types: Any) -> Any:
    """Compile for these types only, so that callers with contiguous arrays do not each compile another copy."""

    def compile_function(function: Any) -> Any:
        dispatcher = compile_serial(function)
        dispatcher.compile(types.void(*argument_types))
        dispatcher.disable_compile()
        return dispatcher

    return compile_function


@_compile_once(MATRIX, MATRIX, MATRIX, types.boolean)
def multiply_matrices(A: Array, B: Array, C: Array, accumulate: bool) -> None:
    """Set C = A B, or add A B to C, on one thread. The rows of B and C must be contiguous; A may have any strides."""
    row_count, column_count = C.shape
    full_column_count = column_count // WIDTH * WIDTH
    i = 0
    while i < row_count:
        if row_count - i in (1, 2, 3, 4, 7, 8):
            for j in range(0, full_column_count, WIDTH):
                _multiply_four_rows(A, B, C, i, j, accumulate)
            i += 4
        else:
            for j in range(0, full_column_count, WIDTH):
                _multiply_six_rows(A, B, C, i, j, accumulate)
            i += 6
    if full_column_count < column_count:
        for i in range(0, row_count, 4):
            _multiply_masked(A, B, C, i, full_column_count, accumulate)


@_compile_once(MATRIX, float32[:, :, ::1], MATRIX, types.boolean)
def multiply_packed(A: Array, panels: Array, C: Array, accumulate: bool) -> None:
    """As `multiply_matrices`, with B from `pack_panels`, which is read sequentially."""
    for panel in range(len(panels)):
        multiply_matrices(A, panels[panel], C[:, panel * WIDTH : (panel + 1) * WIDTH], accumulate)
