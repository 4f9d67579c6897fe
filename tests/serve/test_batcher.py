import asyncio
import threading

import pytest

from here_gluon import UserError
from here_gluon.serve.batcher import DynamicBatcher
from here_gluon.serve.schema import TagOptions


class EchoTagger:
    def __init__(self):
        self.batch_sizes = []

    def tag(self, questions, exclude, **options):
        self.batch_sizes.append(len(questions))
        if exclude:
            raise UserError("unknown topic")
        return questions


@pytest.mark.parametrize(("batch_timeout", "client_count"), [(60, 3), (0.01, 1)])
def test_a_batch_waits_for_the_expected_jobs_until_the_timeout(batch_timeout, client_count):
    batcher = DynamicBatcher(EchoTagger())
    batcher.expected_job_count = 3
    batcher.batch_timeout = batch_timeout

    async def send_requests():
        tasks = []
        for number in range(client_count):
            tasks.append(asyncio.create_task(batcher.tag_questions([{"id": number}], TagOptions())))
            await asyncio.sleep(0.02)
        return await asyncio.gather(*tasks)

    assert asyncio.run(send_requests()) == [[{"id": number}] for number in range(client_count)]
    assert (batcher.tagger.batch_sizes, batcher.expected_job_count) == ([client_count], client_count)


def test_queued_jobs_share_a_batch_except_invalid_and_cancelled_ones():
    batcher = DynamicBatcher(EchoTagger())
    unblocked = threading.Event()

    async def send_requests():
        batcher.executor.submit(unblocked.wait)
        requests = [TagOptions(exclude=("nothing",)), *[TagOptions()] * 4]
        tasks = [asyncio.create_task(batcher.tag_questions([{"id": n}], request)) for n, request in enumerate(requests)]
        await asyncio.sleep(0)
        tasks.pop().cancel()
        await asyncio.sleep(0)
        unblocked.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    error, *results = asyncio.run(send_requests())
    assert isinstance(error, UserError)
    assert results == [[{"id": 1}], [{"id": 2}], [{"id": 3}]]
    assert batcher.tagger.batch_sizes == [1, 3]
