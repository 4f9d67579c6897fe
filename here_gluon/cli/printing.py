"""Results as text, JSON Lines or CSV."""

from __future__ import annotations

import csv
import sys
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Literal, TextIO

from here_gluon.system.jsonl import write_json_lines
from here_gluon.system.strings import format_table, strip_control_characters

if TYPE_CHECKING:
    from here_gluon.inference.results import Result

type OutputFormat = Literal["text", "jsonl", "csv"]

PATH_SEPARATOR = " > "
RESULT_NOTES = {
    "truncated": "truncated: the model did not read the text past its length limit",
    "body_ignored": "body ignored: the model reads titles only",
}


def print_json(value: Any) -> None:
    """Print `value` as one line of JSON."""
    write_json_lines([value], sys.stdout)


def format_statistics(statistics: Mapping[str, Any]) -> str:
    """Return a table of names and values."""
    return format_table((name.replace("_", " "), value) for name, value in statistics.items())


def format_metrics(metrics: Mapping[str, Any]) -> str:
    """Return the result of `Tagger.evaluate` as tables."""
    protocols = {name.replace("_", "-"): metrics[name] or {} for name in ("zero_shot", "generalized")}
    names = list(protocols["generalized"] | protocols["zero-shot"])
    tables = [[["", *names], *([protocol, *map(values.get, names)] for protocol, values in protocols.items())]]
    if metrics["standard"]:
        rows: dict[str, dict[str, Any]] = {}
        for key, value in metrics["standard"].items():
            name, k = key.split("@")
            rows.setdefault(f"{name}@k", {})[f"k={k}"] = value
        tables.append([["standard", *rows["P@k"]], *([name, *values.values()] for name, values in rows.items())])
    if "threshold" in metrics:
        tables.append([["", *metrics["threshold"]], ["threshold", *metrics["threshold"].values()]])
    if metrics.get("topics"):
        columns = ["questions", "ranked", "hits", "precision", "recall", "unseen", "id", "name"]
        tables.append([columns, *([topic[column] for column in columns] for topic in metrics["topics"])])
    return "\n\n".join(map(format_table, tables))


def _format_result(result: Result) -> str:
    lines = [f"{result['id']}:"]
    for tag in result["topics"]:
        label = PATH_SEPARATOR.join(tag.get("path") or [tag["name"]])
        lines.append(f"  {tag['score']:.3f}  {label}" + (f"  [{tag['id']}]" if tag["id"] != tag["name"] else ""))
    if "reason" in result:
        lines.append(f"  no tags: {result['reason']}")
    lines += (f"  {note}" for key, note in RESULT_NOTES.items() if key in result)
    return "\n".join(map(strip_control_characters, lines))


def write_csv(rows: Iterable[Mapping[str, Any]], file: TextIO, columns: list[str]) -> None:
    """Write `columns` of `rows`, with text escaped for spreadsheets. An error in the first row writes no header."""
    from here_gluon.corpus.write import escape_spreadsheet_formula

    writer = csv.DictWriter(file, columns, extrasaction="ignore")
    rows = iter(rows)
    first_rows = list(islice(rows, 1))
    writer.writeheader()
    for row in chain(first_rows, rows):
        writer.writerow({key: escape_spreadsheet_formula(x) if isinstance(x, str) else x for key, x in row.items()})


def _flatten_result(result: Result) -> dict[str, Any]:
    row: dict[str, Any] = {**result} | {key: "true" for key in RESULT_NOTES if key in result}
    for rank, tag in enumerate(result["topics"], 1):
        fields = {**tag, "path": PATH_SEPARATOR.join(tag.get("path", ()))}
        row |= {f"topic_{rank}_{field}": value for field, value in fields.items()}
    return row


def write_results(
    results: Iterable[Result], file: TextIO, output_format: OutputFormat, top_k: int, paths: bool
) -> None:
    """Write each result as it arrives. `top_k` and `paths` determine the columns of a CSV."""
    if output_format == "csv":
        fields = ["id", "name", "score", *["path"] * paths]
        topic_columns = (f"topic_{rank}_{field}" for rank in range(1, top_k + 1) for field in fields)
        write_csv(map(_flatten_result, results), file, ["id", *topic_columns, "reason", *RESULT_NOTES])
    elif output_format == "jsonl":
        write_json_lines(results, file)
    else:
        file.writelines(f"{_format_result(result)}\n" for result in results)
