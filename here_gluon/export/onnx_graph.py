"""Eqs. 6 to 13 for one question as an ONNX graph: the blocks' traced and factored symbols, converted by mx.onnx."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import onnx
from onnx import helper

from here_gluon import __version__
from here_gluon.export.grid_lowering import lower_to_grid
from here_gluon.models.batching import WordRows
from here_gluon.models.here.model import Here
from here_gluon.models.here.question_encoder import QuestionBatch, build_question_batch
from here_gluon.models.here.ranking import build_example_arguments
from here_gluon.models.nn.expression import (
    VARIABLE,
    Node,
    build_symbols,
    create_node,
    rewrite_nodes,
    sort_topologically,
)
from here_gluon.models.nn.staged_graph import TracedFunction
from here_gluon.models.nn.static_graph import flatten_tree, to_device, unflatten_tree
from here_gluon.ragged import Ragged
from here_gluon.runtime import Ops, Tensor, mx, nd

# isort: split
from mxnet.onnx.mx2onnx._export_onnx import MXNetGraph

OPSET = 13  # The newest operator set that mx.onnx has converters for. Its `export_model` would claim the installed one.
IR_VERSION = 7
QUESTION_INPUT = "question"
OUTPUT = "s"
TOPIC_VECTORS_INPUT = "topic_vectors"
TOPIC_INPUT_BY_BLOCK = {"attention": "topic_attention", "matching": "topic_matching"}  # t′ under that block's weights.
OTHER_TOPIC_INPUT = "topic_term"


class ExportedGraph(NamedTuple):
    """The graph, and its inputs that depend only on the topics."""

    model: onnx.ModelProto
    topic_inputs: dict[str, np.ndarray]  # (topics, width), by input name


@MXNetGraph.register("rsqrt", OPSET)
def _convert_rsqrt(node: dict[str, Any], outputs_lookup: list[Any], **_: Any) -> list[onnx.NodeProto]:
    """mx.onnx lacks it, and a normalization written by hand needs it."""
    name = node["name"]
    source, output_index = node["inputs"][0][:2]
    return [
        helper.make_node("Sqrt", [outputs_lookup[source][output_index].name], [f"{name}_root"]),
        helper.make_node("Reciprocal", [f"{name}_root"], [name], name=name),
    ]


def _rewrite_reversed_scalar_operator(node: Node) -> Node | None:
    """mx.onnx recognizes c − x and c / x only by their default names, and otherwise computes x − c and x / c."""
    operators = {"_rminus_scalar": ("negative", "_plus_scalar"), "_rdiv_scalar": ("reciprocal", "_mul_scalar")}
    if node.operator not in operators:
        return None
    inverse, combine = operators[node.operator]
    return create_node(combine, create_node(inverse, *node.inputs), **node.attributes)


def _score_question(model: Here, F: Ops, question: Tensor, zeros: Tensor, batch: QuestionBatch, **pairs: Any) -> Tensor:
    """Return s for one question's word vectors. `batch` is that of a full-length question, with ids as its vectors.

    The question is padded with zero vectors or truncated to the full length, so that the encoder's index arrays are
    constants. The convolutions would pad with zeros too, and the padding's rows are dropped before Eq. 11.
    """
    table = F.concat(F.slice_axis(zeros, axis=0, begin=0, end=1), question, zeros, dim=0)
    e_prime = model.encode_questions(F, batch._replace(vectors=F.take(table, batch.vectors)))
    e_prime = F.slice_axis(e_prime, axis=0, begin=0, end=model.settings.question_words)
    return model.score_encoded(F, e_prime=F.slice_like(e_prime, question, axes=(0,)), **pairs).s


def _name_topic_inputs(model: Here, nodes: Sequence[Node]) -> dict[Node, str]:
    names: dict[Node, str] = {}
    for node in nodes:
        variables = {source.name for source in sort_topologically([node])}
        owners = [x for path, x in TOPIC_INPUT_BY_BLOCK.items() if variables & {*getattr(model, path).collect_params()}]
        name = TOPIC_VECTORS_INPUT if node.operator == VARIABLE else owners[-1] if owners else OTHER_TOPIC_INPUT
        names[node] = f"{name}_{len(names)}" if name in names.values() else name
    return names


def _evaluate_node(node: Node, arrays: Mapping[str, Tensor]) -> np.ndarray:
    (symbol,) = build_symbols([node])
    return nd.CachedOp(mx.sym.identity(symbol))(*(arrays[name] for name in symbol.list_inputs())).asnumpy()


def build_onnx_graph(model: Here, t_prime: np.ndarray) -> ExportedGraph:
    """Convert `model`'s blocks for the topics t_prime (topics, k). An operator without a converter raises an error."""
    length = model.settings.question_words
    batch = build_question_batch(Ragged.from_rows([range(1, length + 1)]), model.settings.widths)
    batch = unflatten_tree(batch, (x.ids if isinstance(x, WordRows) else x for x in flatten_tree(batch)))
    constants = {"zeros": np.zeros((length, model.k), np.float32), "batch": batch}
    pairs = build_example_arguments(t_prime, model.k)
    question = pairs.pop("e_prime")[:length]
    traced = TracedFunction(partial(_score_question, model), {"question": question, **constants, **pairs})

    arrays = {
        name: parameter.list_data()[0].as_in_context(mx.cpu()) for name, parameter in model.collect_params().items()
    }
    for argument, tree in (constants | {"t_prime": t_prime}).items():
        leaves = (to_device(leaf, mx.cpu()) for leaf in flatten_tree(tree))
        arrays.update(zip(traced.variable_names[argument], leaves, strict=True))

    outputs = traced.factor_outputs()
    topic_nodes = [x for x in traced.find_frontier(outputs, frozenset({"t_prime"})) if traced.get_dependencies(x)]
    input_names = _name_topic_inputs(model, topic_nodes)
    topic_inputs = {name: _evaluate_node(node, arrays) for node, name in input_names.items()}
    inputs = {node: Node(VARIABLE, name=name, shape=node.shape) for node, name in input_names.items()}
    question_input = Node(VARIABLE, name=QUESTION_INPUT, shape=question.shape)
    inputs |= {x: question_input for x in sort_topologically(outputs) if x.name in traced.variable_names["question"]}
    outputs = rewrite_nodes(outputs, lambda node: None, inputs)
    outputs = lower_to_grid(outputs, traced.variable_names, inputs[topic_nodes[0]], question_input, length)

    shapes = {QUESTION_INPUT: (length, model.k)} | {name: array.shape for name, array in topic_inputs.items()}
    symbol = mx.sym.identity(build_symbols(rewrite_nodes(outputs, _rewrite_reversed_scalar_operator))[0], name=OUTPUT)
    return ExportedGraph(_convert_symbol(symbol, arrays, shapes), topic_inputs)


