"""Rewrites each product W x + b of a traced graph, so that it is computed once for each distinct row.

    1. W [x ⊕ y] = W_x x + W_y y                                          no concatenation
    2. W_x x + W_y y + W_d (x − y) = (W_x + W_d) x + (W_y − W_d) y        no difference
    3. W gather(table, index) = gather(W table, index)                    one product for each topic or word
    4. W Σ_j β_j e_j = Σ_j β_j (W e_j)                                    only where W e_j can be cached

Any other operand is computed as it is written, so an edited equation is slower at worst.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

from here_gluon.models.nn.expression import Node, create_node, rewrite_nodes
from here_gluon.models.nn.kernels.custom_operator import get_kernel_name
from here_gluon.models.nn.primitives import is_gather

type CachePredicate = Callable[[Node, Node], bool]  # Whether the first node is reused across values of the second.


def _is_never_cached(table: Node, consumer: Node) -> bool:
    return False


def factor_products(outputs: Sequence[Node], is_cached: CachePredicate = _is_never_cached) -> list[Node]:
    """Return equivalent outputs with the identities applied. The nodes must have their shapes."""

    def factor_product(node: Node) -> Node | None:
        if node.operator != "FullyConnected" or len(node.inputs[0].shape) != 2:
            return None
        x, W, *bias = node.inputs
        return multiply_factored(x, W, bias, int(node.attributes["num_hidden"]), is_cached)

    return rewrite_nodes(outputs, factor_product)


def multiply_factored(
    x: Node, W: Node, bias: Sequence[Node], size: int, is_cached: CachePredicate = _is_never_cached
) -> Node:
    """Return W x + bias, of shape (rows, size). `bias` holds one node or none."""
    if x.operator == "Concat" and x.attributes.get("dim", "1") in ("1", "-1") and _is_worth_splitting(x):
        columns = _split_columns(x, W)
        # The bias costs nothing on a table, and identity 4 does not hold with it.
        biased_part = next(filter(is_gather, columns), next(iter(columns)))
        terms = [
            multiply_factored(part, columns[part], bias if part is biased_part else (), size, is_cached)
            for part in columns
        ]
        return create_node("add_n", *terms, num_args=len(terms)) if len(terms) > 1 else terms[0]
    if is_gather(x) and len(x.inputs[0].shape) == 2:  # Identity 3
        table, index = x.inputs
        return x.with_inputs(multiply_factored(table, W, bias, size, is_cached), index)
    if get_kernel_name(x) == "weighted_sum" and not bias:  # Identity 4
        weights, rows, *layout = x.inputs
        if is_gather(rows) and is_cached(rows.inputs[0], x):
            return x.with_inputs(weights, multiply_factored(rows, W, (), size, is_cached), *layout)
    return create_node("FullyConnected", x, W, *bias, num_hidden=size, no_bias=not bias)


def _is_worth_splitting(concatenation: Node) -> bool:
    parts = concatenation.inputs
    return all(len(part.shape) == 2 and part.shape[1] > 0 for part in parts) and any(map(is_gather, parts))


def _split_columns(concatenation: Node, W: Node) -> dict[Node, Node]:
    """Return the matrix that multiplies each distinct part (identities 1 and 2)."""
    parts = concatenation.inputs
    columns: dict[Node, Node] = {}

    def add_columns(part: Node, block: Node) -> None:
        columns[part] = create_node("elemwise_add", columns[part], block) if part in columns else block

    for part, (begin, end) in zip(parts, pairwise(accumulate((x.shape[1] for x in parts), initial=0)), strict=True):
        block = create_node("slice_axis", W, axis=1, begin=begin, end=end)
        if part.operator == "elemwise_sub" and all(x in parts or is_gather(x) for x in part.inputs):
            add_columns(part.inputs[0], block)
            add_columns(part.inputs[1], create_node("negative", block))
        else:
            add_columns(part, block)
    return columns
