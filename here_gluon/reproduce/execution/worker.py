"""The child process that `process.py` starts. It reads one request from standard input."""

import json
import os
import sys
import threading
from dataclasses import asdict
from pathlib import Path

from here_gluon.cli.console import run_command
from here_gluon.reproduce.execution.job import Job, run_job
from here_gluon.reproduce.execution.profiling import measure_costs
from here_gluon.system.atomic_io import write_text


def _exit_with_parent() -> None:
    """The parent keeps standard input open for as long as it lives."""
    os.read(0, 1)
    os._exit(1)


def _handle_request() -> None:
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    jobs = list(map(Job.from_json, request["jobs"]))
    if request["costs_path"]:
        write_text(Path(request["costs_path"]), json.dumps([cost and asdict(cost) for cost in measure_costs(jobs)]))
    else:
        run_job(*jobs)


if __name__ == "__main__":
    sys.exit(run_command(_handle_request))
