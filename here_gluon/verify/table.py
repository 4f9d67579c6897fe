"""Runs checks, and prints each one's row as it finishes."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from here_gluon.verify.harness import TOLERANCE, Check, Outcome

IMPORT_ROOT = Path(__file__).parents[2]
TEXT_COLUMNS = ("check", "paper", "code")
ERROR_COLUMNS = ("eager", "hybridized", "gradient")
LEGEND = (
    "eager, hybridized: the largest difference from float64 NumPy (relative, for values above 1).\n"
    f"gradient: the largest difference from finite differences, in either mode. The limit is {TOLERANCE:g}.\n"
    "docs/paper.md lists the readings."
)

type Results = dict[str, list[tuple[Check, Outcome]]]  # By section title.


def format_code_location(code: Any) -> str:
    """Return `file:line` of a class or function. A file outside the package is given by its name alone."""
    code = inspect.unwrap(code)
    file = Path(inspect.getfile(code))
    path = file.relative_to(IMPORT_ROOT) if file.is_relative_to(IMPORT_ROOT) else file.name
    return f"{path}:{inspect.getsourcelines(code)[1]}"


def format_errors(outcome: Outcome) -> list[str]:
    """Return the cells of ERROR_COLUMNS."""
    return ["-" if error is None else f"{error:.1e}" for error in outcome[: len(ERROR_COLUMNS)]]


def run_check(check: Check) -> Outcome:
    """Run `check`. An exception fails its own row, so that the other rows still run."""
    try:
        return check.measure()
    except Exception as error:
        return Outcome(fault=f"{type(error).__name__}: {str(error).strip().partition('\n')[0]}")


def _format_row(texts: Sequence[str], widths: Sequence[int], errors: Sequence[str], verdict: str) -> str:
    cells = [*map(str.ljust, texts, widths), *(error.rjust(10) for error in errors), verdict]
    return "  ".join(cells).rstrip()


def summarize_results(results: Results) -> str:
    """Return one sentence that counts the checks and names the failed ones."""
    rows = [row for section in results.values() for row in section]
    failed = [check.name for check, outcome in rows if not outcome.passed]
    return (
        f"{len(failed)} of {len(rows)} checks failed: {'; '.join(failed)}."
        if failed
        else f"All {len(rows)} checks passed."
    )


def run_and_print_checks(sections: Mapping[str, Sequence[Check]]) -> Results:
    """Print one table per section, then the legend and the summary."""
    results: Results = {title: [] for title in sections}
    for title, checks in sections.items():
        texts = [(check.name, check.reading, format_code_location(check.code)) for check in checks]
        widths = [max(map(len, column)) for column in zip(TEXT_COLUMNS, *texts, strict=True)]
        print(f"{title}\n{_format_row(TEXT_COLUMNS, widths, ERROR_COLUMNS, '')}")
        for check, row in zip(checks, texts, strict=True):
            outcome = run_check(check)
            verdict = "ok" if outcome.passed else f"MISMATCH {outcome.fault}"
            print(_format_row(row, widths, format_errors(outcome), verdict), flush=True)
            results[title].append((check, outcome))
        print()
    print(f"{LEGEND}\n{summarize_results(results)}")
    return results
