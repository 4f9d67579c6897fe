import csv
import io
import itertools
import json

import openpyxl
import pytest

from here_gluon.corpus.read import read_corpus


@pytest.fixture
def write_files(tmp_path):
    """write_files({"questions.csv": text, bytes or rows}) writes the files and returns their new directory."""
    numbers = itertools.count()

    def write_directory(files):
        directory = tmp_path / f"语料 {next(numbers)}"
        directory.mkdir()
        for name, content in files.items():
            if not isinstance(content, str | bytes):
                content = serialize_rows(content, name.rpartition(".")[2])
            (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return directory

    return write_directory


def serialize_rows(rows, suffix):
    """Return a header and rows as the content of a file with this suffix."""
    if suffix == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(file := io.BytesIO())
        return file.getvalue()
    if suffix in ("csv", "tsv"):
        csv.writer(file := io.StringIO(), delimiter="\t" if suffix == "tsv" else ",").writerows(rows)
        return file.getvalue()
    items = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    if suffix == "parquet":
        table = pytest.importorskip("pyarrow").Table.from_pylist(items)
        pytest.importorskip("pyarrow.parquet").write_table(table, file := io.BytesIO())
        return file.getvalue()
    return json.dumps(items, indent=2) if suffix == "json" else "".join(json.dumps(item) + "\n" for item in items)


@pytest.fixture
def get_tags():
    """get_tags(corpus) returns each question's topic ids."""
    return lambda corpus: [[corpus.graph.topics[index].id for index in row] for row in corpus.labels]


@pytest.fixture
def get_parents():
    """get_parents(corpus) maps each topic id to its parents' ids."""
    return lambda corpus: {topic.id: set(topic.parents) for topic in corpus.graph.topics}


@pytest.fixture
def read_tag_cells(write_files, get_tags):
    """read_tag_cells(cells, topics_csv=None, **options) returns the topic ids that each cell of a CSV file gives."""

    def read_cells(cells, topics_csv=None, **options):
        files = {"questions.csv": [("title", "tags"), *((f"q{row}", cell) for row, cell in enumerate(cells))]}
        return get_tags(read_corpus(write_files(files | ({"topics.csv": topics_csv} if topics_csv else {})), **options))

    return read_cells
