"""`here-gluon threshold`."""

from argparse import Namespace

from here_gluon.cli import arguments, printing

HELP = "find the --min-score at which a model's tags reach a precision"


def add_arguments(parser: arguments.Parser) -> None:
    """Declare the command's arguments."""
    arguments.add_model_arguments(parser)
    arguments.add_data_arguments(parser)
    parser.add_argument("--precision", metavar="P", type=arguments.parse_score, required=True, help="such as 0.8")
    parser.add_argument("--top-k", metavar="N", type=arguments.parse_count, default=5, help="as for `tag` (5)")
    parser.add_argument("--split", choices=("valid", "test", "all"), default="valid")
    arguments.add_json_argument(parser)


def run_command(options: Namespace) -> None:
    """Run the command with parsed `options`."""
    keywords = {
        name: getattr(options, name) for name in ("precision", "top_k", "split")
    } | arguments.get_reader_options(options)
    threshold = arguments.load_tagger(options).choose_threshold(options.data, **keywords)
    if options.json:
        printing.print_json(threshold)
        return
    interval = "{:.4f} to {:.4f} (95%)".format(*threshold["precision_interval"])
    print(
        printing.format_statistics(
            {**threshold, "min_score": str(threshold["min_score"]), "precision_interval": interval}
        )
    )
