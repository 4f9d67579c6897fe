"""Batching of input whose next item may take arbitrarily long, such as a pipe's next line."""

import sys
import threading
from collections.abc import Iterable, Iterator
from queue import Queue
from typing import Any, NamedTuple


class _EndOfInput(NamedTuple):
    error: Exception | None


def _fill_queue(items: Iterable[Any], queue: Queue[Any], stdin: object) -> None:
    """`stdin` keeps sys.stdin referenced: finalizing it while this thread blocks in a read aborts the interpreter."""
    try:
        for item in items:
            queue.put(item)
    except Exception as error:
        queue.put(_EndOfInput(error))
    else:
        queue.put(_EndOfInput(None))


def batch_available_items[T](items: Iterable[T], max_batch_size: int) -> Iterator[list[T]]:
    """Yield batches of the items that have arrived, blocking only while there is none.

    A thread reads ahead, so a fast producer fills the batches. An error is raised after the items that precede it.
    """
    queue: Queue[Any] = Queue(max_batch_size)
    threading.Thread(target=_fill_queue, args=(items, queue, sys.stdin), daemon=True).start()
    while True:
        batch = [queue.get()]
        batch += (queue.get() for _ in range(min(queue.qsize(), max_batch_size - 1)))
        end = batch.pop() if isinstance(batch[-1], _EndOfInput) else None
        if batch:
            yield batch
        if end is not None:
            if end.error:
                raise end.error
            return
