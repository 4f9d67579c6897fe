"""Chooses how a traced graph's primitives run: as compiled kernels on a CPU, or as Gluon operators on any device."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from here_gluon.models.nn.expression import Node, Rule, create_node, rewrite_nodes, trace_function
from here_gluon.models.nn.kernels.custom_operator import create_kernel_node, get_kernel_name, parse_options
from here_gluon.models.nn.primitives import PORTABLE_FORMS, is_gather
from here_gluon.runtime import mx

SUM_OPERATORS = ("add_n", "elemwise_add")

KERNEL_RULES: list[Rule] = []  # A model's own patterns for its CPU kernels. They are tried first, in order.

_kernels_enabled = ContextVar("kernels_enabled", default=True)


@contextmanager
def disable_kernels() -> Iterator[None]:
    """Lower the graphs that are traced in this scope as for a GPU, so that a CPU can check that path."""
    token = _kernels_enabled.set(False)
    try:
        yield
    finally:
        _kernels_enabled.reset(token)


def lower_primitives(outputs: Sequence[Node], context: mx.Context, allow_kernels: bool = True) -> list[Node]:
    """Return equivalent outputs that run on `context`."""
    if context.device_type == "cpu" and allow_kernels and _kernels_enabled.get():
        return rewrite_nodes(outputs, _select_kernel)
    return rewrite_nodes(rewrite_nodes(outputs, expand_primitive), _parallelize_gather_gradient)


def expand_primitive(node: Node) -> Node | None:
    """Return a primitive in Gluon operators, or None for any other node."""
    if (name := get_kernel_name(node)) is None:
        return None
    return trace_function(
        partial(PORTABLE_FORMS[name], **parse_options(node.attributes)), *node.inputs, rule=expand_primitive
    )


def _parallelize_gather_gradient(node: Node) -> Node | None:
    """On a GPU, the gradient of `take` visits the indices serially, and that of `gather_nd` in parallel."""
    if not is_gather(node):
        return None
    table, index = node.inputs
    return create_node("gather_nd", table, create_node("expand_dims", index, axis=0))


def _select_kernel(node: Node) -> Node | None:
    if selected := next(filter(None, (rule(node) for rule in KERNEL_RULES)), None):
        return selected
    match get_kernel_name(node) or node.operator, node.inputs:
        case "segment_softmax", (logits, offsets, *_):
            return create_kernel_node("segment_softmax", logits, offsets)
        case "weighted_sum", (weights, rows, offsets, *_):
            if is_gather(rows):
                return create_kernel_node("gathered_weighted_sum", weights, *rows.inputs, offsets)
            return create_kernel_node("weighted_sum", weights, rows, offsets)
        case "FullyConnected", (hidden, w, bias) if node.attributes["num_hidden"] == "1" and len(hidden.shape) == 2:
            return _select_relu_dot(hidden, w, bias)
        case "LayerNorm", (x, _, _) if len(x.shape) == 2 and _normalizes_rows(node):
            return create_kernel_node("layer_norm", *node.inputs, epsilon=float(node.attributes.get("eps", 1e-5)))
    return None


def _normalizes_rows(layer_norm: Node) -> bool:
    return layer_norm.attributes.get("axis", "-1") in ("1", "-1") and layer_norm.output_index == 0


def _select_relu_dot(hidden: Node, w: Node, bias: Node) -> Node | None:
    """Match w · relu(… + gather(b, index)) + bias, which the kernel computes without the hidden layer's array."""
    is_relu = hidden.operator == "relu" or (hidden.operator, hidden.attributes.get("act_type")) == (
        "Activation",
        "relu",
    )
    if not is_relu or hidden.inputs[0].operator not in SUM_OPERATORS:
        return None
    terms = sorted(hidden.inputs[0].inputs, key=is_gather)
    if len(terms) < 2 or not is_gather(terms[-1]):
        return None
    *other_terms, b = terms
    a = other_terms[0] if len(other_terms) == 1 else create_node("add_n", *other_terms, num_args=len(other_terms))
    a_indices: list[Node] = []
    while is_gather(a) and len(a.inputs[1].shape) == 1:
        a, index = a.inputs
        a_indices.insert(0, index)
    return create_kernel_node("relu_dot", w, bias, *b.inputs, a, *a_indices)
