"""Input past a limit is rejected before it has been read completely."""

import gzip
import os
import subprocess
import sys
import zipfile

import pytest

from here_gluon.corpus import builder, graph_builder
from here_gluon.corpus.limits import MAX_COLUMNS, MAX_LINES_TO_HEADER, MAX_TAGS_PER_QUESTION, MAX_WORKBOOK_BYTES
from here_gluon.corpus.read import read_corpus
from here_gluon.corpus.tabular import topics
from here_gluon.errors import UserError

MEMORY_LIMITED_SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
from here_gluon.corpus.read import read_corpus
from here_gluon.errors import UserError
try:
    read_corpus(sys.argv[1])
except UserError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's address space limit")
@pytest.mark.parametrize(
    ("name", "start", "repeated"),
    [
        ("questions.jsonl.gz", b'{"title": "', b"a"),
        ("questions.csv.gz", b"title,topics\n", b","),
        ("questions.csv.gz", b'title,topics\n"', b"a" * 63 + b"\n"),
        ("Posts.xml.gz", b'<posts><row Title="', b"a" * 63 + b"\n"),
        ("questions.json.gz", b'[{"tags": [', b'"a",' * 15 + b"   \n"),
        ("topics.rdf.gz", b'<?xml version="1.0"?><a b="', b"a" * 65535 + b"\n"),
    ],
    ids=["long line", "many cells", "endless cell", "endless XML row", "endless JSON object", "endless RDF element"],
)
def test_two_gibibytes_are_rejected_under_a_memory_limit(write_files, name, start, repeated):
    mebibyte = gzip.compress(repeated * (2**20 // len(repeated)))
    path = write_files({name: gzip.compress(start) + mebibyte * 2048})
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    assert "limit of" in subprocess.check_output(
        [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, path], text=True, env=environment
    )


def test_workbook_size_is_checked_before_decompression(tmp_path):
    with zipfile.ZipFile(tmp_path / "questions.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "x")
        archive.filelist[0].file_size = MAX_WORKBOOK_BYTES + 1
    with pytest.raises(UserError, match="limit of"):
        read_corpus(tmp_path)


def test_counts_are_checked_while_reading(write_files, monkeypatch):
    with pytest.raises(UserError, match="line 2: .*items in one cell"):
        read_corpus(write_files({"q.csv": "title,topics\nq," + "a;" * 3 * MAX_TAGS_PER_QUESTION}))
    questions = "title,topics\na,a\nb,b\nc,c\nd,d\n"
    for module in (topics, graph_builder):
        monkeypatch.setattr(module, "MAX_TOPICS", 2)
    with pytest.raises(UserError, match="topics.csv, line 4: .*limit of 2 topics"):
        read_corpus(write_files({"questions.csv": questions, "topics.csv": "name\na\nb\nc\nd\n"}))
    with pytest.raises(UserError, match="questions.csv, line 4: .*limit of 2 topics"):
        read_corpus(write_files({"questions.csv": questions}))
    monkeypatch.setattr(builder, "MAX_QUESTIONS", 1)
    with pytest.raises(UserError, match="line 3: .*limit of 1 questions"):
        read_corpus(write_files({"questions.csv": questions}))


@pytest.mark.parametrize("lines", ["title,topics{0}\nq,a", "{0}title,topics\nq,a", "title,topics\nq,a{0}"])
def test_csv_column_limit(write_files, lines):
    with pytest.raises(UserError, match="limit of 16,384 columns"):
        read_corpus(write_files({"q.csv": lines.format("," * (MAX_COLUMNS + 1))}))


def test_key_header_and_edge_limits(write_files, monkeypatch):
    with pytest.raises(UserError, match="line 1: .*limit of 16,384 keys"):
        read_corpus(write_files({"q.jsonl": [list(map(str, range(MAX_COLUMNS + 1)))] * 2}))
    with pytest.raises(UserError, match="line 1: .*must name the columns"):
        read_corpus(write_files({"q.csv": "notes\n" * MAX_LINES_TO_HEADER + "title,topics\nq,a\n"}))
    monkeypatch.setattr(graph_builder, "MAX_EDGES", 1)
    with pytest.raises(UserError, match="topics.csv, line 4: .*limit of 1 edges"):
        read_corpus(write_files({"questions.csv": "title,topics\nq,a\n", "topics.csv": "name,parents\na,\nb,a\nc,a\n"}))
