"""Annif's subject and document files."""

import pytest

from here_gluon.corpus.graph import Topic
from here_gluon.corpus.read import read_corpus, read_topics, stream_questions
from here_gluon.errors import UserError

DOCUMENTS = '"Green" tea, please\t<http://x.org/1> <http://x.org/2>\nUntagged\t\n\n"Coffee"\t"http://x.org/2"\t\n'


@pytest.mark.parametrize(
    "subjects",
    [
        {"en.tsv": "\ufeff<http://x.org/1>\tTea, green\t1.1\n<http://x.org/2>\tDrink\n"},
        {"all.csv": 'uri,notation,label_fi,label_en\nhttp://x.org/1,,Tee,"Tea, green"\nhttp://x.org/2,,Juoma,Drink\n'},
    ],
)
def test_subjects_and_documents(write_files, get_tags, subjects):
    directory = write_files({**subjects, "documents.tsv": DOCUMENTS})
    for path in (directory, directory / "documents.tsv"):
        corpus = read_corpus(path)
        assert corpus.graph.topics == (Topic("http://x.org/1", "Tea, green"), Topic("http://x.org/2", "Drink"))
        assert corpus.titles == ['"Green" tea, please', "Untagged", "Coffee"]
        assert get_tags(corpus) == [["http://x.org/1", "http://x.org/2"], [], ["http://x.org/2"]]
    assert [question.title for question in stream_questions(path) if question.title] == corpus.titles
    assert read_topics(directory / next(iter(subjects))) == list(corpus.graph.topics)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DOCUMENTS + "a\tb\n", "line 5: expected subject URIs"),
        ("<http://x.org/1>\tA\n<http://x.org/1>\tB\n", "line 2: duplicate"),
        ("<http://x.org/1>\tA\n<http://x.org/2>\n", "'http://x.org/2' has no label"),
    ],
)
def test_errors_name_the_cause(write_files, content, message):
    with pytest.raises(UserError, match=message):
        read_corpus(write_files({"a.tsv": content}))
