"""Dynamic batching: one thread runs the model, and queued requests with equal options are tagged together."""

from __future__ import annotations

import asyncio
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import batched, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from here_gluon.serve.schema import CandidateOptions, ExplainRequest, NewTopic, TagOptions
from here_gluon.system.cancellation import cancel_when

if TYPE_CHECKING:
    from here_gluon.explain.explanation import Explanation
    from here_gluon.inference.results import Result
    from here_gluon.tagger import Tagger

JOB_SIZE = 128  # Questions. A longer request is split, so that other requests run between its jobs.
MAX_BATCH_TIMEOUT = 0.025  # Seconds.

type Options = tuple[tuple[str, Any], ...]


class Job(NamedTuple):
    questions: Sequence[dict[str, Any]]
    topics: tuple[NewTopic, ...]
    options: Options
    future: Future[list[Result]]  # Left pending while the job runs, so that the client can still cancel it.


def _extract_options(request: CandidateOptions, options_class: type[CandidateOptions]) -> Options:
    return tuple((name, getattr(request, name)) for name in options_class.model_fields if name != "topics")


def _resolve_futures(futures: Sequence[Future[Any]], compute_results: Callable[[], Sequence[Any]]) -> None:
    """Give each future its result, or the exception. The computation is aborted once all are cancelled."""

    def is_abandoned() -> bool:
        return all(future.cancelled() for future in futures)

    if is_abandoned():
        return
    try:
        with cancel_when(is_abandoned):
            results = compute_results()
    except Exception as error:
        for future in futures:
            if future.set_running_or_notify_cancel():
                future.set_exception(error)
        return
    for future, result in zip(futures, results, strict=True):
        if future.set_running_or_notify_cancel():
            future.set_result(result)


class DynamicBatcher:
    """Runs a tagger for asyncio callers. Cancelling a caller's task drops or aborts its work."""

    def __init__(self, tagger: Tagger, default_min_score: float | None = None) -> None:
        self.tagger = tagger
        self.default_min_score = default_min_score
        self.executor = ThreadPoolExecutor(1, "model")
        self.queue: deque[Job] = deque()
        self.expected_job_count = 0
        self.batch_timeout = 0.0
        self.batch_ready = threading.Event()
        # The page repeats its added topic in every request.
        self._get_updated_tagger = lru_cache(1)(lambda rows: tagger.with_topics([row.model_dump() for row in rows]))

    def _get_tagger(self, topics: tuple[NewTopic, ...]) -> Tagger:
        return self._get_updated_tagger(topics) if topics else self.tagger

    async def tag_questions(self, questions: list[dict[str, Any]], request: TagOptions) -> list[Result]:
        """Return one result per question. Each needs an `id`, since its position in a merged batch is arbitrary."""
        if request.min_score is None and self.default_min_score is not None:
            request = request.model_copy(update={"min_score": self.default_min_score})
        results = []
        for chunk in batched(questions, JOB_SIZE):
            job = Job(chunk, request.topics, _extract_options(request, TagOptions), Future())
            self.queue.append(job)
            if len(self.queue) >= self.expected_job_count:
                self.batch_ready.set()
            self.executor.submit(self._process_queue)
            results += await asyncio.wrap_future(job.future)
        return results

    def _process_queue(self) -> None:
        """Wait up to `batch_timeout` seconds for `expected_job_count` jobs, to amortize the per-batch overhead."""
        if not self.queue:
            return
        self.batch_ready.clear()
        if len(self.queue) < self.expected_job_count:
            self.batch_ready.wait(self.batch_timeout)
        job_count = len(self.queue)
        start_time = time.perf_counter()
        groups = defaultdict(list)
        for job in (self.queue.popleft() for _ in range(job_count)):
            if not job.future.cancelled():
                groups[job.topics, job.options].append(job)

        def tag_group(jobs: list[Job]) -> list[list[Result]]:
            questions = [question for job in jobs for question in job.questions]
            results = iter(self._get_tagger(jobs[0].topics).tag(questions, **dict(jobs[0].options)))
            # Before the futures resolve, or a client's next request would be counted twice.
            self.expected_job_count = job_count + len(self.queue)
            self.batch_timeout = min(time.perf_counter() - start_time, MAX_BATCH_TIMEOUT)
            return [list(islice(results, len(job.questions))) for job in jobs]

        for jobs in sorted(groups.values(), key=lambda jobs: len(jobs[0].topics)):  # Cheapest first.
            _resolve_futures([job.future for job in jobs], partial(tag_group, jobs))

    async def explain_question(self, request: ExplainRequest) -> Explanation:
        """Return the explanation of `request.topic`, or of the best topic."""
        question = {"title": request.title, "body": request.body}
        options = dict(_extract_options(request, CandidateOptions)) | {"method": request.method}
        future: Future[Explanation] = Future()
        self.executor.submit(
            _resolve_futures,
            [future],
            lambda: [self._get_tagger(request.topics).explain(question, request.topic, **options)],
        )
        return await asyncio.wrap_future(future)
