"""The operators in which an equation over words, edges or pairs is written as printed.

Tensors hold one row for each term of a sum: M rows for the members of R segments. Run eagerly, each function computes
what its docstring says with Gluon operators. Traced, it leaves one node that `factoring` and `lowering` recognize.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from here_gluon.models.batching import Segments
from here_gluon.models.nn.expression import Node
from here_gluon.models.nn.kernels.custom_operator import create_kernel_symbol
from here_gluon.models.nn.kernels.functions import KERNELS, Kernel, SegmentSoftmax, WeightedSum
from here_gluon.models.nn.layers import compute_batched_weighted_sum, masked_softmax
from here_gluon.runtime import Ops, Tensor, mx

GATHER_ATTRIBUTE = "__gather__"

type Primitive = Callable[..., Tensor]

PORTABLE_FORMS: dict[str, Primitive] = {}  # By kernel name.


def bind_kernel(name: str, kernel_class: type[Kernel]) -> Callable[[Primitive], Primitive]:
    """Make `function(F, *tensors, **options)` a primitive that runs as `kernel_class(**options)` in a CPU graph.

    The function, in Gluon operators, defines the result, and runs eagerly and on a GPU. Options are Python literals.
    """

    def register_function(function: Primitive) -> Primitive:
        KERNELS[name] = kernel_class
        PORTABLE_FORMS[name] = function

        @wraps(function)
        def call_primitive(F: Ops, *tensors: Tensor, **options: Any) -> Tensor:
            return create_kernel_symbol(name, *tensors, **options) if F is mx.sym else function(F, *tensors, **options)

        return call_primitive

    return register_function


def concatenate(F: Ops, *parts: Tensor) -> Tensor:
    """Return [x_1 ⊕ x_2 ⊕ …] for each row: (rows, k_1), (rows, k_2), … -> (rows, k_1 + k_2 + …)."""
    return F.concat(*parts, dim=1)


def gather(F: Ops, table: Tensor, index: Tensor) -> Tensor:
    """Return table[index], for an index that repeats rows: (rows, k), (M,) -> (M, k).

    Unlike `F.take`, it lets a later product with a matrix be computed on the table.
    """
    return F.take(table, index, attr={GATHER_ATTRIBUTE: "1"}) if F is mx.sym else F.take(table, index)


def is_gather(node: Node) -> bool:
    """Whether `gather` made this node."""
    return node.operator == "take" and GATHER_ATTRIBUTE in node.attributes


def segment_softmax(F: Ops, logits: Tensor, segments: Segments) -> Tensor:
    """Return exp(x_j) / Σ_i exp(x_i), where i runs over the segment of j: (M, 1) -> (M, 1)."""
    return _compute_softmax(F, logits, segments.offsets, segments.padded_indices, segments.mask, segments.flat_indices)


def weighted_sum(F: Ops, weights: Tensor, rows: Tensor, segments: Segments) -> Tensor:
    """Return Σ_j weights_j rows_j over each segment, or zero for an empty one: (M, 1), (M, k) -> (R, k)."""
    return _compute_weighted_sum(F, weights, rows, segments.offsets, segments.padded_indices, segments.mask)


def segment_sum(F: Ops, rows: Tensor, segments: Segments) -> Tensor:
    """Return Σ_j rows_j over each segment: (M, k) -> (R, k)."""
    ones = F.cast(F.ones_like(segments.segment_ids), "float32")
    return weighted_sum(F, F.BlockGrad(F.expand_dims(ones, axis=1)), rows, segments)


def segment_mean(F: Ops, rows: Tensor, segments: Segments) -> Tensor:
    """Return the mean of each segment's rows, or zero for an empty segment: (M, k) -> (R, k)."""
    lengths = F.maximum(F.sum(segments.mask, axis=1, keepdims=True), 1)
    return weighted_sum(F, F.BlockGrad(F.take(1 / lengths, segments.segment_ids)), rows, segments)


def _pad_scalars(F: Ops, scalars: Tensor, padded_indices: Tensor) -> Tensor:
    """(M, 1) -> (R, W)"""
    return F.reshape(gather(F, scalars, padded_indices), shape=(0, 0))


@bind_kernel("segment_softmax", SegmentSoftmax)
def _compute_softmax(
    F: Ops, logits: Tensor, offsets: Tensor, padded_indices: Tensor, mask: Tensor, flat_indices: Tensor
) -> Tensor:
    weights = masked_softmax(F, _pad_scalars(F, logits, padded_indices), F.BlockGrad(mask))
    return gather(F, F.reshape(weights, shape=(-1, 1)), flat_indices)


@bind_kernel("weighted_sum", WeightedSum)
def _compute_weighted_sum(
    F: Ops, weights: Tensor, rows: Tensor, offsets: Tensor, padded_indices: Tensor, mask: Tensor
) -> Tensor:
    padded_weights = _pad_scalars(F, weights, padded_indices) * F.BlockGrad(mask)
    return compute_batched_weighted_sum(F, padded_weights, gather(F, rows, padded_indices))
