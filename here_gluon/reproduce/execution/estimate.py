"""The time and memory of a study: projected from timed steps, then corrected by the runs that finish."""

import heapq
import json
import logging
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

import psutil
from tqdm import tqdm

from here_gluon.reproduce.execution.job import Job
from here_gluon.reproduce.execution.process import launch_worker
from here_gluon.reproduce.execution.profiling import RunCost, measure_costs
from here_gluon.system.hashing import compute_fingerprint
from here_gluon.system.strings import format_table
from here_gluon.system.threads import get_thread_count

log = logging.getLogger(__name__)

MEMORY_HEADROOM = 1.5  # A few steps do not meet the largest batch, and checkpoints add copies of the weights.
PROCESS_START_SECONDS = 5.0  # Importing MXNet, loading the data and the compiled kernels, and checking the ranker.
# The slowdown starts from this share of the projected total, so that a short first run hardly moves it.
SLOWDOWN_PRIOR_SHARE = 0.02

type CostTable = Mapping[str, RunCost | None]  # By `get_cost_key`.


def get_cost_key(job: Job) -> str:
    """Return a key that is equal for the trials of one variant."""
    return compute_fingerprint(job.run.model, job.run.model_settings, job.variant_label)


def measure_cost_table(jobs: Sequence[Job], thread_count: int) -> CostTable:
    """Profile the first job of each variant with `thread_count` threads, in a child process if that needs one."""
    first_jobs: dict[str, Job] = {}
    for job in jobs:
        first_jobs.setdefault(get_cost_key(job), job)
    if thread_count == get_thread_count():
        return dict(zip(first_jobs, measure_costs(list(first_jobs.values())), strict=True))
    with tempfile.TemporaryDirectory(dir=jobs[0].output_directory, prefix=".profile-") as directory:
        path = Path(directory, "costs.json")
        requests = [job.to_json() for job in first_jobs.values()]
        if error := launch_worker(requests, directory, str(Path.cwd()), thread_count, str(path)):
            log.warning("The models could not be timed: %s", error.rpartition(" (see ")[0])
            return dict.fromkeys(first_jobs)
        costs = [values and RunCost(**values) for values in json.loads(path.read_bytes())]
    return dict(zip(first_jobs, costs, strict=True))


def compute_makespan(durations: Sequence[float], worker_count: int) -> float:
    """Return the time at which `worker_count` workers finish, if each takes the next duration when it is free."""
    end_times = [0.0] * worker_count
    for duration in durations:
        heapq.heapreplace(end_times, end_times[0] + duration)
    return max(end_times)


def choose_process_count(jobs: Sequence[Job], costs: CostTable, core_count: int, available_bytes: int) -> int:
    """Return the default JOBS: one single-threaded run for each core, as far as memory and the amount of work allow."""
    job_costs = [cost for job in jobs if (cost := costs[get_cost_key(job)])]
    if len(job_costs) < len(jobs):  # The memory of some run is unknown.
        return 1
    durations = [cost.compute_total_seconds(cost.expected_epoch_count) for cost in job_costs]
    if fmean(durations) < PROCESS_START_SECONDS / 2:  # Starting a process would take most of each run.
        return 1
    memory_limit = available_bytes / (MEMORY_HEADROOM * max(cost.memory_bytes for cost in job_costs))
    work_limit = round(sum(durations) / max(durations))  # More processes would idle while the longest run goes on.
    return max(1, min(core_count, int(memory_limit), work_limit))


