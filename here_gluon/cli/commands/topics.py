"""`here-gluon topics`."""

from argparse import Namespace
from pathlib import Path

from here_gluon.cli.arguments import Parser, add_model_arguments, add_overwrite_argument, load_tagger
from here_gluon.errors import UserError

HELP = "save a model with topics added, edited (--topics) or removed, with no training"


def add_arguments(parser: Parser) -> None:
    """Declare the command's arguments."""
    add_model_arguments(parser)
    parser.add_argument("--remove", action="append", default=[], metavar="TOPIC", help="an id or name; repeatable")
    parser.add_argument("--out", dest="output_directory", metavar="MODEL", type=Path, required=True, help="to write")
    add_overwrite_argument(parser)


def run_command(options: Namespace) -> None:
    """Run the command with parsed `options`."""
    if not options.topics and not options.remove:
        raise UserError("Give --topics FILE to add or edit topics, or --remove TOPIC.")
    tagger = load_tagger(options)
    tagger = tagger.without_topics(options.remove) if options.remove else tagger
    tagger.save(options.output_directory, options.overwrite)
    print(f"{options.output_directory} has {len(tagger.graph):,} topics.")
