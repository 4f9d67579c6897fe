"""The entry points."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from here_gluon.corpus.read import read_corpus, stream_questions
from here_gluon.errors import UserError

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('\none, two\n\n"x" y\n', [("1", ""), ("2", "one, two"), ("3", ""), ("4", '"x" y')]),
        ("Question, or comment?\ntitle\n", [("1", "Question, or comment?"), ("2", "title")]),
        ("{a} is a set?\n", [("1", "{a} is a set?")]),
        ("What does __label__ mean?\n", [("1", "What does __label__ mean?")]),
        ("a\xa0cafe\u0301\n", [("1", "a caf\xe9")]),
        ("id,title\na,\n,\n\n,b\n", [("a", ""), ("4", "b")]),
        ('{"title": "a"}\n\n{"id": 5, "title": null}\n{"title": ""}\n', [("1", "a"), ("5", ""), ("3", "")]),
        ("__label__x a b\n", [("1", "a b")]),
        ("-5\tc1,c2\tw1,w2\t\t\n", [("-5", "w1 w2")]),
        ("a b\t<http://example.org/1>\n", [("1", "a b")]),
        ('[\n{"title": "a"}\n]\n', [("1", "a")]),
    ],
)
def test_stream_questions_formats(write_files, monkeypatch, content, expected):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    for path in (write_files({"in.txt": content}) / "in.txt", "-"):
        assert [question[:2] for question in stream_questions(path)] == expected


def test_questions_are_streamed(write_files):
    questions = stream_questions(write_files({"in.csv": "id,title\n" + "1,a\n" * 100 + "2,b,c\n"}) / "in.csv")
    assert next(questions).title == "a"
    with pytest.raises(UserError, match="line 102"):
        list(questions)


def test_import_loads_no_heavy_library():
    heavy_modules = "{'pandas', 'scipy', 'openpyxl', 'mxnet', 'chardet', 'pyarrow', 'pyoxigraph', 'fastobo'}"
    code = f"import sys, here_gluon.corpus.read; print(*{heavy_modules} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT).split() == []


@pytest.mark.parametrize(
    "exchanges",
    [
        [("\n", ""), ("first\n", "first"), ("\n", ""), ('12" pan\n', '12" pan')],
        [('{"title": "a"}\n', "a"), ('{"title": "b"}\n', "b")],
        [("id,title\n1,a\n", "a"), ('2,"b\nc"\n', "b\nc")],
        [("__label__x a\n", "a"), ("b\n", "b")],
    ],
)
def test_each_question_is_yielded_before_the_next_line_arrives(monkeypatch, exchanges):
    read_descriptor, write_descriptor = os.pipe()
    # A premature read then returns end of file instead of blocking, which fails the assertion.
    os.set_blocking(read_descriptor, False)
    with os.fdopen(read_descriptor) as reader, os.fdopen(write_descriptor, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", reader)
        questions = stream_questions("-")
        for text, expected_title in exchanges:
            writer.write(text.encode())
            assert next(questions).title == expected_title
        questions.close()


@pytest.mark.parametrize("content", ["", "id,title\n", "[]"])
def test_empty_input_is_an_error(write_files, monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    name = "in.json" if content == "[]" else "in.txt"
    for path in [write_files({name: content}) / name, *(["-"] if name == "in.txt" else [])]:
        with pytest.raises(UserError, match="no questions in .*empty"):
            list(stream_questions(path))


def test_topics_alone_give_an_empty_corpus(write_files):
    directory = write_files({"topics.csv": "name,parent\nA,\nB,A\n"})
    for path in (directory, directory / "topics.csv"):
        corpus = read_corpus(path)
        assert (len(corpus), len(corpus.labels), corpus.split, len(corpus.graph)) == (0, 0, None, 2)
