"""Times commands and calls, and generates the corpora that they run on."""

import csv
import json
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import psutil

BENCH_DIRECTORY = Path(__file__).parent
COMMAND = Path(sys.executable).with_name("here-gluon")
SAMPLE_SECONDS = 0.25
GIB = 2**30

type Results = list[tuple[str, str]]  # What was measured, and its formatted value.


class ProcessResult(NamedTuple):
    seconds: float
    memory: list[float]  # GiB resident in the process and its children, at each sample.
    output: str

    @property
    def peak_memory(self) -> float:
        """The largest sample, in GiB."""
        return max(self.memory, default=0)


def run_process(*arguments: object, timeout: float | None = None) -> ProcessResult:
    """Run a command and sample its memory. Kill it after `timeout` seconds, and exit on any other failure."""
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        start_time = time.perf_counter()
        memory: list[float] = []
        process = psutil.Popen(list(map(str, arguments)), stdout=output, stderr=errors, stdin=subprocess.PIPE)
        while True:
            try:
                exit_code = process.wait(SAMPLE_SECONDS if memory or timeout else 1)
                break
            except psutil.TimeoutExpired:
                with suppress(psutil.NoSuchProcess):
                    memory.append(sum(p.memory_info().rss for p in (process, *process.children(True))) / GIB)
            if timeout and time.perf_counter() - start_time > timeout:
                process.send_signal(signal.SIGKILL)
        seconds = time.perf_counter() - start_time
        output.seek(0)
        errors.seek(0)
        if exit_code and not (timeout and exit_code == -signal.SIGKILL):
            sys.exit(f"{' '.join(map(str, arguments))} failed:\n{errors.read()}")
        return ProcessResult(seconds, memory, output.read())


def run_command(*arguments: object) -> ProcessResult:
    """Run `here-gluon`."""
    return run_process(COMMAND, *arguments)


def run_script(python: object, name: str, *arguments: object) -> Any:
    """Return the JSON that one of this directory's scripts prints."""
    return json.loads(run_process(python, BENCH_DIRECTORY / name, *arguments).output)


def measure_seconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the median duration of `function`."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return median(durations)


def measure_cold_start(*arguments: object) -> float:
    """Return the seconds of `here-gluon` in a new process, after a first call has filled the disk caches."""

    def call_command() -> None:
        subprocess.run([COMMAND, *map(str, arguments)], check=True, capture_output=True)

    call_command()
    return measure_seconds(call_command, 3)


def read_training_rate(model_directory: Path) -> float:
    """Return the examples per second of the fastest epoch, batching included."""
    with (model_directory / "log.csv").open() as log:
        return max(int(row["examples"]) / float(row["seconds"]) for row in csv.DictReader(log))


def generate_corpus(work_directory: Path, shape: str, seed: int, train_count: int, test_count: int) -> Path:
    """Return a random corpus of this shape, generating it if `work_directory` does not hold it."""
    directory = work_directory / f"corpus-{shape}-{seed}-{train_count}-{test_count}"
    if not (directory / "vectors.bin").exists():
        options = f"--shape={shape}", f"--seed={seed}", f"--train={train_count}", f"--test={test_count}"
        run_process(sys.executable, BENCH_DIRECTORY / "shaped_corpus.py", directory, *options)
    return directory
