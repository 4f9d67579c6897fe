"""`here-gluon evaluate`."""

from argparse import Namespace

from here_gluon.cli import arguments, printing

HELP = "score a model on a corpus's test split"


def add_arguments(parser: arguments.Parser) -> None:
    """Declare the command's arguments."""
    arguments.add_model_arguments(parser)
    arguments.add_data_arguments(parser)
    parser.add_argument("--split", choices=("test", "valid", "all"), default="test")
    parser.add_argument("--ndcg", metavar="K", type=arguments.parse_count, help="add nDCG@K")
    parser.add_argument("--by-topic", action="store_true", help="add a table by topic")
    arguments.add_json_argument(parser)


def run_command(options: Namespace) -> None:
    """Run the command with parsed `options`."""
    keywords = {name: getattr(options, name) for name in ("split", "ndcg", "by_topic")} | arguments.get_reader_options(
        options
    )
    metrics = arguments.load_tagger(options).evaluate(options.data, **keywords)
    if options.json:
        printing.print_json(metrics)
    else:
        print(printing.format_metrics(metrics))
