"""Executes a study's jobs: in this process, in local processes, or on a Dask cluster."""

import gc
import logging
import traceback
from asyncio import CancelledError
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from here_gluon.errors import UserError
from here_gluon.reproduce.execution.estimate import (
    PROCESS_START_SECONDS,
    EtaEstimator,
    get_cost_key,
    measure_cost_table,
    plan_resources,
)
from here_gluon.reproduce.execution.job import Job, run_job
from here_gluon.reproduce.execution.process import LOG_FILE, launch_on_dask_worker, launch_worker
from here_gluon.system.threads import get_thread_count

log = logging.getLogger(__name__)

type Outcomes = Generator[tuple[Job, str | None], None, None]  # Each job as it ends, with its error if it failed.


def _run_in_this_process(jobs: Sequence[Job]) -> Outcomes:
    for job in jobs:
        log.info("Starting %s", job.label)
        failure = None
        try:
            run_job(job)
        except (UserError, OSError) as error:
            failure = str(error)
        except Exception:
            failure = traceback.format_exc()
        gc.collect()  # A model is in a reference cycle, and holds MXNet's buffers until it is collected.
        yield job, failure


def _get_launch_arguments(job: Job) -> tuple[list[str], str, str]:
    return [job.to_json()], str(job.run_directory), str(Path.cwd())


def _run_in_processes(jobs: Sequence[Job], process_count: int) -> Outcomes:
    thread_count = max(get_thread_count() // process_count, 1)
    log_pattern = jobs[0].store.get_run_directory("*") / LOG_FILE
    log.info("Runs at a time: %d. Threads each: %d. Logs: %s", process_count, thread_count, log_pattern)
    with ThreadPool(process_count) as pool:
        yield from pool.imap_unordered(
            lambda job: (job, launch_worker(*_get_launch_arguments(job), thread_count)), jobs
        )


def _connect_to_scheduler(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise UserError("SCHEDULER needs the 'cluster' extra: pip install distributed") from None
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address}: {error}") from None


def _run_on_cluster(jobs: Sequence[Job], client: Any, worker_count: int) -> Outcomes:
    """The scheduler reassigns a lost worker's job, which then resumes from its checkpoint."""
    from distributed import as_completed

    log.info("Runs at a time: %d. Logs: %s", worker_count, jobs[0].store.get_run_directory("*") / LOG_FILE)
    if not worker_count:
        log.warning("The scheduler has no workers yet. The runs wait for one.")
    futures = {
        client.submit(launch_on_dask_worker, *_get_launch_arguments(job), pure=False, priority=-index): job
        for index, job in enumerate(jobs)
    }
    for future in as_completed(list(futures), loop=client.loop):
        try:
            failure = future.result()
        except (Exception, CancelledError) as error:
            failure = f"The cluster could not run it: {error!r}"
        future.release()  # Otherwise, losing the worker that holds the result would restart the job.
        yield futures[future], failure


def run_jobs(
    jobs: Sequence[Job], process_count: int | None, scheduler: str | None, on_progress: Callable[[], None] | None = None
) -> list[str]:
    """Run every job, and return a message for each that failed. `on_progress` follows each success but the last."""
    failures = []
    with ExitStack() as stack:
        if scheduler:
            client = stack.enter_context(_connect_to_scheduler(scheduler))
            worker_count = sum(client.nthreads().values())
            # This machine stands in for the workers, but it may lack their GPU.
            is_cpu = jobs[0].device == "cpu"
            costs = measure_cost_table(jobs, get_thread_count()) if is_cpu else dict.fromkeys(map(get_cost_key, jobs))
            outcomes = _run_on_cluster(jobs, client, worker_count)
        else:
            worker_count, costs = plan_resources(jobs, process_count)
            outcomes = _run_in_processes(jobs, worker_count) if worker_count > 1 else _run_in_this_process(jobs)
        start_seconds = PROCESS_START_SECONDS if scheduler or worker_count > 1 else 0
        estimator = EtaEstimator(jobs, costs, max(worker_count, 1), start_seconds)
        log.info("%s", estimator.format_summary())
        for number, (job, failure) in enumerate(stack.enter_context(closing(outcomes)), 1):
            estimator.record_finished_job(job)
            if failure:
                failures.append(f"{job.label}: {failure.strip().splitlines()[-1]}")
                log.warning("[%d/%d] %s failed: %s", number, len(jobs), job.label, failure)
            elif number == len(jobs):
                log.info("[%d/%d] %s is done", number, len(jobs), job.label)
            else:
                log.info("[%d/%d] %s is done; %s", number, len(jobs), job.label, estimator.format_remaining_time())
                if on_progress:
                    on_progress()
    return failures
