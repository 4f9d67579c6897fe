"""Merging rows into a model's topics."""

import json

import pytest

from here_gluon.corpus.graph import Topic, TopicGraph
from here_gluon.corpus.read import read_topic_updates, read_topics
from here_gluon.errors import UserError

FOLDING = "Protein folding, stability and design"


def test_table_adds_topics(write_files):
    graph = TopicGraph([Topic("1", FOLDING), Topic("2", "Biology", "Life", ("1",))])
    rows = [("id", "name", "parents"), ("3", "New", f"{FOLDING};2"), ("", "biology", "")]
    path = write_files({"a.csv": rows, "b.csv": "id,name,parents\n3,New,1;Biology\n", "c.csv": "name,parent\nX,Nope\n"})
    added = Topic("3", "New", "", ("1", "2"), True)
    assert graph.with_updated_topics(read_topics(path / "a.csv", graph=graph)).topics == (*graph.topics, added)
    assert graph.with_updated_topics(read_topics(path / "b.csv")).topics == (*graph.topics, added)
    with pytest.raises(UserError, match="line 2: .*unknown parent 'Nope'"):
        read_topics(path / "c.csv", graph=graph)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"id": "c", "name": "New"}, Topic("c", "New", "", ("a",), False, ("s",))),
        ({"id": "c", "name": "New", "parents": [], "synonyms": []}, Topic("c", "New", "", (), False)),
        ({"id": "c", "name": "C", "parents": ["B"], "synonyms": ["t"]}, Topic("c", "C", "", ("b",), False, ("t",))),
        (
            {"name": " child ", "parents": ["b"], "synonyms": ["t"]},
            Topic("c", "Child", "Old", ("a", "b"), False, ("s", "t")),
        ),
        ({"name": "Child", "description": "New"}, Topic("c", "Child", "New", ("a",), False, ("s",))),
        ({"name": "Other", "parents": "A"}, Topic("Other", "Other", "", ("a",), True)),
        ({"id": 7, "name": "Child"}, Topic("7", "Child", "", (), True)),
    ],
)
def test_mapping_and_file_follow_the_same_rule(write_files, row, expected):
    graph = TopicGraph([Topic("a", "A"), Topic("b", "B"), Topic("c", "Child", "Old", ("a",), False, ("s",))])
    for source in ([row], write_files({"t.jsonl": json.dumps(row)}) / "t.jsonl"):
        updated = graph.with_updated_topics(read_topic_updates(source, graph))
        assert updated.topics[updated.index[expected.id]] == expected


@pytest.mark.parametrize("row", [{}, {"name": " "}, {"name": 1}, {"name": "a", "description": 1}])
def test_invalid_mapping_is_rejected(row):
    with pytest.raises(UserError, match="needs a name"):
        read_topic_updates([row], TopicGraph([]))
