"""Arguments that several commands share, and their conversion to settings and a tagger."""

from __future__ import annotations

import gc
import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from here_gluon.cli.console import parse_settings
from here_gluon.errors import UserError

if TYPE_CHECKING:
    from here_gluon.tagger import Tagger

Parser = ArgumentParser
READER_OPTIONS = ("encoding", "language", "tag_separator")
DATA_HELP = "a corpus: a directory, one questions file, or builtin:cwe"


def parse_count(text: str) -> int:
    """Parse a positive integer."""
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not an integer of 1 or more")
    return int(text)


def parse_score(text: str) -> float:
    """Parse a finite number."""
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number such as 0.5")


def parse_text(text: str) -> str:
    """Reject an argument whose bytes did not decode, which Python represents as surrogates."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ArgumentTypeError("the text is not in the locale's encoding; set the terminal to UTF-8") from None
    return text


def add_reader_arguments(parser: Parser) -> None:
    """Add the options of reading corpus files."""
    parser.add_argument("--encoding", metavar="NAME", help="of the text files, such as gbk or cp1251")
    parser.add_argument("--language", metavar="CODE", help="of a vocabulary's labels (default: en, or its only one)")


def add_device_argument(parser: Parser) -> None:
    """Add `--device`."""
    parser.add_argument("--device", default="cpu", help="cpu (default), gpu, gpu:1, or for training gpu:0,gpu:1")


def add_json_argument(parser: Parser) -> None:
    """Add `--json`."""
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_overwrite_argument(parser: Parser) -> None:
    """Add `--overwrite`."""
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result at that path")


def add_settings_argument(parser: Parser) -> None:
    """Add `--set`, which `collect_settings` reads."""
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="any setting; repeatable")


def add_data_arguments(parser: Parser) -> None:
    """Add DATA and `--tag-separator`."""
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument(
        "--tag-separator", metavar="TEXT", help="between the tags of a cell, or `space` (default: inferred)"
    )


def add_corpus_arguments(parser: Parser) -> None:
    """Add DATA and the options that prepare it."""
    add_data_arguments(parser)
    parser.add_argument("--hide-leaves", action="store_true", help="make a seeded half of the leaves unseen")
    add_settings_argument(parser)
    add_reader_arguments(parser)


def add_model_arguments(parser: Parser) -> None:
    """Add MODEL and the options that `load_tagger` reads."""
    parser.add_argument("model_directory", metavar="MODEL", type=Path, help="a model directory")
    parser.add_argument("--model", metavar="PACKAGE:CLASS", help="allow the import of a third-party model")
    parser.add_argument("--topics", metavar="FILE", type=Path, help="a topics table or vocabulary to add, untrained")
    add_reader_arguments(parser)
    add_device_argument(parser)


def add_candidate_arguments(parser: Parser) -> None:
    """Add the options that `get_candidate_filters` reads, and `--body`."""
    parser.add_argument("--among", choices=("all", "seen", "unseen"), default="all")
    parser.add_argument("--under", action="append", default=[], metavar="TOPIC", help="only this subtree; repeatable")
    parser.add_argument("--exclude", action="append", default=[], metavar="TOPIC", help="not this topic; repeatable")
    parser.add_argument("--body", type=parse_text, default="", help="of a single TEXT, for a model that reads bodies")


def collect_settings(options: Namespace, *flags: str) -> dict[str, Any]:
    """Return the `--set` values, overridden by the reader options and those of `flags` that were given."""
    return parse_settings(options.set) | _select_present_options(options, (*READER_OPTIONS, *flags))


def get_reader_options(options: Namespace) -> dict[str, Any]:
    """Return the given keyword arguments of `read_corpus`."""
    return _select_present_options(options, READER_OPTIONS)


def _select_present_options(options: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name))}


def load_tagger(options: Namespace) -> Tagger:
    """Load MODEL with `--topics` applied. Raise UserError for a `--body` that the model cannot read."""
    gc.disable()  # The loaded objects live until exit, so tracing them for cycles only costs time.
    try:
        from here_gluon.tagger import Tagger

        tagger = Tagger.load(options.model_directory, options.device, options.model)
    finally:
        gc.enable()
    gc.freeze()
    if getattr(options, "body", "").strip() and not tagger.reads_bodies:
        raise UserError(
            f"This {tagger.metadata['model']} model reads titles only. Remove --body, or append the body to TEXT."
        )
    return tagger.with_topics(options.topics, options.encoding, options.language) if options.topics else tagger


def get_candidate_filters(options: Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `Tagger.tag` that restrict the candidates."""
    return {"among": options.among, "under": options.under, "exclude": options.exclude}
