"""Label-wise attention: primitives in which every topic attends over every question's words, and their CPU kernel.

The kernel replaces the graph of `_compute_fused_scores`, and only that: another equation runs as written, in Gluon
operators. It uses W_o Σ a_i d_i + b_o = Σ a_i (W_o d_i + b_o), which holds because the a_i sum to 1.
"""

from dataclasses import dataclass, field
from functools import cache, partial
from itertools import pairwise
from typing import override

import numpy as np
from scipy.special import expit

from here_gluon.models.batching import Segments
from here_gluon.models.nn.expression import Node, Shape, create_node
from here_gluon.models.nn.kernels.custom_operator import create_kernel_node, get_kernel_name, parse_options
from here_gluon.models.nn.kernels.functions import KERNELS, SKIPPED, Array, Gradients, Kernel
from here_gluon.models.nn.kernels.panels import pack_panels
from here_gluon.models.nn.layers import log_sigmoid, masked_softmax
from here_gluon.models.nn.lowering import KERNEL_RULES
from here_gluon.models.nn.patterns import Pattern
from here_gluon.runtime import Ops, Tensor, autograd
from here_gluon.system.threads import get_thread_count


def compute_label_attention(F: Ops, keys: Tensor, queries: Tensor, words: Segments) -> Tensor:
    """Return softmax_i(keys_i · query) over each question's words, for each topic: (M, k), (T, k) -> (B, T, W)."""
    logits = F.swapaxes(F.dot(F.take(keys, words.padded_indices), queries, transpose_b=True), 1, 2)
    return masked_softmax(F, logits, F.BlockGrad(F.broadcast_like(F.expand_dims(words.mask, axis=1), logits)))


def sum_attended_words(F: Ops, a: Tensor, values: Tensor, words: Segments) -> Tensor:
    """Return Σ_i a_i values_i, or 0 for a question without words: (B, T, W), (M, u) -> (B, T, u)."""
    return F.batch_dot(a, F.take(values, words.padded_indices))


def dot_by_topic(F: Ops, x: Tensor, topic_vectors: Tensor, b: Tensor) -> Tensor:
    """Return x · the topic's vector + b: (B, T, n), (T, n), (1,) -> (B, T)."""
    return F.broadcast_add(F.sum(F.broadcast_mul(x, F.expand_dims(topic_vectors, axis=0)), axis=2), b)


def _compute_fused_scores(
    F: Ops,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    W: Tensor,
    bias: Tensor,
    v: Tensor,
    b: Tensor,
    indices: Tensor,
    mask: Tensor,
    *,
    activation: str,
) -> Tensor:
    words = Segments(None, None, None, indices, mask, None)
    attended = sum_attended_words(F, compute_label_attention(F, keys, queries, words), values, words)
    hidden = F.Activation(F.FullyConnected(attended, W, bias, num_hidden=1, flatten=False), act_type=activation)
    return dot_by_topic(F, hidden, v, b)


def _compute_fused_loss(F: Ops, s: Tensor, y: Tensor, mask: Tensor) -> Tensor:
    return -F.sum((y * log_sigmoid(F, s) + (1 - y) * log_sigmoid(F, -s)) * mask)


@dataclass
class LabelAttentionScores(Kernel):
    """queries (T, k), keys (M, k), W values (M, n), bias (n,), v (T, n), b (1,), indices, mask (B, W) -> s (B, T)."""

    activation: str
    needs_query_gradient: bool

    @override
    def infer_shape(self, *shapes: Shape) -> Shape:
        queries, keys, values, _, v, _, indices = shapes[:7]
        if queries[1] != keys[1] or keys[0] != values[0] or v != (queries[0], values[1]):
            raise ValueError(
                f"Inconsistent shapes: queries {queries}, keys {keys}, values {values}, topic vectors {v}."
            )
        return (indices[0], queries[0])

    @override
    def compute_output(self, output: Array, *inputs: Array) -> None:
        self._run_loops(output, inputs)

    @override
    def add_gradients(self, gradients: Gradients, output_gradient: Array, output: Array, *inputs: Array) -> None:
        results = self._run_loops(np.empty_like(output), inputs, output_gradient)
        _add_scaled(gradients, [*results, output_gradient.sum()], 1.0)

    def _run_loops(
        self, s: Array, inputs: tuple[Array, ...], targets: Array = SKIPPED, weights: Array = SKIPPED
    ) -> list[Array]:
        """Write s. With `targets`, as for `score_topics`, return the gradients of the first five inputs."""
        from here_gluon.models.baselines.label_attention_numba import score_topics

        queries, all_keys, all_values, bias, v, b, indices, mask = inputs[:8]
        is_used = mask > 0
        is_used[:, 0] = True  # A question without words gets one whose value is 0.
        rows = indices[is_used]
        is_word = mask[is_used] > 0
        offsets = np.append(0, np.cumsum(is_used.sum(axis=1)))
        keys = all_keys[rows]
        values = all_values[rows] * is_word[:, None] + bias
        is_backward = len(targets) > 0
        value_panels = np.concatenate(
            [pack_panels(values[start:end].T) for start, end in pairwise(offsets if is_backward else (0, 0))]
        )
        thread_count = get_thread_count()
        query_gradient = np.zeros_like(queries[: len(queries) * (is_backward and self.needs_query_gradient)])
        key_sums, value_sums = (np.zeros((thread_count * is_backward, *x.shape), np.float32) for x in (keys, values))
        v_gradient = np.zeros_like(v[: len(v) * is_backward])
        operands = queries, pack_panels(queries.T), keys, values, value_panels, offsets, v, b[0]
        sums = query_gradient, key_sums, value_sums, v_gradient
        score_topics(thread_count, self.activation == "tanh", *operands, s, targets, weights, *sums)
        if not is_backward:
            return []
        key_gradient = np.zeros_like(all_keys)
        key_gradient[rows[is_word]] = key_sums.sum(axis=0)[is_word]
        value_sum = value_sums.sum(axis=0)
        value_gradient = np.zeros_like(all_values)
        value_gradient[rows[is_word]] = value_sum[is_word]
        return [query_gradient, key_gradient, value_gradient, value_sum.sum(axis=0), v_gradient]


