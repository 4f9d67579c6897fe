"""The options of `python -m here_gluon.reproduce`, which are Make's variables."""

import argparse
import io
import json
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from here_gluon.errors import UserError

STAGES = ("prepare", "train", "evaluate")
TARGETS = (*STAGES, "report", "reproduce", "ablations", "sweeps", "jman", "export-split")
MAX_COUNT = 1000
MAKE_VARIABLES = {"resample_splits": "REDRAW", "include_outdated": "OLDER_CODE", "output_directory": "OUT"}
JSON_ASSIGNMENT = re.compile(r"""[^\s='"]+=(?=[\[{])""")


def _parse_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_COUNT:
        raise argparse.ArgumentTypeError(f"expected a count from 1 to {MAX_COUNT}, got {text!r}")
    return int(text)


def _parse_boolean(text: str) -> bool:
    if text.lower() not in ("1", "yes", "true", "0", "no", "false"):
        raise argparse.ArgumentTypeError(f"expected 1 or 0, got {text!r}")
    return text.lower() in ("1", "yes", "true")


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser("python -m here_gluon.reproduce", description="See docs/reproducing.md.")
    parser.add_argument("target", choices=TARGETS)

    def add_switch(flag: str, destination: str, description: str) -> None:
        parser.add_argument(
            flag, dest=destination, type=_parse_boolean, nargs="?", const=True, metavar="1", help=description
        )

    parser.add_argument("--dataset", help="I, II or III")
    parser.add_argument("--data", help="a corpus, instead of data/DATASET/")
    parser.add_argument("--config", type=Path, help="a settings file, instead of the one in experiments/")
    parser.add_argument("--set", help='"key=value model.key=value": any data or model setting')
    parser.add_argument("--models", help="comma-separated models or rows")
    parser.add_argument("--seeds", type=_parse_count, help="the number of seeds")
    parser.add_argument("--folds", type=_parse_count, help="the number of JMAN's folds to run")
    add_switch("--redraw", "resample_splits", "resample the split and the unseen topics for each seed")
    parser.add_argument("--rankings", help="NAME=FILE,...: external rankings, as rows")
    parser.add_argument("--out", dest="output_directory", type=Path, metavar="OUT", help="by default runs/NAME/")
    parser.add_argument("--jobs", type=_parse_count, help="concurrent runs; by default chosen from cores and memory")
    parser.add_argument("--scheduler", help="the address of a Dask scheduler")
    parser.add_argument("--device", help="cpu, gpu, gpu:1 or gpu:0,gpu:1")
    add_switch("--older-code", "include_outdated", "report and mark the rows whose code has changed since they ran")
    return parser.parse_args(arguments)


def format_make_command(options: argparse.Namespace) -> str:
    """Return the `make` command that is equivalent to `options`."""
    assignments = (
        f"{MAKE_VARIABLES.get(name, name.upper())}={shlex.quote('1' if value is True else str(value))}"
        for name, value in vars(options).items()
        if value and name != "target"
    )
    return " ".join(["make", options.target, *assignments])


def _split_first_assignment(text: str) -> tuple[str, str]:
    if match := JSON_ASSIGNMENT.match(text):
        with suppress(ValueError):
            _, end = json.JSONDecoder().raw_decode(text, match.end())
            if not text[end : end + 1].strip():
                return text[:end], text[end:]
    stream = io.StringIO(text)
    lexer = shlex.shlex(stream, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        return lexer.get_token() or "", stream.read()
    except ValueError as error:
        raise UserError(f"SET cannot be parsed at {text!r}: {error}.") from None


def split_assignments(text: str) -> list[str]:
    """Split SET by the shell's quoting rules, except that a JSON list or object stays verbatim, with its quotes."""
    assignments = []
    while text := text.lstrip():
        assignment, text = _split_first_assignment(text)
        assignments.append(assignment)
    return assignments
