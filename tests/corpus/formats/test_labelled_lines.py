"""The line formats of JMAN and fastText."""

from pathlib import Path

import pytest

from here_gluon.corpus.read import read_corpus
from here_gluon.errors import UserError

SAMPLES = Path(__file__).parents[4] / "shared/data/formats"


@pytest.mark.parametrize(
    ("text", "bodies"),
    [
        ("a b __abstract__ c . d __label__x y,z\n\ne __abstract__ __label__ x\n", ["c . d", ""]),
        ("a b __label__x y,z\ne __label__x\n", ["", ""]),
        ("__label__x __label__y,z a b\n__label__x e\n", ["", ""]),
        ("a __label__x b __label__y,z\ne __label__x\n", ["", ""]),
    ],
)
def test_labelled_lines(write_files, get_tags, text, bodies):
    corpus = read_corpus(write_files({"data.txt": text, "README.txt": "Notes"}))
    assert (corpus.titles, corpus.bodies, get_tags(corpus)) == (["a b", "e"], bodies, [["x", "y,z"], ["x"]])


def test_format_detection_logs_no_encoding_warning(write_files, caplog):
    assert read_corpus(write_files({"data.txt": "__label__x café\n"})).titles == ["café"]
    assert not caplog.text


@pytest.mark.skipif(not SAMPLES.exists(), reason="the samples are not part of the repository")
@pytest.mark.parametrize(("name", "question_count"), [("stackexchange", 453), ("jman", 372), ("fasttext", 400)])
def test_real_samples(name, question_count):
    corpus = read_corpus(SAMPLES / name)
    assert len(corpus) == question_count and corpus.labels.lengths.all() and not corpus.unknown_tags


def test_line_without_marker_is_rejected(write_files):
    with pytest.raises(UserError, match="line 3: there is no __label__"):
        read_corpus(write_files({"a.txt": "__label__x a\n__label__x b\nc\n"}))
