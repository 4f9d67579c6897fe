import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from here_gluon.system.signals import unwind_on_termination

SCRIPT = """
import signal, sys
from pathlib import Path
from here_gluon.system.atomic_io import replace_directory_atomically
from here_gluon.system.locking import lock_path
from here_gluon.system.outputs import write_output_file

number = int(sys.argv[1])
signal.signal(number, getattr(signal, sys.argv[2]))
model = Path("model")
with write_output_file(Path("tags.csv"), False) as file, lock_path(model), replace_directory_atomically(model):
    file.write_text("partial")
    try:
        signal.raise_signal(number)
    finally:
        signal.raise_signal(number)
        print("cleanup finished", flush=True)
"""


@pytest.mark.parametrize(
    ("number", "disposition", "exit_code", "names"),
    [
        (signal.SIGTERM, "SIG_DFL", -signal.SIGTERM, set()),
        (signal.SIGHUP, "SIG_DFL", -signal.SIGHUP, set()),
        (signal.SIGHUP, "SIG_IGN", 0, {"model", "tags.csv"}),
    ],
)
def test_signal_leaves_no_temporary_or_lock_file(tmp_path, number, disposition, exit_code, names):
    command = [sys.executable, "-c", SCRIPT, str(number.value), disposition]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (exit_code, "cleanup finished\n", "")
    assert {path.name for path in tmp_path.iterdir()} == names


def test_handlers_are_restored_and_other_threads_change_none():
    def get_handler_within_block():
        with unwind_on_termination():
            return signal.getsignal(signal.SIGTERM)

    previous_handler = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        assert callable(get_handler_within_block())
        with ThreadPoolExecutor(1) as executor:
            assert executor.submit(get_handler_within_block).result() is signal.SIG_DFL
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
