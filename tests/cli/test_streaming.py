import threading

import pytest

from here_gluon.cli.streaming import batch_available_items


def test_items_that_have_arrived_share_a_batch_and_precede_an_error():
    first_received = threading.Event()
    rest_queued = threading.Event()

    def produce_items():
        yield 0
        first_received.wait(60)
        yield from (1, 2, 3)
        rest_queued.set()
        yield 4
        raise ValueError("line 6")

    batches = batch_available_items(produce_items(), max_batch_size=3)
    assert next(batches) == [0]
    first_received.set()
    rest_queued.wait(60)
    assert [next(batches), next(batches)] == [[1, 2, 3], [4]]
    with pytest.raises(ValueError, match="line 6"):
        next(batches)
