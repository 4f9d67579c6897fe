import signal

import numpy as np
import pytest

from here_gluon.models.batching import build_segments
from here_gluon.models.nn.kernels import functions
from here_gluon.models.nn.layers import Block
from here_gluon.models.nn.primitives import gather, segment_sum, weighted_sum
from here_gluon.models.nn.staged_graph import StagedGraph
from here_gluon.models.nn.static_graph import StaticGraph, to_device
from here_gluon.ragged import Ragged
from here_gluon.runtime import mx, nd

TABLE = np.arange(6, dtype=np.float32).reshape(3, 2)


def sum_members(F, table, segments):
    return segment_sum(F, gather(F, table, segments.members), segments)


def run_sum(graph, rows):
    segments = build_segments(Ragged.from_rows(rows))
    return graph.run(nd.array(TABLE), segments._make(to_device(x, mx.cpu()) for x in segments)).asnumpy()[: len(rows)]


def test_a_kernel_clips_an_index_as_take_does():
    actual = run_sum(StaticGraph(Block(), sum_members), [[-4, 1], [99]])
    assert actual.tolist() == [(TABLE[0] + TABLE[1]).tolist(), TABLE[2].tolist()]


def test_weights_of_the_wrong_shape_are_refused():
    inputs = {"table": TABLE, "segments": build_segments(Ragged.from_rows([[0, 1]]))}

    def sum_wrongly(F, table, segments):
        return weighted_sum(F, table, gather(F, table, segments.members), segments)

    with pytest.raises(mx.MXNetError):
        StagedGraph(Block(), sum_wrongly, mx.cpu(), **inputs).run(**inputs)


def test_an_interrupt_inside_a_kernel_is_raised_after_the_graph(monkeypatch, capfd):
    compute_output = functions.GatheredWeightedSum.compute_output
    graph = StaticGraph(Block(), sum_members)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            functions.GatheredWeightedSum,
            "compute_output",
            lambda *arguments: (signal.raise_signal(signal.SIGINT), compute_output(*arguments)),
        )
        run_sum(graph, [[1]])
    assert capfd.readouterr().err == ""
    assert run_sum(graph, [[1]]).tolist() == [TABLE[1].tolist()]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
