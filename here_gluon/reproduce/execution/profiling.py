"""Measures a run's cost by timing a few training steps and ranking a few questions."""

import gc
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import numpy as np
import psutil

from here_gluon.corpus.corpus import TEST, VALID
from here_gluon.dataset.dataset import Dataset, EvaluationSet
from here_gluon.evaluation.rankings import rank_questions
from here_gluon.models.base import Model, Ranker
from here_gluon.models.registry import get_model_class
from here_gluon.reproduce.execution.job import Job, prepare_run_data
from here_gluon.runtime import mx
from here_gluon.runtime.devices import parse_contexts
from here_gluon.system.allocator import GLIBC, disable_mmap_allocation
from here_gluon.training.loop import build_shards
from here_gluon.training.optimizer import Optimizer

log = logging.getLogger(__name__)

# Their cost lies in fitting outside the epochs, which cannot be timed in part.
UNPROFILED_MODELS = ("here-plus",)
# Warm-up calls are not counted: they compile kernels, which happens once for an installation and not for each run.
WARMUP_STEP_COUNT = 2
WARMUP_QUESTION_COUNT = 8
TIMING_SHARE = 0.1  # Of an epoch's steps, within the limits below.
MIN_TIMED_STEP_COUNT = 3
MAX_TIMING_SECONDS = 3.0
MIN_RANKING_SECONDS = 0.2
MEMORY_POLL_SECONDS = 0.02
# Early stopping cannot be timed. In the published studies, the best epoch came after about this much training.
EXPECTED_BEST_EPOCH = 5
EXPECTED_BEST_STEP = 700
MAX_SIMULATED_EPOCH_COUNT = 1000


@dataclass(frozen=True)
class RunCost:
    """The projected cost of one run."""

    setup_seconds: float
    epoch_seconds: float  # Training and validation.
    test_seconds: float
    expected_epoch_count: int
    max_epoch_count: int
    memory_bytes: int

    def compute_total_seconds(self, epoch_count: int) -> float:
        """Return the time of a run of `epoch_count` epochs."""
        return self.setup_seconds + epoch_count * self.epoch_seconds + self.test_seconds


@contextmanager
def _track_peak_memory() -> Iterator[Callable[[], int]]:
    """Yield a function that returns the peak resident set size since entry."""
    gc.collect()
    if GLIBC:
        GLIBC.malloc_trim(0)  # Otherwise the previous model's freed memory counts.
    process = psutil.Process()
    peak_bytes = process.memory_info().rss
    stop_event = threading.Event()

    def poll_memory() -> None:
        nonlocal peak_bytes
        while not stop_event.wait(MEMORY_POLL_SECONDS):
            peak_bytes = max(peak_bytes, process.memory_info().rss)

    threading.Thread(target=poll_memory, daemon=True).start()
    try:
        yield lambda: max(peak_bytes, process.memory_info().rss)
    finally:
        stop_event.set()


