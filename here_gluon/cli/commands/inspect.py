"""`here-gluon inspect`."""

from argparse import Namespace

from here_gluon.cli import printing
from here_gluon.cli.arguments import Parser, add_corpus_arguments, add_json_argument, collect_settings

HELP = "count a corpus's questions, topics and problems"


def add_arguments(parser: Parser) -> None:
    """Declare the command's arguments."""
    add_corpus_arguments(parser)
    add_json_argument(parser)


def run_command(options: Namespace) -> None:
    """Print the statistics of the corpus `options.data`."""
    from here_gluon.dataset.protocol import read_split_corpus
    from here_gluon.settings import DataSettings, validate_settings

    settings = validate_settings(DataSettings, collect_settings(options, "hide_leaves"))
    statistics = read_split_corpus(options.data, settings).compute_statistics()
    if options.json:
        printing.print_json(statistics)
    else:
        print(printing.format_statistics(statistics))
