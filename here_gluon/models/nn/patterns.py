"""Matches part of a traced graph against a function, so that a kernel replaces only the equation that it implements."""

from collections.abc import Callable
from inspect import signature

from here_gluon.models.nn.expression import VARIABLE, Node, parse_symbols
from here_gluon.runtime import Tensor, mx

IGNORED_ATTRIBUTES = ("num_hidden", "no_bias")  # They follow from the inputs.


class Pattern:
    """The graph of `function(F, *arguments)`. Each argument matches any node."""

    def __init__(self, function: Callable[..., Tensor]) -> None:
        parameters = list(signature(function).parameters.values())[1:]
        names = [parameter.name for parameter in parameters if parameter.kind is not parameter.KEYWORD_ONLY]
        (self._output,) = parse_symbols([function(mx.sym, *map(mx.sym.var, names))])

    def match_node(self, node: Node) -> dict[str, Node] | None:
        """Return the node bound to each argument's name, or None if `node` computes something else."""
        bindings: dict[str, Node] = {}
        return bindings if _match_recursively(self._output, node, bindings) else None


def _describe_operator(node: Node) -> tuple[object, ...]:
    attributes = {key: x for key, x in node.attributes.items() if key not in IGNORED_ATTRIBUTES}
    return node.operator, node.output_index, len(node.inputs), attributes


def _match_recursively(expected: Node, actual: Node, bindings: dict[str, Node]) -> bool:
    if expected.operator == VARIABLE:
        return bindings.setdefault(expected.name, actual) is actual
    return _describe_operator(expected) == _describe_operator(actual) and all(
        _match_recursively(x, y, bindings) for x, y in zip(expected.inputs, actual.inputs, strict=True)
    )
