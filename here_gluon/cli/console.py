"""What every command shares: progress on standard error, and errors as messages."""

import io
import json
import logging
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any, override

from here_gluon.errors import UserError

EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141


class _Formatter(logging.Formatter):
    @override
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def parse_settings(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse `layers=2`, `dag=false` or `widths=[2,3]`. A value that is not valid JSON is a string."""
    settings = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise UserError(f"A setting is written name=value, as in layers=2; {assignment!r} is not.")
        try:
            settings[name.strip().replace("-", "_")] = json.loads(text)
        except ValueError:
            settings[name.strip().replace("-", "_")] = text
    return settings


def restart_in_utf8_mode() -> None:
    """Under an ASCII locale, replace this process with one in UTF-8 mode if an argument is not ASCII.

    Python has by then decoded the arguments to surrogates. Restarting corrects texts, paths and messages alike.
    """
    if sys.getfilesystemencoding() == "ascii" and not all(map(str.isascii, sys.argv)):
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def run_command(command: Callable[[], int | None]) -> int:
    """Run `command` with logging to standard error, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Files and pipes get UTF-8 in any locale. A terminal gets escapes for what it cannot show.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    package_logger = logging.getLogger("here_gluon")
    level = package_logger.level
    package_logger.addHandler(handler)
    package_logger.setLevel(logging.INFO)
    try:
        exit_code = command() or 0
        sys.stdout.flush()
        return exit_code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # The flush at exit must not fail again.
        return EXIT_BROKEN_PIPE
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("error: out of memory.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted. Training resumes from its last checkpoint if you run this again.", file=sys.stderr)
        return EXIT_INTERRUPTED
    finally:
        package_logger.removeHandler(handler)
        package_logger.setLevel(level)
