"""The standard LSTM and GRU over sequences of unequal length, as primitives.

In Gluon they pad the sequences and call MXNet's fused RNN, which is cuDNN's on a GPU. On a CPU, compiled kernels skip
the padding, and W x is computed once for each distinct row of a gathered input.
"""

from typing import override

from here_gluon.models.batching import Segments
from here_gluon.models.nn.expression import Node, Shape
from here_gluon.models.nn.factoring import multiply_factored
from here_gluon.models.nn.kernels.custom_operator import create_kernel_node, get_kernel_name, parse_options
from here_gluon.models.nn.kernels.functions import KERNELS, Kernel
from here_gluon.models.nn.kernels.recurrent import GruKernel, LstmKernel
from here_gluon.models.nn.lowering import KERNEL_RULES
from here_gluon.models.nn.primitives import bind_kernel, gather, is_gather
from here_gluon.runtime import Ops, Tensor


def run_lstm(F: Ops, x: Tensor, W: Tensor, U: Tensor, b: Tensor, sequences: Segments, size: int) -> Tensor:
    """Return each sequence's last h, or 0 for an empty one: x (M, k) -> (R, size). h and m start at 0.

    [i; f; g; o] = W x + U h + b        m′ = σ(f) * m + σ(i) * tanh(g)        h′ = σ(o) * tanh(m′)
    """
    return _run_lstm(F, x, W, U, b, sequences.offsets, sequences.padded_indices, sequences.mask, size=size)


def run_bidirectional_gru(F: Ops, x: Tensor, W: Tensor, U: Tensor, b: Tensor, sequences: Segments, size: int) -> Tensor:
    """Return [forward h; backward h] of each member: x (M, k) -> (M, 2 size). Each h starts at 0.

        r = σ(W_r x + U_r h + b_r)             z = σ(W_z x + U_z h + b_z)
        h̃ = tanh(W_h x + r * (U_h h) + b_h)    h′ = (1 − z) * h + z * h̃

    W, U and b stack r, z and h̃ of the forward direction, and then those of the backward direction.
    """
    layout = sequences.offsets, sequences.padded_indices, sequences.mask, sequences.flat_indices
    return _run_gru(F, x, W, U, b, *layout, size=size)


class _Layer(Kernel):
    """A layer before `_select_recurrence` separates its input product. It only infers the shape."""

    def __init__(self, size: int) -> None:
        self.size = size


class _LstmLayer(_Layer):
    @override
    def infer_shape(self, *shapes: Shape) -> Shape:
        return (shapes[4][0] - 1, self.size)


class _GruLayer(_Layer):
    @override
    def infer_shape(self, *shapes: Shape) -> Shape:
        return (shapes[0][0], 2 * self.size)


def _count_steps(F: Ops, mask: Tensor) -> Tensor:
    """Return each sequence's length (R,), raised to 1, since the sequence operators reject 0."""
    return F.BlockGrad(F.maximum(F.sum(mask, axis=1), 1))


def _run_fused(F: Ops, mode: str, x: Tensor, W: Tensor, U: Tensor, b: Tensor, mask: Tensor, size: int) -> Tensor:
    """Run one direction over x (W, R, k) -> (W, R, size). Padding must follow a sequence's last member."""
    parameters = F.concat(F.reshape(W, shape=(-1,)), F.reshape(U, shape=(-1,)), b, F.BlockGrad(F.zeros_like(b)), dim=0)
    column = F.reshape(F.slice_axis(mask, axis=1, begin=0, end=1), shape=(1, -1, 1))
    initial_state = F.BlockGrad(F.zeros_like(F.broadcast_axis(column, axis=2, size=size)))
    initial_states = [initial_state, F.BlockGrad(F.zeros_like(initial_state))] if mode == "lstm" else [initial_state]
    return F.RNN(x, parameters, *initial_states, state_size=size, num_layers=1, mode=mode)


@bind_kernel("lstm", _LstmLayer)
def _run_lstm(
    F: Ops, x: Tensor, W: Tensor, U: Tensor, b: Tensor, offsets: Tensor, padded_indices: Tensor, mask: Tensor, size: int
) -> Tensor:
    h = _run_fused(F, "lstm", gather(F, x, F.transpose(padded_indices)), W, U, b, mask, size)
    last_h = F.SequenceLast(h, _count_steps(F, mask), use_sequence_length=True)
    return F.broadcast_mul(last_h, F.BlockGrad(F.slice_axis(mask, axis=1, begin=0, end=1)))


@bind_kernel("gru", _GruLayer)
def _run_gru(
    F: Ops,
    x: Tensor,
    W: Tensor,
    U: Tensor,
    b: Tensor,
    offsets: Tensor,
    padded_indices: Tensor,
    mask: Tensor,
    flat_indices: Tensor,
    size: int,
) -> Tensor:
    def select_direction(weights: Tensor, direction: int) -> Tensor:
        r, z, h = (
            F.slice_axis(weights, axis=0, begin=i * size, end=(i + 1) * size)
            for i in range(3 * direction, 3 * direction + 3)
        )
        return F.concat(r, -z, h, dim=0)  # The operator's update gate is 1 − z, which is σ of the negated logit.

    def run_direction(steps: Tensor, direction: int) -> Tensor:
        W_half, U_half, b_half = (select_direction(weights, direction) for weights in (W, U, b))
        return _run_fused(F, "gru", steps, W_half, U_half, b_half, mask, size)

    def reverse_sequences(steps: Tensor) -> Tensor:  # The operator's own bidirectional mode ignores lengths on a CPU.
        return F.SequenceReverse(steps, _count_steps(F, mask), use_sequence_length=True)

    steps = gather(F, x, F.transpose(padded_indices))
    h = F.concat(run_direction(steps, 0), reverse_sequences(run_direction(reverse_sequences(steps), 1)), dim=2)
    return gather(F, F.reshape(F.swapaxes(h, 0, 1), shape=(-3, 0)), flat_indices)


def _select_recurrence(node: Node) -> Node | None:
    """Replace a layer with its factored input product, and a kernel that reads the product's tables in place."""
    if (name := get_kernel_name(node)) not in ("lstm", "gru"):
        return None
    x, W, U, b, offsets = node.inputs[:5]
    gate_count, max_table_count = (4, 2) if name == "lstm" else (6, 1)
    logits = multiply_factored(x, W, [b], gate_count * parse_options(node.attributes)["size"])
    summands = logits.inputs if logits.operator == "add_n" else [logits]
    if len(summands) <= max_table_count and all(map(is_gather, summands)):
        return create_kernel_node(
            f"{name}_recurrence", U, offsets, *(x for gathered in summands for x in gathered.inputs)
        )
    return create_kernel_node(f"{name}_recurrence", U, offsets, logits)


KERNELS.update(lstm_recurrence=LstmKernel, gru_recurrence=GruKernel)
KERNEL_RULES.append(_select_recurrence)
