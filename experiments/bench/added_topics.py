"""The latency of `POST /tag` with one added topic, beside a plain request's. Prints JSON."""

import argparse
import json
import threading
import time
from http.client import HTTPConnection
from statistics import median
from typing import Any

from here_gluon import Tagger
from here_gluon.corpus.read import read_corpus
from here_gluon.serve.run import create_server, open_listener
from here_gluon.system.threads import get_thread_count, release_openmp_threads

WARM_UP_COUNT = 3


def measure_request(connection: HTTPConnection, body: dict[str, Any]) -> float:
    """Return the milliseconds from sending `body` to reading the response."""
    start_time = time.perf_counter()
    connection.request("POST", "/tag", json.dumps(body).encode(), {"Content-Type": "application/json"})
    response = connection.getresponse()
    content = response.read()
    if response.status != 200:
        raise SystemExit(f"The server responded {response.status}: {content.decode()}")
    return 1000 * (time.perf_counter() - start_time)


def measure_latencies(tagger: Tagger, titles: list[str], port: int) -> dict[str, float]:
    """Alternate the two requests. Each added topic differs, so that none is served from the cache."""
    connection = HTTPConnection("127.0.0.1", port)
    plain = []
    added = []
    for number, title in enumerate(titles):
        parent = tagger.graph.topics[number * len(tagger.graph) // len(titles)]
        topic = {"id": f"added-{number}", "name": title[:8], "description": title, "parents": [parent.id]}
        plain.append(measure_request(connection, {"title": title}))
        added.append(measure_request(connection, {"title": title, "topics": [topic]}))
    plain_ms, added_ms = (median(times[WARM_UP_COUNT:]) for times in (plain, added))
    return {"plain_ms": plain_ms, "added_topic_ms": added_ms, "ratio": added_ms / plain_ms, "first_added_ms": added[0]}


def main() -> None:
    """Serve MODEL on a free loopback port, and send it the first titles of DATA."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--requests", type=int, default=30)
    options = parser.parse_args()
    tagger = Tagger.load(options.model)
    titles = read_corpus(options.data, bodies=False).titles[: WARM_UP_COUNT + options.requests]
    tagger.tag(titles[0])
    release_openmp_threads()
    with open_listener("127.0.0.1", 0) as listener:
        server = create_server(tagger, "127.0.0.1", "127.0.0.1")
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            latencies = measure_latencies(tagger, titles, listener.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join()
    setup = {"model": tagger.metadata["model"], "topics": len(tagger.graph), "threads": get_thread_count()}
    print(json.dumps(setup | latencies, indent=1))


if __name__ == "__main__":
    main()
