"""Cleanup on SIGTERM and SIGHUP, whose default action skips `finally` blocks."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

TERMINATION_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


class Terminated(BaseException):
    """Unwinds the main thread after a termination signal."""


@contextmanager
def unwind_on_termination() -> Iterator[None]:
    """On SIGTERM or SIGHUP, unwind the block and then terminate by that signal.

    A signal that is ignored (nohup) or already has a handler is left unchanged, so nested uses have no effect.
    Python runs handlers only in the main thread; in any other thread this does nothing.
    """
    received_signals: list[int] = []

    def raise_terminated(number: int, frame: FrameType | None) -> None:
        received_signals.append(number)
        if not isinstance(sys.exception(), Terminated):  # A repeated signal must not interrupt the cleanup.
            raise Terminated

    try:
        if threading.current_thread() is threading.main_thread():
            for number in TERMINATION_SIGNALS:
                if signal.getsignal(number) is signal.SIG_DFL:
                    signal.signal(number, raise_terminated)
        yield
    finally:
        for number in TERMINATION_SIGNALS:
            if signal.getsignal(number) is raise_terminated:
                signal.signal(number, signal.SIG_DFL)
        if received_signals:
            signal.raise_signal(received_signals[0])
            raise SystemExit(128 + received_signals[0])  # A container's PID 1 is exempt from the default action.
