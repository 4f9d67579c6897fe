"""Runs the kernels of `functions` inside an MXNet graph, as one custom operator with a gradient."""

import ctypes
import signal
import threading
from ast import literal_eval
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np

from here_gluon.models.nn.expression import Node, Shape, create_node
from here_gluon.models.nn.kernels.functions import KERNELS, Kernel
from here_gluon.runtime import Tensor, mx, nd
from here_gluon.system.signals import TERMINATION_SIGNALS

OPERATOR_TYPE = "here_gluon_kernel"
HOST = mx.cpu()


class _HostMemory:
    """Exposes an NDArray's memory to NumPy, and keeps it alive. DLPack would be read-only in NumPy 1."""

    def __init__(self, tensor: Tensor, shape: Shape, dtype: type) -> None:
        address = ctypes.c_void_p()
        mx.base.check_call(mx.base._LIB.MXNDArrayGetData(tensor.handle, ctypes.byref(address)))
        self.tensor = tensor
        self.__array_interface__ = {
            "version": 3,
            "data": (address.value, False),
            "shape": shape,
            "typestr": np.dtype(dtype).str,
        }


def view_as_array(tensor: Tensor) -> np.ndarray:
    """Return a writable view of a CPU tensor. The caller must ensure that no operator is still writing to it."""
    return np.asarray(_HostMemory(tensor, tensor.shape, tensor.dtype))


def allocate_tensor(shape: Shape, dtype: type = np.float32, context: mx.Context = HOST) -> tuple[Tensor, np.ndarray]:
    """Return an uninitialized CPU tensor and its view. It runs no operator, and is faster than `nd.from_numpy`."""
    tensor = nd.NDArray(nd.ndarray._new_alloc_handle(shape, context, False, dtype))
    return tensor, np.asarray(_HostMemory(tensor, shape, dtype)) if all(shape) else np.empty(shape, dtype)


@contextmanager
def defer_signals() -> Iterator[None]:
    """Postpone the Python handlers of SIGINT, SIGTERM and SIGHUP until the scope ends.

    MXNet runs a kernel through a C callback, where a KeyboardInterrupt would be lost and would fail the operator.
    """
    if threading.current_thread() is not threading.main_thread():  # Handlers run only in the main thread.
        yield
        return
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, *TERMINATION_SIGNALS)
        if callable(signal.getsignal(number))
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for received_number in received:
            signal.raise_signal(received_number)


def create_kernel_symbol(kernel: str, *inputs: Tensor, **options: object) -> Tensor:
    """Return the symbol of KERNELS[kernel](**options) on `inputs`."""
    return mx.sym.Custom(*inputs, op_type=OPERATOR_TYPE, kernel=kernel, input_count=len(inputs), options=repr(options))


def create_kernel_node(kernel: str, *inputs: Node, **options: object) -> Node:
    """Return the node of KERNELS[kernel](**options) on `inputs`."""
    return create_node(
        "Custom", *inputs, op_type=OPERATOR_TYPE, kernel=kernel, input_count=len(inputs), options=options
    )


def get_kernel_name(node: Node) -> str | None:
    """Return the node's key in KERNELS, or None if it is another operator."""
    return node.attributes["kernel"] if node.attributes.get("op_type") == OPERATOR_TYPE else None


def parse_options(attributes: Mapping[str, str]) -> dict[str, Any]:
    """Return the options in a kernel node's attributes."""
    return literal_eval(attributes["options"])


def create_kernel(attributes: Mapping[str, str]) -> Kernel:
    """Return the kernel that a node's attributes describe."""
    return KERNELS[attributes["kernel"]](**parse_options(attributes))


class _KernelOperator(mx.operator.CustomOp):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self.kernel = kernel

    def forward(self, is_train: bool, req: Sequence[str], in_data: list, out_data: list, aux: list) -> None:
        if req[0] != "null":
            self.kernel.compute_output(view_as_array(out_data[0]), *map(view_as_array, in_data))

    def backward(
        self, req: Sequence[str], out_grad: list, in_data: list, out_data: list, in_grad: list, aux: list
    ) -> None:
        gradients = [None if mode == "null" else view_as_array(x) for mode, x in zip(req, in_grad, strict=True)]
        for mode, gradient in zip(req, gradients, strict=True):
            if gradient is not None and mode != "add":
                gradient.fill(0)
        arrays = map(view_as_array, (out_grad[0], out_data[0], *in_data))
        self.kernel.add_gradients(gradients, *arrays)


@mx.operator.register(OPERATOR_TYPE)
class _KernelProperties(mx.operator.CustomOpProp):
    def __init__(self, **attributes: str) -> None:
        super().__init__()
        self.kernel = create_kernel(attributes)
        self.input_count = int(attributes["input_count"])

    def list_arguments(self) -> list[str]:
        return [f"input_{index}" for index in range(self.input_count)]

    def infer_shape(self, in_shape: Sequence[Shape]) -> tuple[Any, ...]:
        return in_shape, [self.kernel.infer_shape(*map(tuple, in_shape))], []

    def infer_type(self, in_type: Sequence[type]) -> tuple[Any, ...]:
        return in_type, [np.float32], []

    def create_operator(self, ctx: mx.Context, in_shapes: Any, in_dtypes: Any) -> _KernelOperator:
        if ctx.device_type != "cpu":
            raise ValueError(f"On {ctx}, a hybridized block with segment primitives must run inside a StaticGraph.")
        return _KernelOperator(copy(self.kernel))  # A kernel may save arrays for its backward pass.
