"""Starts workers in new processes. MXNet is safe neither after a fork nor in Dask's threads, so it is not imported."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from here_gluon.system.threads import get_thread_count

LOG_FILE = "log.txt"
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def launch_worker(
    jobs: Sequence[str], log_directory: str, working_directory: str, thread_count: int, costs_path: str | None = None
) -> str | None:
    """Run one serialized job or, with `costs_path`, profile several into that file. Return the error, or None."""
    log_path = Path(log_directory) / LOG_FILE
    log_path.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "here_gluon.reproduce.execution.worker"]
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(thread_count))
    with (
        log_path.open("ab") as output,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, cwd=working_directory, env=environment
        ) as child,
    ):
        assert child.stdin is not None
        child.stdin.write(json.dumps({"jobs": jobs, "costs_path": costs_path}).encode() + b"\n")
        child.stdin.flush()
        exit_code = child.wait()
    if exit_code == 0:
        return None
    last_line = log_path.read_text("utf-8", "replace").strip().rpartition("\n")[2]
    return f"{f'Terminated by signal {-exit_code}.' if exit_code < 0 else last_line} (see {log_path})"


def launch_on_dask_worker(jobs: Sequence[str], run_directory: str, working_directory: str) -> str | None:
    """`launch_worker` as a Dask task. A Dask worker runs one task for each of its threads, and divides its cores."""
    from distributed import get_worker

    worker = get_worker()
    for path in (Path(run_directory).parent.parent, Path(working_directory)):
        if not path.is_dir():
            return f"The worker {worker.address} has no {path}. All machines must see the checkout, DATA and OUT."
    return launch_worker(jobs, run_directory, working_directory, max(get_thread_count() // worker.state.nthreads, 1))
