"""`here-gluon train`."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    pass
from here_gluon.cli.arguments import (
    Parser,
    add_corpus_arguments,
    add_device_argument,
    add_overwrite_argument,
    collect_settings,
    parse_count,
)
from here_gluon.models.registry import MODELS

HELP = "train a model, or resume an interrupted run"


def add_arguments(parser: Parser) -> None:
    """Declare the command's arguments."""
    add_corpus_arguments(parser)
    parser.add_argument("--out", metavar="MODEL", type=Path, required=True, help="the model directory to write")
    parser.add_argument("--model", metavar="NAME", default="here", help=f"{', '.join(MODELS)} (default: here)")
    parser.add_argument("--seed", metavar="N", type=int, default=0)
    parser.add_argument("--epochs", metavar="N", type=parse_count, help="at most this many")
    parser.add_argument("--vectors", metavar="FILE", help="word2vec text or binary, or gensim (default: train them)")
    parser.add_argument(
        "--encoder", metavar="NAME", help="for here-plus: a sentence encoder's Hugging Face name or directory"
    )
    parser.add_argument("--refit", action="store_true", help="then train again on every split and topic")
    add_device_argument(parser)
    add_overwrite_argument(parser)


def run_command(options: Namespace) -> None:
    """Run the command with parsed `options`."""
    from here_gluon.training.run import train_with_settings

    settings = collect_settings(options, "hide_leaves", "encoding", "language", "encoder", "epochs", "vectors", "refit")
    train_with_settings(
        settings, options.data, options.out, options.model, options.seed, options.device, options.overwrite
    )
