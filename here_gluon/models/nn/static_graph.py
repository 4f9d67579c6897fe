"""Runs a function of blocks as one static graph."""

import warnings
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

import numpy as np

from here_gluon.models.nn.expression import build_symbols, parse_symbols
from here_gluon.models.nn.factoring import factor_products
from here_gluon.models.nn.kernels.custom_operator import HOST, OPERATOR_TYPE, allocate_tensor, defer_signals
from here_gluon.models.nn.lowering import lower_primitives
from here_gluon.models.nn.primitives import GATHER_ATTRIBUTE
from here_gluon.runtime import HybridBlock, Ops, Tensor, mx
from here_gluon.system.cancellation import raise_if_cancelled


def flatten_tree(tree: Any) -> list[Any]:
    """Return the arrays in nested tuples and lists. None is skipped."""
    if isinstance(tree, tuple | list):
        return [leaf for branch in tree for leaf in flatten_tree(branch)]
    return [] if tree is None else [tree]


def unflatten_tree(tree: Any, new_leaves: Iterator[Any]) -> Any:
    """Return the nesting of `tree` around `new_leaves`."""
    if not isinstance(tree, tuple | list):
        return None if tree is None else next(new_leaves)
    branches = [unflatten_tree(branch, new_leaves) for branch in tree]
    return type(tree)(*branches) if hasattr(tree, "_fields") else type(tree)(branches)


def to_device(array: np.ndarray, context: mx.Context) -> Tensor:
    """Copy an array to `context`. Integers become int32, and other types float32."""
    tensor, view = allocate_tensor(array.shape, np.int32 if array.dtype.kind in "iu" else np.float32)
    view[...] = array
    return tensor if context == HOST else tensor.as_in_context(context)


class StaticGraph(HybridBlock):
    """`function(F, *inputs)`, hybridized, with its products factored and its primitives lowered for the device.

    Gluon passes on only flat arrays; this restores the inputs' named tuples.
    """

    def __init__(self, owner: HybridBlock, function: Callable[..., Any], hybridize: bool = True) -> None:
        super().__init__()
        self.owner = owner  # Registers the parameters that the function reads.
        self.constant_input_indices: Container[int] = ()  # The inputs that take no gradient in a backward pass.
        self._function = function
        self._input_tree: Any = None
        self._input_shapes: list[tuple[int, ...]] = []
        # Only this block is hybridized: the owner's children are traced into it, and other graphs may share them.
        self._active = hybridize
        self._flags = [("static_alloc", True), ("static_shape", True)]

    def run(self, *inputs: Any) -> Any:
        """Return the function's outputs for nested tuples of NDArrays. The first call traces it."""
        raise_if_cancelled()
        arrays = flatten_tree(inputs)
        with arrays[0].context, defer_signals():
            if self._cached_op is not None:
                return self._call_cached_op(*arrays)  # Skips Gluon's check of each array's device.
            if self._input_tree is not None:
                return self(*arrays)
            self._input_tree = unflatten_tree(inputs, iter(range(len(arrays))))
            self._input_shapes = [array.shape for array in arrays]
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", r"(?s).*(is|are) not used by any computation")
                return self(*arrays)

    def hybrid_forward(self, F: Ops, *arrays: Tensor) -> Any:
        """Call the function. While tracing, also rewrite its symbol."""
        # Under static_alloc, `x + an input without a gradient` can silently get a wrong one (apache/mxnet#20293).
        inputs = (F.BlockGrad(x) if index in self.constant_input_indices else x for index, x in enumerate(arrays))
        outputs = self._function(F, *unflatten_tree(self._input_tree, inputs))
        if F is not mx.sym or not _has_primitives(symbols := flatten_tree(outputs)):
            return outputs
        shapes = {variable.name: shape for variable, shape in zip(arrays, self._input_shapes, strict=True)}
        nodes = lower_primitives(factor_products(parse_symbols(symbols, shapes)), mx.current_context())
        return unflatten_tree(outputs, iter(build_symbols(nodes)))


def _has_primitives(symbols: Sequence[Tensor]) -> bool:
    attributes = mx.sym.Group(symbols).tojson()
    return GATHER_ATTRIBUTE in attributes or OPERATOR_TYPE in attributes
