"""`here-gluon serve`."""

from argparse import Namespace

from here_gluon.cli import arguments

HELP = "serve a page and an HTTP API"


def add_arguments(parser: arguments.Parser) -> None:
    """Declare the command's arguments."""
    arguments.add_model_arguments(parser)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", metavar="N", type=int, default=8000)
    parser.add_argument("--min-score", metavar="S", type=arguments.parse_score, help="for requests that give none")


def run_command(options: Namespace) -> None:
    """Run the command with parsed `options`."""
    from here_gluon.serve.run import run_server

    run_server(arguments.load_tagger(options), options.host, options.port, options.min_score)
