"""The CPU kernels of `nn.recurrent`: an LSTM and a bidirectional GRU whose input logits are already computed."""

from dataclasses import dataclass, field
from types import ModuleType
from typing import override

import numpy as np

from here_gluon.models.nn.expression import Shape
from here_gluon.models.nn.kernels.functions import Array, Gradients, Kernel
from here_gluon.models.nn.kernels.panels import WIDTH, allocate_aligned, pack_panels
from here_gluon.runtime import autograd
from here_gluon.system.threads import get_thread_count

LSTM_INPUT_SLOTS = np.array([0, 1, 2, 3])  # Where backpropagation leaves the gradient of each gate's input.
GRU_INPUT_SLOTS = np.array([0, 1, 3])


def load_loops() -> ModuleType:
    """Import the compiled loops on first use, since numba takes half a second to load."""
    from here_gluon.models.nn.kernels import recurrent_numba

    return recurrent_numba


def pad_gates(matrix: Array, gate_count: int) -> Array:
    """Pad each gate's rows of a (gates · size, columns) matrix to a multiple of WIDTH."""
    gates = matrix.reshape(gate_count, -1, matrix.shape[1])
    padding = -gates.shape[1] % WIDTH
    return np.pad(gates, ((0, 0), (0, padding), (0, 0))).reshape(-1, matrix.shape[1]) if padding else matrix


class _Recurrence:
    """One direction over one batch: its padded weights, its schedule, and the activations saved for backpropagation."""

    def __init__(self, U: Array, offsets: Array) -> None:
        """U is (gates · size, size)."""
        size = U.shape[1]
        gate_count = len(U) // size
        self.U = pad_gates(U, gate_count)
        self.schedule = offsets, np.argsort(-np.diff(offsets), kind="stable")
        saved_token_count = offsets[-1] if autograd.is_training() else 0
        self.saved = allocate_aligned(saved_token_count, gate_count + 2, len(self.U) // gate_count)

    def add_weight_gradient(self, gradient: Array) -> None:
        """After backpropagation, add to the gradient of U."""
        size = gradient.shape[1]
        thread_count = get_thread_count()
        partial_sums = np.zeros((thread_count, len(gradient) // size, size, self.saved.shape[2]), np.float32)
        load_loops().add_weight_gradient(thread_count, self.saved, partial_sums)
        for partial_sum in partial_sums:
            gradient += partial_sum[:, :, :size].reshape(gradient.shape)


def _get_rows(inputs: tuple[Array, ...], table_position: int) -> Array:
    """Return the index that follows a table in `inputs`, clipped as `take` clips it, or the identity without one."""
    row_count = len(inputs[table_position])
    if table_position + 1 == len(inputs):
        return np.arange(row_count, dtype=np.int32)
    return inputs[table_position + 1].clip(0, row_count - 1).astype(np.int32, copy=False)


@dataclass
class LstmKernel(Kernel):
    """U (4 size, size), offsets (R + 1,), x (rows, 4 size)[, x_index (M,)[, y, y_index]] -> last states (R, size).

    A token's input logits are x[x_index] + y[y_index].
    """

    recurrence: _Recurrence = field(init=False, repr=False)

    @override
    def infer_shape(self, *shapes: Shape) -> Shape:
        U, offsets = shapes[:2]
        return (offsets[0] - 1, U[1])

    @override
    def compute_output(self, output: Array, *inputs: Array) -> None:
        size = output.shape[1]
        self.recurrence = recurrence = _Recurrence(*inputs[:2])
        x = inputs[2].reshape(-1, 4, size)
        x_rows = _get_rows(inputs, 2)
        y = inputs[4].reshape(-1, 4, size) if len(inputs) > 4 else np.zeros_like(x[:1])
        y_rows = _get_rows(inputs, 4) if len(inputs) > 4 else np.zeros_like(x_rows)
        panels = pack_panels(recurrence.U.T)
        arguments = x, x_rows, y, y_rows, panels[:0], panels, *recurrence.schedule, output, recurrence.saved
        load_loops().run_lstm(get_thread_count(), *arguments)

    @override
    def add_gradients(self, gradients: Gradients, output_gradient: Array, output: Array, *inputs: Array) -> None:
        loops = load_loops()
        recurrence = self.recurrence
        panels = pack_panels(recurrence.U)
        loops.backpropagate_lstm(get_thread_count(), output_gradient, panels, *recurrence.schedule, recurrence.saved)
        if gradients[0] is not None:
            recurrence.add_weight_gradient(gradients[0])
        for position in range(2, len(inputs), 2):
            if (gradient := gradients[position]) is not None:
                by_gate = gradient.reshape(len(gradient), 4, -1)
                loops.add_input_gradient(recurrence.saved, LSTM_INPUT_SLOTS, _get_rows(inputs, position), by_gate)


@dataclass
class GruKernel(Kernel):
    """U (6 size, size), offsets (R + 1,), x (rows, 6 size)[, x_index (M,)] -> both directions' h (M, 2 size)."""

    recurrences: list[_Recurrence] = field(init=False, repr=False)

    @override
    def infer_shape(self, *shapes: Shape) -> Shape:
        return (shapes[-1][0], 2 * shapes[0][1])

    @override
    def compute_output(self, output: Array, *inputs: Array) -> None:
        U, offsets, x = inputs[:3]
        x = x.reshape(len(x), 2, 3, -1)
        rows = _get_rows(inputs, 2)
        self.recurrences = [_Recurrence(half, offsets) for half in np.split(U, 2)]
        for direction, (recurrence, states) in enumerate(zip(self.recurrences, np.hsplit(output, 2), strict=True)):
            arguments = x[:, direction], rows, pack_panels(recurrence.U.T), *recurrence.schedule, bool(direction)
            load_loops().run_gru(get_thread_count(), *arguments, states, recurrence.saved)
        output[offsets[-1] :] = 0

    @override
    def add_gradients(self, gradients: Gradients, output_gradient: Array, output: Array, *inputs: Array) -> None:
        loops = load_loops()
        U_gradient, _, x_gradient = gradients[:3]
        for direction, recurrence in enumerate(self.recurrences):
            arguments = np.hsplit(output_gradient, 2)[direction], pack_panels(recurrence.U), *recurrence.schedule
            loops.backpropagate_gru(get_thread_count(), *arguments, bool(direction), recurrence.saved)
            if U_gradient is not None:
                recurrence.add_weight_gradient(np.split(U_gradient, 2)[direction])
            if x_gradient is not None:
                by_gate = x_gradient.reshape(len(x_gradient), 2, 3, -1)[:, direction]
                loops.add_input_gradient(recurrence.saved, GRU_INPUT_SLOTS, _get_rows(inputs, 2), by_gate)