@dataclass
class LabelAttentionLoss(LabelAttentionScores):
    """The inputs of LabelAttentionScores, then labels and mask (B, T) -> the summed cross-entropy (1,).

    In training, the forward pass also computes the gradients, while each tile's hidden layer is still in the cache.
    """

    saved_gradients: list[Array] = field(init=False, repr=False)

    @override
    def infer_shape(self, *shapes: Shape) -> Shape:
        if not super().infer_shape(*shapes) == shapes[8] == shapes[9]:
            raise ValueError(f"The labels {shapes[8]} and their mask {shapes[9]} must have the shape of the scores.")
        return (1,)

    @override
    def compute_output(self, output: Array, *inputs: Array) -> None:
        labels, mask = inputs[8:]
        s = np.empty_like(labels)
        results = self._run_loops(s, inputs, labels if autograd.is_training() else SKIPPED, mask)
        self.saved_gradients = [*results, ((expit(s) - labels) * mask).sum()]
        output[0] = ((np.maximum(s, 0) + np.log1p(np.exp(-np.abs(s))) - labels * s) * mask).sum()

    @override
    def add_gradients(self, gradients: Gradients, output_gradient: Array, output: Array, *inputs: Array) -> None:
        _add_scaled(gradients, self.saved_gradients, output_gradient[0])


def _add_scaled(gradients: Gradients, increments: list[Array], factor: float) -> None:
    for gradient, increment in zip(gradients, increments, strict=False):
        if gradient is not None and increment.size:
            gradient += increment if factor == 1 else factor * increment


@cache
def _get_pattern(activation: str | None) -> Pattern:
    return Pattern(partial(_compute_fused_scores, activation=activation) if activation else _compute_fused_loss)


def _select_scores_kernel(node: Node) -> Node | None:
    for activation in ("tanh", "relu") if node.operator == "broadcast_add" else ():
        if (nodes := _get_pattern(activation).match_node(node)) and nodes["b"].shape == (1,):
            values = create_node(
                "FullyConnected", nodes["values"], nodes["W"], num_hidden=nodes["W"].shape[0], no_bias=True
            )
            inputs = nodes["queries"], nodes["keys"], values, *(nodes[x] for x in ("bias", "v", "b", "indices", "mask"))
            needs_query_gradient = nodes["queries"].operator != "BlockGrad"
            return create_kernel_node(
                "label_attention_scores", *inputs, activation=activation, needs_query_gradient=needs_query_gradient
            )
    return None


def _select_loss_kernel(node: Node) -> Node | None:
    nodes = _get_pattern(None).match_node(node)
    if not nodes or get_kernel_name(nodes["s"]) != "label_attention_scores":
        return None
    if not all(nodes[name].operator in ("BlockGrad", "null") for name in ("y", "mask")):
        return None  # The kernel computes no gradient for them.
    inputs = *nodes["s"].inputs, nodes["y"], nodes["mask"]
    return create_kernel_node("label_attention_loss", *inputs, **parse_options(nodes["s"].attributes))


KERNELS.update(label_attention_scores=LabelAttentionScores, label_attention_loss=LabelAttentionLoss)
KERNEL_RULES.extend([_select_scores_kernel, _select_loss_kernel])
