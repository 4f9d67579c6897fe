"""A rewritten graph computes what its function says, with the same gradients, on either back end."""

from contextlib import nullcontext

import numpy as np
import pytest
from here_support import WORD_COUNT, sample_texts

from here_gluon.models.batching import build_segments
from here_gluon.models.nn.expression import parse_symbols, sort_topologically
from here_gluon.models.nn.layers import Block, apply_linear, relu
from here_gluon.models.nn.lowering import disable_kernels
from here_gluon.models.nn.primitives import concatenate, gather, segment_mean, segment_softmax, weighted_sum
from here_gluon.models.nn.staged_graph import StagedGraph
from here_gluon.models.nn.static_graph import StaticGraph, flatten_tree, to_device, unflatten_tree
from here_gluon.runtime import autograd, gluon, mx, nd

K = 37  # More than one thread's columns, and no multiple of a vector's width.

# Each is a part of width K, from a row x_j of its segment and its member y_j.
PARTS = {
    "x": lambda F, x, y: x,
    "y": lambda F, x, y: y,
    "x - y": lambda F, x, y: x - y,
    "y - x": lambda F, x, y: y - x,
    "x - x": lambda F, x, y: x - x,
    "x * y": lambda F, x, y: x * y,
    "abs": lambda F, x, y: F.abs(x - y),
    "split": lambda F, x, y: concatenate(F, *list(F.split(concatenate(F, x, y), num_outputs=K * 2))[5 : K + 5]),
    "nested": lambda F, x, y: concatenate(
        F, *(F.slice_axis(z, axis=1, begin=0, end=n) for z, n in ((x, 7), (y, K - 7)))
    ),
}


class Attention(Block):
    def __init__(self, part_names):
        super().__init__()
        self.parts = [PARTS[name] for name in part_names]
        self.hidden = gluon.nn.Dense(K, in_units=K * len(part_names), activation="relu")
        self.logit = gluon.nn.Dense(1, in_units=K)
        self.norm = gluon.nn.LayerNorm(in_channels=K)
        self.output = gluon.nn.Dense(3, in_units=3 * K)

    def compute_output(self, F, x, y, segments):
        x_j = gather(F, x, segments.segment_ids)
        y_j = gather(F, self.norm(y), segments.members)
        h = self.hidden(concatenate(F, *(part(F, x_j, y_j) for part in self.parts)))
        pooled = weighted_sum(F, segment_softmax(F, self.logit(h), segments), y_j, segments)
        return self.output(
            concatenate(F, pooled, segment_mean(F, h, segments), gather(F, x, F.contrib.arange_like(x, axis=0)))
        )


def sample_inputs(rng):
    segments = build_segments(sample_texts(rng, 11, 9))
    x, y = (rng.normal(size=(count, K)).astype(np.float32) for count in (len(segments.mask), WORD_COUNT))
    return x, y, segments


def load_inputs(inputs):
    return unflatten_tree(inputs, (to_device(array, mx.cpu()) for array in flatten_tree(inputs)))


def compute_output_and_gradients(block, graph, inputs):
    x, y, segments = load_inputs(inputs)
    x.attach_grad()
    y.attach_grad()
    with autograd.record():
        output = graph.run(x, y, segments)
    output.backward(nd.cos(nd.arange(output.size)).reshape(output.shape))
    return [z.asnumpy() for z in (output, x.grad, y.grad, *(p.grad() for p in block.collect_params().values()))]


@pytest.mark.parametrize("scope", [nullcontext, disable_kernels])
@pytest.mark.parametrize("seed", range(6))
def test_a_random_concatenation_keeps_its_values_and_gradients(seed, scope):
    rng = np.random.default_rng(seed)
    mx.random.seed(seed)
    block = Attention(["x", "y"][: seed % 3] + rng.choice(list(PARTS), seed % 4 + (seed % 3 == 0)).tolist())
    block.initialize(mx.init.Normal(0.2))
    eager = StaticGraph(block, block.compute_output, hybridize=False)
    static = StaticGraph(block, block.compute_output)
    with scope():
        staged = StagedGraph(
            block, block.compute_output, mx.cpu(), **dict(zip(("x", "y", "segments"), sample_inputs(rng), strict=True))
        )
        for x, y, segments in (sample_inputs(rng), sample_inputs(rng)):
            expected = compute_output_and_gradients(block, eager, (x, y, segments))
            for actual, reference in zip(
                compute_output_and_gradients(block, static, (x, y, segments)), expected, strict=True
            ):
                np.testing.assert_allclose(actual, reference, atol=1e-4 * max(1, np.abs(reference).max()))
            actual = staged.run(staged.precompute(x=x), staged.precompute(y=y), segments=segments)
            np.testing.assert_allclose(actual.asnumpy(), expected[0], atol=1e-4 * np.abs(expected[0]).max())


@pytest.mark.parametrize(("difference", "product_count"), [("x - y", 3), ("abs", 4)])
def test_only_a_plain_difference_is_folded(difference, product_count):
    block = Attention(["x", "y", difference, "x * y"])
    block.initialize()

    def compute_hidden(F, x, y, segments):
        x_j = gather(F, x, segments.segment_ids)
        y_j = gather(F, y, segments.members)
        return block.hidden(concatenate(F, *(part(F, x_j, y_j) for part in block.parts)))

    graph = StaticGraph(block, compute_hidden)
    graph.run(*load_inputs(sample_inputs(np.random.default_rng(0))))
    products = [
        x for x in sort_topologically(parse_symbols([graph._cached_graph[1]])) if x.operator == "FullyConnected"
    ]
    assert len(products) == product_count
    assert sum(bool(product.inputs[0].name) for product in products) == 2  # Those of x and y read the tables.


def test_operators_with_state_subgraphs_or_no_input_survive_the_rewrite():
    block = Block()
    block.norm = gluon.nn.BatchNorm(in_channels=K)
    block.initialize()

    def compute_output(F, x, y, segments):
        rows = block.norm(gather(F, y, segments.members))
        sums, _ = F.contrib.foreach(lambda row, total: (total + row, total + row), rows, F.zeros((K,)))
        return relu(F, apply_linear(F, F.Dropout(sums, p=0.5), F.ones((2, K)), 2))

    x, y, segments = inputs = sample_inputs(np.random.default_rng(0))
    expected = compute_output(nd, *load_inputs(inputs)).asnumpy()
    static = StaticGraph(block, compute_output).run(*load_inputs(inputs))
    staged = StagedGraph(block, compute_output, mx.cpu(), x=x, y=y, segments=segments).run(x=x, y=y, segments=segments)
    for actual in (static, staged):
        np.testing.assert_allclose(actual.asnumpy(), expected, rtol=1e-4, atol=1e-3)
