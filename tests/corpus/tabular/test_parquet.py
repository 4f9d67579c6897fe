"""Parquet files."""

import json
import sys

import pytest

from here_gluon.corpus.read import read_corpus
from here_gluon.errors import UserError


def test_typed_columns(write_files, get_tags, get_parents):
    topics = [("id", "name", "parent", "unseen"), (1, "Food", None, False), (2, "Eggs", 1.0, True)]
    questions = [("id", "title", "topics"), (-(2**63) + 1, "a", [2, 1]), (5, "b", None)]
    corpus = read_corpus(write_files({"topics.parquet": topics, "questions.parquet": questions}))
    assert (corpus.ids, get_tags(corpus)) == (["-9223372036854775807", "5"], [["2", "1"], []])
    assert get_parents(corpus) == {"1": set(), "2": {"1"}}
    assert [topic.unseen for topic in corpus.graph.topics] == [False, True]


def test_hugging_face_shards_and_class_labels(tmp_path, get_tags):
    pyarrow = pytest.importorskip("pyarrow")
    parquet = pytest.importorskip("pyarrow.parquet")
    features = {"labels": {"_type": "List", "feature": {"_type": "ClassLabel", "names": ["eggs", "pans"]}}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    for name, labels in {
        "train-00000-of-00002": [0],
        "train-00001-of-00002": [1, 0],
        "test-00000-of-00001": [1],
    }.items():
        table = pyarrow.table({"text": [name], "labels": [labels]}, metadata=metadata)
        parquet.write_table(table, tmp_path / f"{name}.parquet")
    corpus = read_corpus(tmp_path)
    assert (get_tags(corpus), corpus.split.tolist()) == ([["eggs"], ["pans", "eggs"], ["pans"]], [0, 0, 2])


def test_missing_extra_is_named(write_files, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UserError, match="'parquet' extra"):
        read_corpus(write_files({"q.parquet": b""}))
