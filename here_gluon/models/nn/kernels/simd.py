"""A vector of 16 floats for numba kernels, with arithmetic and activations.

LLVM's auto-vectorizer leaves up to a third of a 100-element row to a scalar loop, and cannot vectorize libm's tanh.
numba's disk cache is keyed on each kernel's own file: after editing this one, delete the `__pycache__` directories.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from here_gluon.models.nn.kernels.panels import WIDTH
from here_gluon.system.jit import compile_kernel

type Vector = Any  # Exists only inside compiled code.

INT32 = ir.IntType(32)
LLVM_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
LLVM_INDICES = ir.VectorType(INT32, WIDTH)

# A minimax fit of tanh(x) = x P(x²) / Q(x²) on [0, TANH_LIMIT]. Its absolute error in float32 is below 4e-7.
TANH_LIMIT = 7.9
P1, P2, P3, P4 = 0.13449891, 0.0035781215, 2.2008713e-05, 1.540718e-08
Q1, Q2, Q3, Q4 = 0.4678322, 0.026188936, 0.00034222193, 8.5904276e-07

define_intrinsic: Any = intrinsic  # Callers omit the typing context, which a type checker would require.
compile_serial: Any = compile_kernel(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
compile_parallel: Any = compile_kernel(nogil=True, error_model="numpy", no_cfunc_wrapper=True, parallel=True)
# For a function that only compiled code calls. It is cached as part of its callers.
compile_helper: Any = njit(error_model="numpy", no_cfunc_wrapper=True, no_cpython_wrapper=True, forceinline=True)  # type: ignore[call-overload]


class _VectorType(types.Type):
    pass


VECTOR = _VectorType("here_gluon_vector")
register_model(_VectorType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, LLVM_VECTOR))


def emit_broadcast(builder: Any, scalar: Any) -> Any:
    """Emit an LLVM vector of WIDTH copies of `scalar`."""
    zeros = ir.Constant(ir.VectorType(scalar.type, WIDTH), None)
    return builder.shuffle_vector(builder.insert_element(zeros, scalar, INT32(0)), zeros, LLVM_INDICES(None))


def _emit_call(builder: Any, name: str, result_type: Any, *operands: Any, **flags: Any) -> Any:
    function_type = ir.FunctionType(result_type, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), operands, **flags)


def _emit_mask(builder: Any, count: Any) -> Any:
    counts = emit_broadcast(builder, builder.trunc(count, INT32))
    return builder.icmp_signed("<", LLVM_INDICES(list(range(WIDTH))), counts)


def emit_load(builder: Any, pointer: Any, count: Any = None) -> Any:
    """Emit a load of WIDTH floats, or of the first `count` with zeros after them."""
    if count is None:
        return builder.load(pointer, align=4)
    operands = pointer, INT32(4), _emit_mask(builder, count), LLVM_VECTOR(None)
    return _emit_call(builder, f"llvm.masked.load.v{WIDTH}f32.p0", LLVM_VECTOR, *operands)


def emit_store(builder: Any, vector: Any, pointer: Any, count: Any = None) -> None:
    """Emit a store of WIDTH floats, or of the first `count`."""
    if count is None:
        builder.store(vector, pointer, align=4)
    else:
        operands = vector, pointer, INT32(4), _emit_mask(builder, count)
        _emit_call(builder, f"llvm.masked.store.v{WIDTH}f32.p0", ir.VoidType(), *operands)


def _emit_access(context: Any, builder: Any, signature: Any, arguments: Any, emit: Callable[..., Any]) -> None:
    """Call `emit(pointer)` for array[index], or `emit(pointer, count)` where the row ends within WIDTH elements."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    elements = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [context.cast(builder, x, numba_type, types.intp) for x, numba_type in elements]
    pointer = builder.bitcast(
        cgutils.get_item_pointer(context, builder, array_type, array, index), LLVM_VECTOR.as_pointer()
    )
    count = builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], index[-1])
    with builder.if_else(builder.icmp_signed(">=", count, count.type(WIDTH)), likely=True) as (full, partial):
        with full:
            emit(pointer)
        with partial:
            emit(pointer, count)


@define_intrinsic
def load_vector(typing_context: Any, array: Any, index: Any) -> Any:
    """Return WIDTH elements of a contiguous row, from the tuple `index` on. Those past the row's end are 0."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = cgutils.alloca_once(builder, LLVM_VECTOR)
        _emit_access(context, builder, signature, arguments, lambda *x: builder.store(emit_load(builder, *x), result))
        return builder.load(result)

    return VECTOR(array, index), generate_code


@define_intrinsic
def store_vector(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """The inverse of `load_vector`. Nothing is written past the row's end."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _emit_access(context, builder, signature, arguments, lambda *x: emit_store(builder, arguments[2], *x))

    return types.void(array, index, VECTOR), generate_code


@define_intrinsic
def sum_elements(typing_context: Any, vector: Any) -> Any:
    """Return the sum of a vector's elements."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, scalar = f"llvm.vector.reduce.fadd.v{WIDTH}f32", ir.FloatType()
        return _emit_call(builder, name, scalar, scalar(0), *arguments, fastmath=("reassoc",))

    return types.float32(VECTOR), generate_code


def _define_binary(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """Return an element-wise intrinsic of two vectors or scalars. A scalar is broadcast as float32."""

    @define_intrinsic
    def apply_binary(typing_context: Any, x: Any, y: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands = (
                x if x_type == VECTOR else emit_broadcast(builder, context.cast(builder, x, x_type, types.float32))
                for x, x_type in zip(arguments, signature.args, strict=True)
            )
            return emit(builder, *operands)

        return VECTOR(x, y), generate_code

    return apply_binary


def _overload_operator(python_operator: Any, instruction: str) -> None:
    apply_binary = _define_binary(lambda builder, x, y: getattr(builder, instruction)(x, y, flags=["contract"]))
    implementation = overload(python_operator, jit_options={"forceinline": True})
    implementation(lambda x, y: (lambda x, y: apply_binary(x, y)) if VECTOR in (x, y) else None)


_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
_overload_operator(operator.truediv, "fdiv")
# A NaN in the first operand propagates.
select_max = _define_binary(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", y, x), y, x))
select_min = _define_binary(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", y, x), y, x))
is_greater = _define_binary(lambda builder, x, y: builder.uitofp(builder.fcmp_ordered(">", x, y), LLVM_VECTOR))


@compile_helper
def fill_vector(x: float) -> Vector:
    """Return WIDTH copies of x."""
    return select_max(x, x)


@compile_helper
def compute_tanh(x: Vector) -> Vector:
    """Return tanh(x)."""
    x = select_max(select_min(x, TANH_LIMIT), -TANH_LIMIT)
    y = x * x
    return x * (1.0 + y * (P1 + y * (P2 + y * (P3 + y * P4)))) / (1.0 + y * (Q1 + y * (Q2 + y * (Q3 + y * Q4))))


@compile_helper
def compute_sigmoid(x: Vector) -> Vector:
    """Return σ(x) = (1 + tanh(x / 2)) / 2."""
    return 0.5 + 0.5 * compute_tanh(0.5 * x)
