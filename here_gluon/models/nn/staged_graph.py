"""Runs a function of blocks in stages for inference, so that what depends on only some arguments is computed once."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from here_gluon.models.nn.expression import (
    VARIABLE,
    Node,
    build_symbols,
    parse_symbols,
    rewrite_nodes,
    sort_topologically,
)
from here_gluon.models.nn.factoring import factor_products
from here_gluon.models.nn.kernels.custom_operator import allocate_tensor, create_kernel, get_kernel_name, view_as_array
from here_gluon.models.nn.kernels.pooled_product import select_pooled_product
from here_gluon.models.nn.lowering import lower_primitives
from here_gluon.models.nn.static_graph import flatten_tree, to_device, unflatten_tree
from here_gluon.runtime import HybridBlock, Tensor, mx, nd
from here_gluon.system.cancellation import raise_if_cancelled

type Arguments = frozenset[str]


class TracedFunction:
    """The nodes of `function(F, **arguments)`, and the arguments that each node depends on.

    An argument is an array, or nested tuples of arrays. `examples` give their nesting, ranks and widths.
    """

    def __init__(self, function: Callable[..., Any], examples: Mapping[str, Any]) -> None:
        self.variable_names = {
            argument: [f"{argument}_{index}" for index in range(len(flatten_tree(example)))]
            for argument, example in examples.items()
        }
        shapes: dict[str, tuple[int, ...]] = {}
        variables = {}
        self._dependencies: dict[Node, Arguments] = {}
        self._argument_by_variable: dict[str, str] = {}
        for argument, names in self.variable_names.items():
            shapes.update(zip(names, (leaf.shape for leaf in flatten_tree(examples[argument])), strict=True))
            variables[argument] = unflatten_tree(examples[argument], map(mx.sym.var, names))
            self._argument_by_variable.update(dict.fromkeys(names, argument))
        self.output_tree = function(mx.sym, **variables)
        self.outputs = parse_symbols(flatten_tree(self.output_tree), shapes)

    def get_dependencies(self, node: Node) -> Arguments:
        """Return the arguments that `node` depends on. A function of the parameters alone has none."""
        for pending in sort_topologically([node], self._dependencies):
            own = [self._argument_by_variable[pending.name]] if pending.name in self._argument_by_variable else []
            self._dependencies[pending] = frozenset(own).union(*(self._dependencies[x] for x in pending.inputs))
        return self._dependencies[node]

    def factor_outputs(self) -> list[Node]:
        """Return the outputs with their products factored."""
        return factor_products(self.outputs, lambda x, y: self.get_dependencies(x) < self.get_dependencies(y))

    def find_frontier(self, outputs: Sequence[Node], arguments: Arguments) -> list[Node]:
        """Return the nodes that depend only on `arguments`, and that an output or a node of a later stage reads."""
        nodes = sort_topologically(outputs)
        read_later = {x for node in nodes if not self.get_dependencies(node) <= arguments for x in node.inputs}
        read_later.update(outputs)
        return [node for node in nodes if node in read_later and self.get_dependencies(node) <= arguments]


class _Value:
    """An array as operators and as kernels read it. Each form is made at most once."""

    __slots__ = ("_array", "_tensor")

    def __init__(self, value: Tensor | np.ndarray, view: np.ndarray | None = None) -> None:
        is_array = isinstance(value, np.ndarray)
        dtype = np.int32 if is_array and value.dtype.kind in "iu" else np.float32
        self._array = np.ascontiguousarray(value, dtype) if is_array else view
        self._tensor: Tensor = None if is_array else value

    def get_tensor(self, context: mx.Context) -> Tensor:
        """Return it as an NDArray."""
        if self._tensor is None:
            self._tensor = to_device(self.get_array(), context)
        return self._tensor

    def get_array(self) -> np.ndarray:
        """Return it as a NumPy array, which only a CPU value can be."""
        if self._array is None:
            self._tensor.wait_to_read()
            self._array = view_as_array(self._tensor)
        return self._array


class Stage(NamedTuple):
    """All that later stages need of `arguments` and of the parameters."""

    arguments: Arguments
    values: Mapping[Node, _Value]


class _Step(NamedTuple):
    node: Node
    released: list[Node]  # The values that no later step reads.


class StagedGraph:
    """`function(F, **arguments)`, factored and lowered as in training, with partial evaluation.

        graph = StagedGraph(model, model.score, context, topics=example_topics, words=example_words)
        stage = graph.precompute(topics=topic_vectors)
        scores = graph.run(stage, words=word_vectors)

    A stage holds results computed from the parameters, so it is stale once they change; the graph is not.
    With `is_optimized=False`, every operator runs as it is written.
    """

    def __init__(
        self,
        owner: HybridBlock,
        function: Callable[..., Any],
        context: mx.Context,
        is_optimized: bool = True,
        **examples: Any,
    ) -> None:
        self.context = context
        self._parameters = owner.collect_params()
        self._traced = TracedFunction(function, examples)
        outputs = self._traced.factor_outputs() if is_optimized else self._traced.outputs
        outputs = lower_primitives(outputs, context, allow_kernels=is_optimized)
        self._outputs = rewrite_nodes(outputs, select_pooled_product)  # That kernel has no gradient.
        self._get_plan = cache(self._build_plan)
        self._get_operator = cache(self._build_operator)

    def precompute(self, *stages: Stage, **inputs: Any) -> Stage:
        """Compute all that depends only on `inputs` and the arguments of `stages`. Inputs may be NumPy arrays."""
        raise_if_cancelled()
        arguments = frozenset(inputs).union(*(stage.arguments for stage in stages))
        values = {node: value for stage in stages for node, value in stage.values.items()}
        targets, steps = self._get_plan(frozenset(values), arguments)
        leaves = {
            name: leaf
            for argument, tree in inputs.items()
            for name, leaf in zip(self._traced.variable_names[argument], flatten_tree(tree), strict=True)
        }
        with self.context:
            for node, released in steps:
                if node.operator != VARIABLE:
                    values[node] = self._get_operator(node)([values[source] for source in node.inputs])
                else:
                    is_input = node.name in leaves
                    values[node] = _Value(leaves[node.name] if is_input else self._get_parameter(node.name))
                for source in released:
                    del values[source]
        return Stage(arguments, {node: values[node] for node in targets})

    def run(self, *stages: Stage, **inputs: Any) -> Any:
        """Return the function's outputs as NDArrays, given the arguments that `stages` lack."""
        stage = self.precompute(*stages, **inputs)
        if missing := self._traced.variable_names.keys() - stage.arguments:
            raise TypeError(f"Missing arguments: {sorted(missing)}.")
        outputs = (stage.values[node].get_tensor(self.context) for node in self._outputs)
        return unflatten_tree(self._traced.output_tree, outputs)

    def uses_only_kernels(self, argument: str) -> bool:
        """Whether everything that depends on `argument` is a kernel or a reshape, which make no large arrays."""
        nodes = (x for x in sort_topologically(self._outputs) if argument in self._traced.get_dependencies(x))
        return all(get_kernel_name(node) or node.operator in (VARIABLE, "Reshape") for node in nodes)

    def _get_parameter(self, name: str) -> Tensor:
        return self._parameters[name].data(self.context)

    def _build_plan(self, cached_nodes: frozenset[Node], arguments: Arguments) -> tuple[list[Node], list[_Step]]:
        targets = self._traced.find_frontier(self._outputs, arguments)
        nodes = sort_topologically(targets, cached_nodes)
        last_readers = {source: node for node in nodes for source in node.inputs if source not in targets}
        return targets, [_Step(node, [x for x in set(node.inputs) if last_readers.get(x) is node]) for node in nodes]

    def _build_operator(self, node: Node) -> Callable[[Sequence[_Value]], _Value]:
        if get_kernel_name(node):
            kernel = create_kernel(node.attributes)

            def run_kernel(inputs: Sequence[_Value]) -> _Value:  # Directly: a custom operator costs 0.1 ms a call.
                arrays = [value.get_array() for value in inputs]
                tensor, view = allocate_tensor(kernel.infer_shape(*(x.shape for x in arrays)), context=self.context)
                kernel.compute_output(view, *arrays)
                return _Value(tensor, view)

            return run_kernel
        placeholders = [Node(VARIABLE, name=f"input_{index}") for index in range(len(node.inputs))]
        (symbol,) = build_symbols([node.with_inputs(*placeholders)])
        if not placeholders:  # A cached operator needs an input, so this one copies a dummy.
            constant = nd.CachedOp(mx.sym.Group([symbol, mx.sym.identity(mx.sym.var("dummy"))]))
            return lambda _: _Value(constant(nd.zeros(1, self.context))[0])
        operator = nd.CachedOp(symbol)
        return lambda inputs: _Value(operator(*(value.get_tensor(self.context) for value in inputs)))
