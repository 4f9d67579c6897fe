"""The server's rate with one client and with 32, beside the rate of `Tagger.tag` on the same questions. Prints JSON.

The clients run on the server's machine, so they are bare sockets: an HTTP library would take a core from it.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
from itertools import cycle, islice
from statistics import median
from typing import Any

from here_gluon import Tagger
from here_gluon.corpus.read import read_corpus
from here_gluon.system.threads import get_thread_count

WARM_UP_COUNT = 64  # Questions.
MAX_QUESTION_COUNT = 20_000


def encode_request(question: dict[str, str]) -> bytes:
    """Return the bytes of a POST /tag request."""
    body = json.dumps(question).encode()
    head = f"POST /tag HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n".encode() + body


async def send_requests(port: int, requests: list[bytes], clients: int) -> tuple[float, list[Any], list[float]]:
    """The rate, the responses, and each request's seconds. A client sends its next request once it has an answer."""
    pending = enumerate(requests)
    responses = [b""] * len(requests)
    latencies = []

    async def run_client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number, request in pending:
            sent = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            responses[number] = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
            latencies.append(time.perf_counter() - sent)
            if not head.startswith(b"HTTP/1.1 200"):
                raise SystemExit(f"The server rejected a request: {responses[number].decode()}")
        writer.close()

    start = time.perf_counter()
    await asyncio.gather(*(run_client() for _ in range(clients)))
    return len(requests) / (time.perf_counter() - start), list(map(json.loads, responses)), latencies


def measure_batch_rate(tagger: Tagger, questions: list[dict[str, str]]) -> float:
    """Return the questions per second of `Tagger.tag`."""
    start = time.perf_counter()
    tagger.tag(questions)
    return len(questions) / (time.perf_counter() - start)


def measure_server(options: argparse.Namespace, port: int) -> dict[str, Any]:
    """Return the rates, and how far concurrent responses differ from sequential ones."""
    tagger = Tagger.load(options.model)
    corpus = read_corpus(options.corpus, bodies=tagger.metadata["data"]["settings"]["bodies"])
    rows = islice(cycle(zip(corpus.titles, corpus.bodies, strict=True)), MAX_QUESTION_COUNT)
    questions = [{"title": title, "body": body} for title, body in rows]
    tagger.tag(questions[:WARM_UP_COUNT])
    questions = questions[
        : max(WARM_UP_COUNT, int(options.seconds * measure_batch_rate(tagger, questions[:WARM_UP_COUNT])))
    ]
    requests = list(map(encode_request, questions))
    asyncio.run(send_requests(port, requests[:WARM_UP_COUNT], options.clients))

    one_rate, sequential_responses, latencies = asyncio.run(
        send_requests(port, requests[: max(WARM_UP_COUNT, len(requests) // 4)], 1)
    )
    batch_rates = []
    rates = []
    compared = []
    for _ in range(options.repeats):  # Interleaved, so that a change in the machine's load affects both.
        batch_rates.append(measure_batch_rate(tagger, questions))
        rate, concurrent_responses, _ = asyncio.run(send_requests(port, requests, options.clients))
        rates.append(rate)
        compared += [
            (a["topics"], b["topics"]) for a, b in zip(sequential_responses, concurrent_responses, strict=False)
        ]
    return {
        "model": tagger.metadata["model"],
        "topics": len(tagger.graph),
        "threads": get_thread_count(),
        "questions": len(questions),
        "clients": options.clients,
        "batch_rate": median(batch_rates),
        "concurrent_rate": median(rates),
        "share_of_batch_rate": median(rates) / median(batch_rates),
        "one_client_rate": one_rate,
        "one_client_median_ms": 1000 * median(latencies),
        "answers_compared": len(compared),
        "different_rankings": sum([t["id"] for t in a] != [t["id"] for t in b] for a, b in compared),
        "largest_score_difference": max(
            (abs(x["score"] - y["score"]) for a, b in compared for x, y in zip(a, b, strict=True)), default=0
        ),
    }


def main() -> None:
    """Start the server on a free loopback port, and measure it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=3, help="of batch tagging, which sets the number of questions")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    command = [sys.executable, "-m", "here_gluon.cli", "serve", options.model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr or ():
                if port := re.search(r"http://127\.0\.0\.1:(\d+)", line):
                    print(json.dumps(measure_server(options, int(port[1])), indent=1))
                    return
                sys.stderr.write(line)
            raise SystemExit("The server did not start.")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
