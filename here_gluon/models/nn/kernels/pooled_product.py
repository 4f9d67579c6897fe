"""An inference kernel for a hidden layer over a pooled vector's product with a gathered one.

    w · relu(W (Σ_j β_j x_j * y) + Σ_j β_j a_j + b) + bias

As separate operators, it writes and reads five (pairs, width) arrays, which takes as long as the product with W.
The kernel is chosen only where a graph has exactly this structure.
"""

from functools import cache
from importlib import import_module
from types import ModuleType
from typing import override

import numpy as np

from here_gluon.models.nn.expression import Node, Shape
from here_gluon.models.nn.kernels.custom_operator import create_kernel_node, get_kernel_name
from here_gluon.models.nn.kernels.functions import KERNELS, Array, Kernel, validate_shape
from here_gluon.models.nn.kernels.panels import WIDTH, pack_panels
from here_gluon.models.nn.primitives import is_gather


@cache
def _load_loops() -> ModuleType:
    return import_module("here_gluon.models.nn.kernels.pooled_product_numba")


class PackedTranspose(Kernel):
    """W (u, k) -> the panels of Wᵀ, (⌈u / WIDTH⌉, k, WIDTH). As a node of its own, it is computed once."""

    @override
    def infer_shape(self, *shapes: Shape) -> Shape:
        return (-(-shapes[0][0] // WIDTH), shapes[0][1], WIDTH)

    @override
    def compute_output(self, output: Array, *inputs: Array) -> None:
        output[:] = pack_panels(inputs[0].T)


class PooledProduct(Kernel):
    """w, bias, W's panels, β, x, a, the members' rows of x and a, offsets, y, y_index, b, b_index -> (P, 1)."""

    @override
    def infer_shape(self, *shapes: Shape) -> Shape:
        w, _, panels, beta, x, a, members, offsets, y, y_index, b, b_index = shapes
        pair_count = offsets[0] - 1
        validate_shape("the pooled tables", (*x, *a), (x[0], panels[1], x[0], w[1]))
        validate_shape("the gathered rows", (*y_index, *y[1:], *b_index, *b[1:]), (pair_count, x[1], pair_count, w[1]))
        validate_shape("the weights", beta, (*members, 1))
        return (pair_count, 1)

    @override
    def compute_output(self, output: Array, *inputs: Array) -> None:
        w, bias, panels, beta, x, a, members, offsets, y, y_index, b, b_index = inputs
        members, y_index, b_index = (index.astype(np.int32, copy=False) for index in (members, y_index, b_index))
        operands = (w.ravel(), bias[0], panels, beta.ravel(), x, a, members, offsets, y, y_index, b, b_index)
        _load_loops().compute_pooled_product(output.ravel(), operands)


KERNELS.update(packed_transpose=PackedTranspose, pooled_product=PooledProduct)


def _split_operands(node: Node, operators: tuple[str, ...]) -> tuple[Node, Node] | None:
    """Return the pooled operand of a commutative operator of two, and the other."""
    if node.operator not in operators or len(node.inputs) != 2:
        return None
    other, pooled = sorted(node.inputs, key=lambda x: get_kernel_name(x) == "gathered_weighted_sum")
    return (pooled, other) if get_kernel_name(pooled) == "gathered_weighted_sum" else None


def select_pooled_product(node: Node) -> Node | None:
    """Return the kernel's node if a lowered node has its structure."""
    if get_kernel_name(node) != "relu_dot" or len(node.inputs) != 5:
        return None
    w, bias, b, b_index, total = node.inputs
    if not (summands := _split_operands(total, ("add_n", "elemwise_add"))):
        return None
    pooled_a, product = summands
    if product.operator != "FullyConnected" or len(product.inputs) != 2:
        return None
    if not (factors := _split_operands(product.inputs[0], ("elemwise_mul",))) or not is_gather(factors[1]):
        return None
    beta, x, members, offsets = factors[0].inputs
    a = pooled_a.inputs[1]
    if pooled_a.inputs != (beta, a, members, offsets):
        return None
    panels = create_kernel_node("packed_transpose", product.inputs[1])
    return create_kernel_node(
        "pooled_product", w, bias, panels, beta, x, a, members, offsets, *factors[1].inputs, b, b_index
    )