def _convert_symbol(symbol: Tensor, arrays: Mapping[str, Tensor], shapes: Mapping[str, Any]) -> onnx.ModelProto:
    initializers = {name: arrays[name] for name in symbol.list_inputs() if name not in shapes}
    input_shapes = [shapes[name] for name in symbol.list_inputs() if name in shapes]
    with patch("onnx.checker.check_graph"):  # mx.onnx checks against the installed operator set; OPSET's is below.
        graph = MXNetGraph().create_onnx_graph_proto(
            symbol, initializers, input_shapes, [onnx.TensorProto.FLOAT] * len(input_shapes), opset_version=OPSET
        )
    # mx.onnx also lists the weights as inputs, which keeps a runtime from folding them.
    del graph.input[:], graph.output[:]
    for name, (_, *width) in shapes.items():
        row_axis = "words" if name == QUESTION_INPUT else "topics"
        graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [row_axis, *width]))
    graph.output.append(helper.make_tensor_value_info(OUTPUT, onnx.TensorProto.FLOAT, ["topics"]))
    used_names = {name for node in graph.node for name in node.input}
    for unused in [tensor for tensor in graph.initializer if tensor.name not in used_names]:  # A runtime warns of each.
        graph.initializer.remove(unused)
    converted = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="here_gluon",
        producer_version=__version__,
    )
    onnx.checker.check_model(converted)
    return converted
