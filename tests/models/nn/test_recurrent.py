import numpy as np
import pytest

from here_gluon.models.batching import build_segments
from here_gluon.models.nn.kernels.matmul import multiply_matrices
from here_gluon.models.nn.primitives import gather
from here_gluon.models.nn.recurrent import run_bidirectional_gru, run_lstm
from here_gluon.models.nn.static_graph import StaticGraph, to_device, unflatten_tree
from here_gluon.ragged import Ragged
from here_gluon.runtime import HybridBlock, autograd, mx, nd

SIZE = 21  # One full vector and a partial one.


@pytest.mark.parametrize("is_gathered", [True, False])
@pytest.mark.parametrize(("layer", "gate_count"), [(run_lstm, 4), (run_bidirectional_gru, 6)])
def test_the_kernel_matches_mxnet_s_fused_rnn(layer, gate_count, is_gathered, monkeypatch):
    """Several blocks of sequences on three threads, with empty sequences and saturated gates."""
    monkeypatch.setattr("here_gluon.models.nn.kernels.recurrent.get_thread_count", lambda: 3)
    rng = np.random.default_rng(0)
    words = Ragged.from_rows(rng.integers(9, size=length).tolist() for length in rng.integers(12, size=100))
    layout = build_segments(words)
    sequences = unflatten_tree(layout, (to_device(array, mx.cpu()) for array in layout))
    shapes = (9, 5), (gate_count * SIZE, 5), (gate_count * SIZE, SIZE), (gate_count * SIZE,)
    variables = [nd.array(rng.normal(0, scale, shape)) for shape, scale in zip(shapes, (3, 1, 0.2, 1), strict=True)]

    def run_layer(F, table, W, U, b, sequences):
        x = gather(F, table, sequences.members) if is_gathered else F.take(table, sequences.members)
        h = layer(F, x, W, U, b, sequences, SIZE)
        return F.slice_axis(h, axis=0, begin=0, end=len(words if layer is run_lstm else words.values))

    results = []
    for is_hybridized in (True, False):
        for variable in variables:
            variable.attach_grad()
        with autograd.record():
            h = StaticGraph(HybridBlock(), run_layer, is_hybridized).run(*variables, sequences)
        h.backward(nd.array(np.random.default_rng(1).normal(size=h.shape)))
        results.append([h.asnumpy(), *(variable.grad.asnumpy() for variable in variables)])
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())


def test_the_matrix_product_matches_numpy_and_stays_inside_its_output():
    rng = np.random.default_rng(0)
    for row_count, depth, column_count in rng.integers(1, 40, (100, 3)):
        A = rng.random((depth, row_count), np.float32).T
        B = rng.random((depth, column_count), np.float32)
        buffer = np.ones((row_count + 6, column_count + 16), np.float32)
        expected = buffer.copy()
        accumulate = bool(depth % 2)
        expected[:row_count, :column_count] = A @ B + accumulate
        multiply_matrices(A, B, buffer[:row_count, :column_count], accumulate)
        np.testing.assert_allclose(buffer, expected, rtol=1e-5)
