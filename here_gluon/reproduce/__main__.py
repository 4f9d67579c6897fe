"""The entry point that the Makefile calls."""

import sys
from collections.abc import Sequence

from here_gluon.cli.console import run_command
from here_gluon.errors import UserError
from here_gluon.reproduce.design import get_design
from here_gluon.reproduce.exchange import import_rankings, parse_rankings_option
from here_gluon.reproduce.options import STAGES, format_make_command, parse_options
from here_gluon.reproduce.planning.config import resolve_study_config
from here_gluon.reproduce.report.refresh import refresh_report
from here_gluon.reproduce.store import Store


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a Make target, and print the path of its report."""
    options = parse_options(arguments)
    failures = []
    rankings_paths = parse_rankings_option(options.rankings) if options.rankings else {}
    if options.target == "report" and options.output_directory:
        store = Store(options.output_directory.expanduser().absolute())
    else:
        design = get_design(options.target)
        config = resolve_study_config(design, options.dataset, options.data, options.config, options.output_directory)
        store = Store(config.output_directory)
        if options.target != "report":
            from here_gluon.reproduce import study  # It imports MXNet.

            if options.target == "export-split":
                return study.export_splits(config, options)
            failures = study.run_study(config, options)

    if rankings_paths and options.target not in ("prepare", "train"):
        import_rankings(store, rankings_paths, format_make_command(options), bool(options.include_outdated))
    if options.target not in STAGES:
        if report_path := refresh_report(store, bool(options.include_outdated)):
            print(report_path)
        elif not failures:
            raise UserError(f"No current run in {store.directory} has finished, so there is nothing to report yet.")
    if failures:
        raise UserError("\n  ".join(["These runs failed. The same command retries them, and only them:", *failures]))


if __name__ == "__main__":
    sys.exit(run_command(main))
