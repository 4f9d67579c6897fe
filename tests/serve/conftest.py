import threading
from contextlib import contextmanager

import httpx
import pytest

from here_gluon.serve.run import create_server, open_listener


@pytest.fixture(scope="session")
def start_server():
    @contextmanager
    def serve_in_thread(tagger, min_score=None):
        with open_listener("127.0.0.1", 0) as listener:
            server = create_server(tagger, "127.0.0.1", "127.0.0.1", min_score)
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()

    return serve_in_thread


@pytest.fixture(scope="module")
def url(start_server, tagger):
    with start_server(tagger) as address:
        yield address


@pytest.fixture(scope="module")
def client(url):
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as http_client:
        yield http_client
