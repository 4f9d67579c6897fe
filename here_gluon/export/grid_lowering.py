"""Specializes a graph over listed pairs to one question of n words against T topics, where n and T are dynamic.

The index arrays of the pairs are then computed inside the graph, and the largest gathers become broadcasts.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from here_gluon.models.batching import Segments
from here_gluon.models.nn.expression import Node, create_node, rewrite_nodes, trace_function
from here_gluon.models.nn.kernels.custom_operator import get_kernel_name
from here_gluon.models.nn.lowering import expand_primitive
from here_gluon.models.nn.primitives import is_gather
from here_gluon.runtime import Ops, Tensor


def _build_grid(F: Ops, topics: Tensor, question: Tensor, max_length: int) -> Tensor:
    """Return zeros (T, n), where n is at most `max_length`."""
    topic_column, word_column = (F.zeros_like(F.slice_axis(x, axis=1, begin=0, end=1)) for x in (topics, question))
    word_column = F.slice_like(F.zeros((max_length, 1)), word_column, axes=(0,))
    return F.broadcast_add(topic_column, F.transpose(word_column, axes=(1, 0)))


def _index_axis(F: Ops, x: Tensor, axis: int) -> Tensor:
    return F.contrib.arange_like(x, axis=axis)


def _index_cells(F: Ops, grid: Tensor, axis: int) -> Tensor:
    """Return each cell's row or column: (T · n,)."""
    return F.reshape(F.broadcast_add(grid, F.expand_dims(_index_axis(F, grid, axis), axis=1 - axis)), shape=(-1,))


def _add_outer(F: Ops, by_topic: Tensor, by_word: Tensor, width: int) -> Tensor:
    """(T, width), (n, width) -> (T · n, width)"""
    return F.reshape(
        F.broadcast_add(F.expand_dims(by_topic, axis=1), F.expand_dims(by_word, axis=0)), shape=(-1, width)
    )


def _sum_words(F: Ops, weights: Tensor, by_word: Tensor, grid: Tensor) -> Tensor:
    """(T · n, 1), (n, k) -> (T, k)"""
    return F.linalg_gemm2(F.reshape_like(weights, grid), by_word)


def lower_to_grid(
    outputs: Sequence[Node], variable_names: Mapping[str, list[str]], topics: Node, question: Node, max_length: int
) -> list[Node]:
    """Return `outputs` without the arguments `pair_topics` and `pair_words`, and without primitives.

    `topics` has a row for each topic, and `question` one for each word, of which `max_length` are read.
    """
    grid = trace_function(partial(_build_grid, max_length=max_length), topics, question)
    pair_topics = trace_function(partial(_index_axis, axis=0), grid)
    members = trace_function(partial(_index_cells, axis=1), grid)
    flat_indices = trace_function(partial(_index_axis, axis=0), members)
    words = Segments(
        members=members,
        segment_ids=trace_function(partial(_index_cells, axis=0), grid),
        offsets=None,  # Only the kernels read them.
        padded_indices=create_node("reshape_like", flat_indices, grid),
        mask=create_node("ones_like", grid),
        flat_indices=flat_indices,
    )
    names = [*variable_names["pair_topics"], *variable_names["pair_words"]]
    index_nodes = dict(zip(names, (pair_topics, *words), strict=True))

    def get_table(node: Node, index: Node) -> Node | None:
        return node.inputs[0] if is_gather(node) and node.inputs[1] is index else None

    def specialize_node(node: Node) -> Node | None:
        if node.name in index_nodes:
            return index_nodes[node.name]
        if table := get_table(node, pair_topics):
            return table
        if node.operator == "add_n" and len(node.inputs) == 2 and len(node.shape) == 2:
            for first, second in (node.inputs, node.inputs[::-1]):
                if (by_topic := get_table(first, words.segment_ids)) and (by_word := get_table(second, members)):
                    return trace_function(partial(_add_outer, width=node.shape[1]), by_topic, by_word)
        if get_kernel_name(node) == "weighted_sum" and (by_word := get_table(node.inputs[1], members)):
            return trace_function(_sum_words, node.inputs[0], by_word, grid)
        return expand_primitive(node)

    return rewrite_nodes(outputs, specialize_node)