def _time_call[T](function: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    start = time.perf_counter()
    result = function(*arguments)
    mx.nd.waitall()
    return result, time.perf_counter() - start


@disable_mmap_allocation()
def _time_training(model: Model, data: Dataset, rng: np.random.Generator) -> tuple[int, float]:
    """Return the steps per epoch, and the median seconds per step."""
    sampler = model.create_batch_sampler(data, rng)
    optimizer = Optimizer(model, 0, {})
    timed_step_count = max(MIN_TIMED_STEP_COUNT, TIMING_SHARE * len(sampler))

    def run_step(step: int) -> None:
        examples = sampler.sample_batch(step % len(sampler), rng)
        optimizer.step(model.executor.prefetch_to_devices(build_shards(model, data, examples, rng)), len(examples[0]))

    for step in range(WARMUP_STEP_COUNT):
        _time_call(run_step, step)
    durations: list[float] = []
    while len(durations) < timed_step_count and sum(durations) < MAX_TIMING_SECONDS:
        durations.append(_time_call(run_step, WARMUP_STEP_COUNT + len(durations))[1])
    return len(sampler), median(durations)


def _time_ranking(model: Model, ranker: Ranker, data: Dataset, evaluation_set: EvaluationSet) -> float:
    """Return the seconds to rank `evaluation_set`, projected from samples that grow until one takes long enough."""
    question_count = len(evaluation_set.rows)

    def rank_sample(sample_size: int) -> None:
        indices = np.linspace(0, question_count, sample_size, endpoint=False).astype(int)
        sample = replace(
            evaluation_set,
            rows=evaluation_set.rows[indices],
            zero_shot=evaluation_set.zero_shot[indices],
            generalized=evaluation_set.generalized[indices],
        )
        rank_questions(model, ranker, data.topics, sample)

    if not question_count:
        return 0
    sample_size = min(WARMUP_QUESTION_COUNT, question_count)
    rank_sample(sample_size)
    while True:
        sample_size = min(4 * sample_size, question_count)
        _, seconds = _time_call(rank_sample, sample_size)
        if seconds >= MIN_RANKING_SECONDS or sample_size == question_count:
            return seconds * question_count / sample_size


def count_epochs(model: Model, steps_per_epoch: int, best_epoch: int) -> int:
    """Return the epoch after which the model's stopping policy stops, if validation peaks at `best_epoch`."""
    history = []
    for epoch in range(1, max(MAX_SIMULATED_EPOCH_COUNT, model.settings.epochs or 0) + 1):
        distance = abs(epoch - best_epoch)
        history.append({"epoch": epoch, "loss": distance, "valid_loss": distance, "valid_F1": -distance})
        if model.stopping_policy(history, model.settings, steps_per_epoch).should_stop:
            break
    return len(history)


def measure_cost(job: Job) -> RunCost:
    """Project the cost of `job` with the threads of this process. Nothing is stored."""
    data = prepare_run_data(job.run, job.store)
    rng = np.random.default_rng(0)
    epoch_seconds = 0.0
    epoch_counts = (0, 0)
    with _track_peak_memory() as get_peak_bytes:
        model = get_model_class(job.run.model)(job.run.parse_model_settings(), data.vectors, len(data.topics))
        model.initialize_parameters(job.run.seed, parse_contexts(job.device))
        _, setup_seconds = _time_call(model.fit_before_training, data, rng)
        if is_trainable := model.is_trainable(model.settings):
            step_count, step_seconds = _time_training(model, data, rng)
        model.ranker(data.topics)  # Warm-up.
        ranker, ranker_seconds = _time_call(model.ranker, data.topics)
        if is_trainable:
            protocols = model.get_validation_protocols(data)
            valid_set = data.get_evaluation_set(VALID, model.settings.valid_questions, protocols)
            epoch_seconds = step_count * step_seconds + ranker_seconds + _time_ranking(model, ranker, data, valid_set)
            best_epoch = max(EXPECTED_BEST_EPOCH, -(-EXPECTED_BEST_STEP // step_count))
            epoch_counts = count_epochs(model, step_count, best_epoch), count_epochs(model, step_count, 2**31)
        test_seconds = ranker_seconds + _time_ranking(model, ranker, data, data.get_evaluation_set(TEST))
        return RunCost(
            setup_seconds, epoch_seconds, test_seconds * job.should_evaluate, *epoch_counts, get_peak_bytes()
        )


def measure_costs(jobs: Sequence[Job]) -> list[RunCost | None]:
    """Return the cost of each job, or None where it cannot be measured."""
    costs: list[RunCost | None] = []
    for job in jobs:
        try:
            costs.append(None if job.run.model in UNPROFILED_MODELS else measure_cost(job))
        except Exception as error:  # The run itself reports the error, and the other runs go on.
            log.info("%s could not be timed: %s", job.variant_label, error)
            costs.append(None)
    return costs
