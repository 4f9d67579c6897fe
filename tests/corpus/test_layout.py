"""Finding the files of a corpus."""

import gzip

import pytest

from here_gluon.corpus.layout import list_source_files
from here_gluon.corpus.read import read_corpus, stream_lines
from here_gluon.errors import UserError

TABLE = "title,topics\nq,a\n"


def test_file_names_give_the_split(write_files):
    corpus = read_corpus(write_files({"c.valid": "__label__x b\n", "c.train": "__label__x a\n", "test.csv": TABLE}))
    assert (corpus.titles, corpus.split.tolist()) == (["a", "b", "q"], [0, 1, 2])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no questions table"),
        ({"hierarchy.csv": "a,b\n"}, "Missing: questions.jsonl"),
        ({"a.csv": TABLE, "b.csv": TABLE}, "holds a.csv, b.csv"),
        ({"questions.csv": TABLE, "questions.jsonl": ""}, "both questions.csv and questions.jsonl"),
        ({"questions.csv": TABLE, "topics.xls": ""}, "topics.xls: .xls files are not read"),
        ({"topic_info.txt": ""}, "Missing: question_train_set.txt, question_topic_train_set.txt"),
        ({"a.obo": "", "b.ttl": ""}, "both a.obo and b.ttl"),
        ({"Tags.xml": ""}, "Missing: Posts.xml"),
    ],
)
def test_incomplete_or_ambiguous_directory_is_rejected(write_files, files, message):
    with pytest.raises(UserError, match=message):
        read_corpus(write_files(files))


def test_source_files(write_files):
    contents = {"Questions.CSV": TABLE, "topics.tsv": "name\na\n", "hierarchy.csv": "child,parent\na,\n"}
    contents |= {"unlabelled.txt.gz": gzip.compress(b"a\r\nb"), "vectors.kv": "", "vectors.kv.vectors.npy": ""}
    path = write_files({**contents, "~$questions.xlsx": "", "notes.md": ""})
    assert {file.name for file in list_source_files(path)} == set(contents)
    assert list(stream_lines(read_corpus(path).unlabelled)) == ["a", "b"]
    with pytest.raises(UserError, match="does not exist"):
        list_source_files(path / "nothing")


@pytest.mark.parametrize("name", ["questions.csv", "test.csv"])
def test_questions_file_uses_the_topics_beside_it(write_files, name):
    directory = write_files({name: TABLE, "topics.csv": "id,name\na,Coffee\n", "train.csv": TABLE})
    corpus = read_corpus(directory / name)
    assert (len(corpus), corpus.graph.topics[0].name) == (1, "Coffee")


def test_unread_data_files_are_reported(write_files, caplog):
    unread = dict.fromkeys(["questions_test.csv", "vectors.txt.bz2", "topics.ttl", "unlabelled.md"], "")
    read_corpus(write_files({"questions.csv": TABLE, "topics.csv": "name\na\n", "README.md": "", **unread}))
    assert all(name in caplog.text for name in unread) and "README" not in caplog.text
