"""The CPU kernels on NumPy arrays: each one's output shape, output and gradients.

The loops are in `loops_numba`, which is imported on first use because numba takes half a second to load. They check
no bounds, so `infer_shape` rejects operands that do not fit, and the loops clip their indices as `take` does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import override

import numpy as np

from here_gluon.models.nn.expression import Shape

type Array = np.ndarray
type Gradients = Sequence[Array | None]  # One for each input; None where it is not needed.

SKIPPED = np.zeros((0, 0), np.float32)  # In place of a gradient that is not needed, so that one signature serves.


@cache
def _load_loops() -> ModuleType:
    return import_module("here_gluon.models.nn.kernels.loops_numba")


def _convert_index(index: Array | None, row_count: int) -> Array:
    return np.arange(row_count, dtype=np.int32) if index is None else index.astype(np.int32, copy=False)


def _get_or_skip(gradient: Array | None) -> Array:
    return SKIPPED if gradient is None else gradient


def validate_shape(operand: str, actual: Shape, expected: Shape) -> None:
    """Raise ValueError unless the shapes are equal."""
    if actual != expected:
        raise ValueError(f"The shape of {operand} is {actual}; expected {expected}.")


class Kernel:
    """A differentiable function of float32 and index arrays.

    Each operator of a graph has its own instance, so `compute_output` may save arrays for `add_gradients`.
    """

    def infer_shape(self, *shapes: Shape) -> Shape:
        """Return the output's shape for inputs of these shapes."""
        raise NotImplementedError

    def compute_output(self, output: Array, *inputs: Array) -> None:
        """Overwrite `output`."""
        raise NotImplementedError

    def add_gradients(self, gradients: Gradients, output_gradient: Array, output: Array, *inputs: Array) -> None:
        """Add each input's gradient to its entry of `gradients`."""
        raise NotImplementedError


class SegmentSoftmax(Kernel):
    """logits (M, 1), offsets (R + 1,) -> (M, 1). Rows past the last segment are 0."""

    @override
    def infer_shape(self, *shapes: Shape) -> Shape:
        validate_shape("segment_softmax's logits", shapes[0], (shapes[0][0], 1))
        return shapes[0]

    @override
    def compute_output(self, output: Array, *inputs: Array) -> None:
        _load_loops().compute_softmax(output.ravel(), inputs[0].ravel(), inputs[1])

    @override
    def add_gradients(self, gradients: Gradients, output_gradient: Array, output: Array, *inputs: Array) -> None:
        if gradients[0] is not None:
            _load_loops().add_softmax_gradient(gradients[0].ravel(), output_gradient.ravel(), output.ravel(), inputs[1])


class GatheredWeightedSum(Kernel):
    """weights (M, 1), table (rows, k), index (M,), offsets (R + 1,) -> Σ_j weights_j table[index_j], (R, k)."""

    def _unpack_inputs(self, inputs: Sequence[Array]) -> tuple[Array, ...]:
        weights, table, index, offsets = inputs
        return weights.ravel(), table, _convert_index(index, len(table)), offsets

    @override
    def infer_shape(self, *shapes: Shape) -> Shape:
        weights, table, index, offsets = shapes
        validate_shape("weighted_sum's weights", weights, (*index, 1))
        validate_shape("weighted_sum's rows", table, (table[0], table[-1]))
        return (offsets[0] - 1, table[1])

    @override
    def compute_output(self, output: Array, *inputs: Array) -> None:
        _load_loops().compute_weighted_sum(output, *self._unpack_inputs(inputs))

    @override
    def add_gradients(self, gradients: Gradients, output_gradient: Array, output: Array, *inputs: Array) -> None:
        loops = _load_loops()
        weight_gradient, table_gradient = map(_get_or_skip, gradients[:2])
        loops.add_weighted_sum_gradients(
            weight_gradient.ravel(),
            table_gradient,
            output_gradient,
            *self._unpack_inputs(inputs),
            loops.split_width(output.shape[1]),
        )


