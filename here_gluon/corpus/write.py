"""Writes a corpus in the native layout, and escapes text for spreadsheets."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from here_gluon.corpus.corpus import SPLIT_NAMES, Corpus
from here_gluon.corpus.layout import NOTICE_FILE, list_sidecar_files
from here_gluon.errors import UserError
from here_gluon.system.jsonl import write_json_lines

FORMULA_PREFIXES = tuple("=+-@＝＋－＠")
NEGATIVE_NUMBER = re.compile(r"-(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)


def escape_spreadsheet_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet could evaluate `text` as a formula. A negative number is unchanged."""
    if NEGATIVE_NUMBER.fullmatch(text):
        return text
    return f"'{text}" if text.startswith(("\t", "\r")) or text.lstrip().startswith(FORMULA_PREFIXES) else text


def write_corpus(corpus: Corpus, output_directory: str | Path) -> None:
    """Write `corpus` as JSON Lines into a new or empty directory. On failure, neither table is readable."""
    output_directory = Path(output_directory)
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        if any(output_directory.iterdir()):
            raise UserError(f"{output_directory} is not empty. Write the corpus to a new directory.")
        if corpus.notice:
            (output_directory / NOTICE_FILE).write_text(corpus.notice + "\n", "utf-8")
        for file in filter(None, [corpus.unlabelled, corpus.vectors, *list_sidecar_files(corpus.vectors)]):
            shutil.copyfile(file, output_directory / file.name)
        tables = {"questions": _build_question_rows(corpus)} if len(corpus) else {}
        tables["topics"] = _build_topic_rows(corpus)
        for name, rows in tables.items():
            _write_jsonl(output_directory / f"{name}.partial", rows)
        for name in tables:
            (output_directory / f"{name}.partial").replace(output_directory / f"{name}.jsonl")
    except OSError as error:
        raise UserError(f"Cannot write the corpus to {output_directory}: {error.strerror}.") from None


def _build_topic_rows(corpus: Corpus) -> Iterator[dict[str, Any]]:
    for topic in corpus.graph.topics:
        yield {key: value for key, value in asdict(topic).items() if value is not None and (value or key != "synonyms")}


def _build_question_rows(corpus: Corpus) -> Iterator[dict[str, Any]]:
    for index, labels in enumerate(corpus.labels):
        row: dict[str, Any] = {"id": corpus.ids[index], "title": corpus.titles[index]}
        if corpus.bodies[index]:
            row["body"] = corpus.bodies[index]
        row["topics"] = [corpus.graph.topics[label].id for label in labels]
        if corpus.split is not None:
            row["split"] = SPLIT_NAMES[corpus.split[index]]
        yield row


def _write_jsonl(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        write_json_lines(rows, file)
