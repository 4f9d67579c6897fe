"""Training curves in TensorBoard's event format."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from here_gluon.models.stopping import History
from here_gluon.reproduce.store import Store

FLUSH_SECONDS = 2


@contextmanager
def open_curve_writer(store: Store, variant_label: str, run_key: str) -> Iterator[Callable[[History], None]]:
    """Yield a function that takes a run's history so far, and writes the epochs that it has not written yet."""
    directory = store.tensorboard_directory / re.sub(r"\W+", "-", variant_label)[:50].strip("-") / run_key
    writer = None
    written_count = 0

    def write_history(history: History) -> None:
        nonlocal writer, written_count
        for record in history[written_count:]:
            if writer is None:
                from tensorboardX import FileWriter

                shutil.rmtree(directory, ignore_errors=True)  # A resumed run writes its whole history again.
                writer = FileWriter(str(directory), flush_secs=FLUSH_SECONDS)
                stack.callback(writer.close)
            from tensorboardX.summary import scalar

            for name, value in record.items():
                if name != "epoch" and value is not None:
                    writer.add_summary(scalar(name, value), record["epoch"])
        written_count = len(history)

    with ExitStack() as stack:
        yield write_history
