"""Starts the server."""

from __future__ import annotations

import errno
import logging
import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import TYPE_CHECKING

from here_gluon.errors import UserError
from here_gluon.system.threads import release_openmp_threads

if TYPE_CHECKING:
    from uvicorn import Server

    from here_gluon.tagger import Tagger

log = logging.getLogger(__name__)

MAX_CONNECTION_COUNT = 512  # More get a 503, which bounds the memory of queued requests.
SHUTDOWN_TIMEOUT = 5  # Seconds for running requests after SIGTERM or Ctrl-C. Then they are cancelled.


def open_listener(host: str, port: int) -> socket.socket:
    """Return a listening socket. Port 0 selects a free port."""
    if not 0 <= port <= 65535:
        raise UserError(f"The port must be between 0 and 65535, not {port}.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(f"Port {port} is in use. Stop what uses it, or choose another with --port.") from None
        raise UserError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    # Connections inherit this. Without it, each response body waits 40 ms for the delayed ACK of its header.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _format_url_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def create_server(tagger: Tagger, host: str, address: str, min_score: float | None = None) -> Server:
    """Return an unstarted server. `address` is the IP address that `host` resolved to."""
    try:
        import uvicorn

        from here_gluon.serve.app import LOOPBACK_HOSTS, create_app
    except ImportError as error:
        raise UserError(f"The server needs the 'serve' extra ({error}). In a clone: pip install \".[serve]\"") from None
    if ip_address(address).is_loopback:
        hosts = [*LOOPBACK_HOSTS, _format_url_host(host), _format_url_host(address)]
    else:
        log.warning("Anyone who can reach %s can use this model and read its topics: there is no login.", address)
        hosts = ["*"]
    config = uvicorn.Config(
        create_app(tagger, hosts, min_score),
        log_level="warning",
        access_log=False,
        limit_concurrency=MAX_CONNECTION_COUNT,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT,
    )
    return uvicorn.Server(config)


def run_server(tagger: Tagger, host: str = "127.0.0.1", port: int = 8000, min_score: float | None = None) -> None:
    """Serve until interrupted. `min_score` applies to the requests that give none."""
    with open_listener(host, port) as listener, suppress(KeyboardInterrupt):
        address, port = listener.getsockname()[:2]
        server = create_server(tagger, host, address, min_score)
        # Warm up, so that no request waits for the topics to be encoded or their names to be indexed.
        tagger.tag(tagger.graph.topics[0].name)
        tagger.graph.names.get_index("")
        release_openmp_threads()
        log.info("Serving at http://%s:%d/ (the API is at /docs; Ctrl-C stops)", _format_url_host(address), port)
        server.run([listener])
