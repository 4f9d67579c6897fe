"""A traced MXNet symbol as a graph of Python objects, so that a pass can rewrite it."""

import json
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from here_gluon.runtime import Tensor, mx

VARIABLE = "null"  # The operator of an input or a parameter in MXNet's JSON.
JSON_VERSION = {"mxnet_version": ["int", 10901]}  # Without it, MXNet would upgrade the graph from its oldest format.

type Shape = tuple[int, ...]
type Rule = Callable[[Node], Node | None]


@dataclass(eq=False)
class Node:
    """One output of an operator, or a variable. Nodes compare by identity."""

    operator: str
    inputs: tuple["Node", ...] = field(default=(), repr=False)
    attributes: Mapping[str, str] = field(default_factory=dict)
    name: str = ""  # Of a variable.
    shape: Shape = ()  # For the example inputs; empty if unknown. Only the width holds for other inputs.
    output_index: int = 0
    call_id: object = field(default_factory=object, repr=False)  # Shared by the outputs of one operator call.
    subgraphs: Sequence[Any] = field(default=(), repr=False)  # Of a control flow operator, as JSON.

    def with_inputs(self, *inputs: "Node") -> Self:
        """Return the same operator applied to other inputs."""
        return replace(self, inputs=inputs)


def create_node(operator: str, *inputs: Node, **attributes: object) -> Node:
    """Return the first output of an MXNet operator."""
    return Node(operator, inputs, {key: str(value) for key, value in attributes.items()})


def parse_symbols(symbols: Sequence[Tensor], input_shapes: Mapping[str, Shape] | None = None) -> list[Node]:
    """Return a node for each symbol. With `input_shapes`, by variable name, the nodes get their inferred shapes."""
    group = mx.sym.Group(symbols)
    shapes: Sequence[Shape] = ()
    if input_shapes is not None:
        group = mx.sym.Group([group, group.get_internals()])
        used_names = set(group.list_inputs())
        shapes = group.infer_shape_partial(**{name: x for name, x in input_shapes.items() if name in used_names})[1]
    graph = json.loads(group.tojson(remove_amp_cast=False))
    nodes: dict[tuple[int, int], Node] = {}

    def get_output(index: int, output_index: int, *_: int) -> Node:
        if (index, output_index) not in nodes:
            nodes[index, output_index] = replace(nodes[index, 0], output_index=output_index)
        return nodes[index, output_index]

    for index, record in enumerate(graph["nodes"]):
        nodes[index, 0] = Node(
            record["op"],
            tuple(get_output(*entry) for entry in record["inputs"]),
            record.get("attrs", {}),
            name=record["name"] if record["op"] == VARIABLE else "",
            subgraphs=record.get("subgraphs", ()),
        )
    heads = [get_output(*entry) for entry in graph["heads"]]
    for node, shape in zip(heads, shapes, strict=False):
        node.shape = tuple(shape or ())
    return heads[: len(symbols)]


def sort_topologically(outputs: Iterable[Node], boundary: Container[Node] = ()) -> list[Node]:
    """Return the nodes that `outputs` depend on, inputs first. The search excludes `boundary` and stops at it."""
    ordered: dict[Node, None] = {}
    stack = [(node, False) for node in reversed(list(outputs))]  # An unrolled RNN would exceed the recursion limit.
    while stack:
        node, is_expanded = stack.pop()
        if is_expanded:
            ordered[node] = None
        elif node not in ordered and node not in boundary:
            stack += [(node, True), *((source, False) for source in reversed(node.inputs))]
    return list(ordered)


def build_symbols(outputs: Sequence[Node]) -> list[Tensor]:
    """Return a symbol for each node: the inverse of `parse_symbols`."""
    records: list[dict[str, Any]] = []
    record_indices: dict[object, int] = {}
    entries: dict[Node, tuple[int, int, int]] = {}
    for node in sort_topologically(outputs):
        inputs = tuple(entries[source] for source in node.inputs)
        key = node.name or (node.call_id, inputs)
        if key not in record_indices:
            record_indices[key] = len(records)
            name = node.name or f"{node.operator}_{len(records)}_"
            record = {"op": node.operator, "name": name, "attrs": node.attributes, "inputs": inputs}
            records.append(record | ({"subgraphs": node.subgraphs} if node.subgraphs else {}))
        entries[node] = (record_indices[key], node.output_index, 0)
    graph = {
        "nodes": records,
        "arg_nodes": [index for index, record in enumerate(records) if record["op"] == VARIABLE],
        "heads": [entries[node] for node in outputs],
        "attrs": JSON_VERSION,
    }
    group = mx.sym.load_json(json.dumps(graph))
    return [group[index] for index in range(len(outputs))]


def rewrite_nodes(outputs: Sequence[Node], rule: Rule, substitutions: Mapping[Node, Node] | None = None) -> list[Node]:
    """Apply `rule` once to each node, inputs first. It returns an equivalent node, or None to keep this one.

    The keys of `substitutions` are replaced by their values, and the rule does not look into either.
    """
    replacements = dict(substitutions or {})
    for node in sort_topologically(outputs, replacements):
        inputs = tuple(replacements[source] for source in node.inputs)
        updated = node if inputs == node.inputs else node.with_inputs(*inputs)
        replacements[node] = rule(updated) or updated
        replacements[node].shape = replacements[node].shape or node.shape
    return [replacements[node] for node in outputs]


def trace_function(function: Callable[..., Tensor], *inputs: Node, rule: Rule = lambda node: None) -> Node:
    """Return the node of `function(F, *inputs)`, written with Gluon operators. `rule` rewrites only the new nodes."""
    arguments = {f"argument_{index}": node for index, node in enumerate(inputs)}
    outputs = parse_symbols([function(mx.sym, *map(mx.sym.var, arguments))])
    substitutions = {node: arguments[node.name] for node in sort_topologically(outputs) if node.name}
    return rewrite_nodes(outputs, rule, substitutions)[0]