class WeightedSum(GatheredWeightedSum):
    """weights (M, 1), rows (M, k), offsets (R + 1,) -> Σ_j weights_j rows_j, (R, k)."""

    @override
    def _unpack_inputs(self, inputs: Sequence[Array]) -> tuple[Array, ...]:
        weights, rows, offsets = inputs[:3]
        return weights.ravel(), rows, _convert_index(None, len(rows)), offsets

    @override
    def infer_shape(self, *shapes: Shape) -> Shape:
        weights, rows, offsets = shapes[:3]
        return super().infer_shape(weights, rows, rows[:1], offsets)


class ReluDot(Kernel):
    """w (1, v), bias (1,), b (rows, v), b_index (M,), a (rows, v), a_index (M,) -> (M, 1).

    The output is w · relu(a[a_index] + b[b_index]) + bias. Without `a_index`, `a` has M rows. With several,
    a[first][second] is meant.
    """

    def _unpack_inputs(self, inputs: Sequence[Array]) -> tuple[Array, ...]:
        w, _, b, b_index, a, *a_indices = inputs
        a_index = _convert_index(a_indices[0] if a_indices else None, len(a))
        for index in a_indices[1:]:
            a_index = _load_loops().compose_indices(a_index, _convert_index(index, 0))
        return w.ravel(), a, a_index, b, _convert_index(b_index, len(b))

    @override
    def infer_shape(self, *shapes: Shape) -> Shape:
        w, _, b, b_index, a, *a_indices = shapes
        validate_shape("the first summand", (*(a_indices[-1] if a_indices else a[:1]), *a[1:]), (*b_index, w[1]))
        validate_shape("the second summand", (*b_index, *b[1:]), (b_index[0], w[1]))
        return (b_index[0], 1)

    @override
    def compute_output(self, output: Array, *inputs: Array) -> None:
        _load_loops().compute_relu_dot(output.ravel(), *self._unpack_inputs(inputs), inputs[1][0])

    @override
    def add_gradients(self, gradients: Gradients, output_gradient: Array, output: Array, *inputs: Array) -> None:
        loops = _load_loops()
        w_gradient, b_gradient, a_gradient = (
            np.zeros_like(inputs[index]) if (gradient := gradients[index]) is None else gradient for index in (0, 2, 4)
        )
        loops.add_relu_dot_gradients(
            w_gradient.ravel(),
            a_gradient,
            b_gradient,
            output_gradient.ravel(),
            *self._unpack_inputs(inputs),
            loops.split_width(w_gradient.size),
        )
        if (bias_gradient := gradients[1]) is not None:
            bias_gradient += output_gradient.sum()


@dataclass
class LayerNorm(Kernel):
    """x (rows, k), gain (k,), shift (k,) -> (rows, k). MXNet's own is built from its slow reductions."""

    epsilon: float

    @override
    def infer_shape(self, *shapes: Shape) -> Shape:
        x, gain, shift = shapes
        validate_shape("LayerNorm's gain and shift", (*gain, *shift), (x[1], x[1]))
        return x

    @override
    def compute_output(self, output: Array, *inputs: Array) -> None:
        _load_loops().compute_layer_norm(output, *inputs, np.float32(self.epsilon))

    @override
    def add_gradients(self, gradients: Gradients, output_gradient: Array, output: Array, *inputs: Array) -> None:
        x_gradient, gain_gradient, shift_gradient = (
            np.zeros_like(x) if gradient is None else gradient for gradient, x in zip(gradients, inputs, strict=True)
        )
        _load_loops().add_layer_norm_gradients(
            x_gradient, gain_gradient, shift_gradient, output_gradient, *inputs[:2], np.float32(self.epsilon)
        )


# `primitives.bind_kernel` adds those that a block calls by name. `lowering` selects these by pattern.
KERNELS: dict[str, type[Kernel]] = {
    "gathered_weighted_sum": GatheredWeightedSum,
    "relu_dot": ReluDot,
    "layer_norm": LayerNorm,
}
