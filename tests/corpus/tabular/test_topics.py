"""Topics tables."""

import pytest

from here_gluon.corpus.read import read_corpus
from here_gluon.errors import UserError

QUESTION = "title,topics\nq,C\n"


def test_paths_disambiguate_equal_names(write_files, get_tags, get_parents):
    topics = "id,name\n1,A\n2,B\n3,A > Other\n4,B > Other\n5,B > Other > X\n"
    corpus = read_corpus(write_files({"topics.csv": topics, "questions.csv": "title,topics\nq,B > Other\n"}))
    assert get_tags(corpus) == [["4"]]
    assert get_parents(corpus) == {"1": set(), "2": set(), "3": {"1"}, "4": {"2"}, "5": {"4"}}


def test_parent_order_is_preserved(write_files):
    path = write_files({"questions.csv": QUESTION, "topics.csv": "id,name,parents\nA,A,\nB,B,\nC,C,B;A\n"})
    assert read_corpus(path).graph.topics[2].parents == ("B", "A")


def test_unseen_flags(write_files):
    def read_flags(*cells):
        rows = [("name", "unseen"), *zip("CDEFG", cells, strict=False)]
        return [
            t.unseen for t in read_corpus(write_files({"questions.csv": QUESTION, "topics.csv": rows})).graph.topics
        ]

    assert read_flags("TRUE", "1", "yes", "No", "") == [True, True, True, False, False]
    assert read_flags("", "") == [None, None]


@pytest.mark.parametrize(
    ("topics", "message"),
    [
        ("id,name\n", "header but no topics"),
        ("id,name\nC,x\n\nC,y\n", "line 4: duplicate topic id 'C', first used on line 2"),
        ("id,name,parents\nC,Cats,\nD,Dogs,Cat\n", "line 3: .*unknown parent 'Cat'.*'Cats'"),
        ("id,name,parents\nC,Cats,D\nD,Dogs,C\n", "cycle.*Dogs"),
        ("id,name\nC,\n", "line 2: the topic has no name"),
        ("id,name,unseen\nC,c,maybe\n", "line 2: .*'maybe'"),
        ("name,description\nC,one\nC,two\n", "line 3: 'C' is ambiguous"),
        ("id,description\nC,one\n", "line 1: .*'name'"),
    ],
)
def test_errors_give_location_and_cause(write_files, topics, message):
    with pytest.raises(UserError, match=f"topics.csv.*{message}"):
        read_corpus(write_files({"questions.csv": QUESTION, "topics.csv": topics}))


def test_deep_and_wide_hierarchy(write_files):
    chain = [(f"t{i}", f"t{i - 1}" if i else "") for i in range(2000)]
    topics = [("name", "parents"), ("wide", ",".join(name for name, _ in chain[:500])), *chain[::-1]]
    questions = [("title", "topics"), ("q", ";".join(name for name, _ in chain[:19]))]
    corpus = read_corpus(write_files({"topics.csv": topics, "questions.tsv": questions}))
    assert (corpus.graph.edge_count, len(corpus.graph.get_root_path(1)), len(corpus.labels[0])) == (2499, 2000, 19)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("glycol, 1,2-ethanediol", ("glycol", "1,2-ethanediol")),
        ("Twain, Mark; Clemens, Samuel", ("Twain, Mark", "Clemens, Samuel")),
        ("['a, b', 'c', 'c']", ("a, b", "c")),
        ("nan", ()),
    ],
)
def test_synonyms(write_files, cell, expected):
    path = write_files({"topics.csv": [("name", "Synonyms"), ("C", cell)]})
    assert read_corpus(path).graph.topics[0].synonyms == expected


def test_parents_as_pandas_and_databases_write_them(write_files, get_parents):
    corpus = read_corpus(write_files({"topics.csv": "id,name,parent_id\n1,A,NULL\n2,B,1.0\n"}))
    assert get_parents(corpus) == {"1": set(), "2": {"1"}}