def plan_resources(jobs: Sequence[Job], requested_count: int | None) -> tuple[int, CostTable]:
    """Return the number of concurrent runs, which is `requested_count` if set, and their costs at that number."""
    core_count = get_thread_count()
    is_automatic = requested_count is None and jobs[0].device == "cpu"
    max_count = min(core_count if is_automatic else requested_count or 1, len(jobs))
    log.info("Timing a few steps of each model")
    thread_count = max(core_count // max_count, 1)
    costs = measure_cost_table(jobs, thread_count)
    if not is_automatic:
        return max_count, costs
    process_count = choose_process_count(jobs, costs, max_count, psutil.virtual_memory().available)
    if core_count // process_count != thread_count:
        costs = measure_cost_table(jobs, core_count // process_count)
    return process_count, costs


def _format_duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else tqdm.format_interval(seconds)


class EtaEstimator:
    """Estimates the remaining time of `jobs`, which `worker_count` workers start in order."""

    def __init__(self, jobs: Sequence[Job], costs: CostTable, worker_count: int, start_seconds: float = 0) -> None:
        """`start_seconds` is the overhead of starting each job."""
        self.pending_jobs = list(jobs)
        self.costs = costs
        self.worker_count = worker_count
        self.start_seconds = start_seconds
        self.measured_seconds: dict[str, list[float]] = {}  # By cost key.
        self.start_times: dict[str, float] = {}  # By run key.
        projections = [self._project_seconds(c, c.expected_epoch_count) for j in jobs if (c := costs[get_cost_key(j)])]
        self.projected_total = max(SLOWDOWN_PRIOR_SHARE * sum(projections), 1)  # Plus that of the finished runs.
        self.actual_total = self.projected_total
        self._mark_started_jobs()

    def _mark_started_jobs(self) -> None:
        for job in self.pending_jobs[: self.worker_count]:
            self.start_times.setdefault(job.run.key, time.monotonic())

    def _project_seconds(self, cost: RunCost, epoch_count: int) -> float:
        return self.start_seconds + cost.compute_total_seconds(epoch_count)

    def _estimate_job_seconds(self, job: Job, use_max_epochs: bool = False) -> float | None:
        cost = self.costs[get_cost_key(job)]
        if cost and job.is_trained():
            return self.start_seconds + cost.test_seconds
        if durations := self.measured_seconds.get(get_cost_key(job)):
            return fmean(durations)
        if cost is None:
            return None
        # Concurrent runs slow each other down, which the timed steps do not show.
        slowdown = self.actual_total / self.projected_total
        return slowdown * self._project_seconds(
            cost, cost.max_epoch_count if use_max_epochs else cost.expected_epoch_count
        )

    def estimate_remaining_seconds(self, use_max_epochs: bool = False) -> float:
        """Return the time until the last job ends, without the jobs whose cost is unknown."""
        now = time.monotonic()
        durations = [
            max(
                (self._estimate_job_seconds(job, use_max_epochs) or 0) - now + self.start_times.get(job.run.key, now), 0
            )
            for job in self.pending_jobs
        ]
        return compute_makespan(durations, self.worker_count)

    def record_finished_job(self, job: Job) -> None:
        """Remove `job`. Its time replaces the projection for its variant, and scales those of the other variants."""
        self.pending_jobs.remove(job)
        now = time.monotonic()
        seconds = now - self.start_times.get(job.run.key, now)
        if job.store.is_finished(job.run.key):
            result = job.store.load_result(job.run.key)
            seconds = max(seconds, result.total_seconds)  # A resumed run has spent some of its time earlier.
            if cost := self.costs[get_cost_key(job)]:
                self.actual_total += seconds
                self.projected_total += self._project_seconds(cost, len(result.history))
        if job.is_done():
            self.measured_seconds.setdefault(get_cost_key(job), []).append(seconds)
        self._mark_started_jobs()

    def format_remaining_time(self) -> str:
        """Return the remaining time, and the variants that it omits."""
        labels = dict.fromkeys(
            job.variant_label for job in self.pending_jobs if self._estimate_job_seconds(job) is None
        )
        omitted = f", plus {', '.join(labels)} (timed by its first run)" if labels else ""
        return f"about {_format_duration(self.estimate_remaining_seconds())} to go{omitted}"

    def format_summary(self) -> str:
        """Return a table of each variant's cost, and the total."""
        jobs_by_key: dict[str, list[Job]] = {}
        for job in self.pending_jobs:
            jobs_by_key.setdefault(get_cost_key(job), []).append(job)
        rows = []
        for key, jobs in jobs_by_key.items():
            cells = ["-"] * 5
            if cost := self.costs[key]:
                cells = [
                    _format_duration(cost.epoch_seconds) if cost.max_epoch_count else "-",
                    f"{cost.expected_epoch_count} ({cost.max_epoch_count})" if cost.max_epoch_count else "-",
                    _format_duration(cost.test_seconds),
                    _format_duration(cost.compute_total_seconds(cost.expected_epoch_count)),
                    f"{cost.memory_bytes / 1e9:.1f} GB",
                ]
            rows.append([jobs[0].variant_label, str(len(jobs)), *cells])
        header = ["model", "runs", "epoch + validation", "epochs (limit)", "test ranking", "run", "memory"]
        return (
            f"{format_table([header, *rows])}\nEstimate: {self.format_remaining_time()}, and "
            f"{_format_duration(self.estimate_remaining_seconds(use_max_epochs=True))} if no run stops early."
        )
