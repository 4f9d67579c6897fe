"""Resolution of tags to topics."""

import pytest

from here_gluon.corpus.read import read_corpus
from here_gluon.errors import UserError

FOLDING = "Protein folding, stability and design"
TOPICS = [("id", "name"), ("007", FOLDING), ("7", "Protein folding"), ("NA", "null"), ("m1", "Hg"), ("m2", "Hg")]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (f"{FOLDING}, null", ["007", "NA"]),
        (f"protein FOLDING、{FOLDING}", ["7", "007"]),
        ("007 7", ["007", "7"]),
        ("|NA|null|", ["NA"]),
        ("[7, m1]", ["7", "m1"]),
    ],
)
def test_tags_by_id_or_name(write_files, get_tags, cell, expected):
    corpus = read_corpus(write_files({"topics.xlsx": TOPICS, "questions.csv": [("title", "topics"), ("q", cell)]}))
    assert (get_tags(corpus), corpus.unknown_tags) == ([expected], 0)


def test_shared_name_is_ambiguous(write_files):
    with pytest.raises(UserError, match="questions.csv, line 3: 'Hg' is ambiguous"):
        read_corpus(write_files({"topics.csv": TOPICS, "questions.csv": "title,topics\na,m1\nb,Hg\n"}))


def test_unknown_tags_are_counted_and_a_majority_is_rejected(write_files, get_tags, caplog):
    corpus = read_corpus(write_files({"topics.csv": TOPICS, "questions.csv": "title,topics\na,7;NA\nb,7;zz\nc,7;zz\n"}))
    assert (get_tags(corpus), corpus.unknown_tags) == ([["7", "NA"], ["7"], ["7"]], 2)
    assert len(caplog.records) == 1 and "line 3" in caplog.text and "2 of 6" in caplog.text
    with pytest.raises(UserError, match="2 of 3 tags are unknown"):
        read_corpus(write_files({"topics.csv": TOPICS, "questions.csv": "title,topics\na,7;x;y\n"}))


def test_tags_become_topics_without_a_topics_table(write_files, get_tags):
    rows = [("a", f"{FOLDING}; x"), ("b", FOLDING), ("c", "y, x; z"), ("d", "y"), ("e", "x>0, vector<int>")]
    forward, backward = (read_corpus(write_files({"q.csv": [("title", "tags"), *r]})) for r in (rows, rows[::-1]))
    assert get_tags(forward) == [[FOLDING, "x"], [FOLDING], ["y", "x", "z"], ["y"], ["x>0", "vector<int>"]]
    assert forward.graph.topics == backward.graph.topics and get_tags(forward) == get_tags(backward)[::-1]
    assert forward.ids == list("12345") and forward.graph.edge_count == 0 and forward.split is None


@pytest.mark.parametrize(
    "cells",
    [["[1, 1, 0]", "", "[0, 0, 1]"], ["[1. 1. 0.]", "[0. 0. 0.]", "[0. 0. 1.]"], ["1 1 0", "nan", "0 0 1"]],
)
def test_multi_hot_vectors(read_tag_cells, cells):
    assert read_tag_cells(cells) == [["0", "1"], [], ["2"]]
    assert read_tag_cells(cells, "name\nz\ny\nx\n") == [["z", "y"], [], ["x"]]
    assert read_tag_cells(cells, "id,name\n2,z\n1,y\n0,x\n") == [["0", "1"], [], ["2"]]
    with pytest.raises(UserError, match="line 2: .*0/1 vectors of 3 positions.* 2 topics"):
        read_tag_cells(cells, "name\nz\ny\n")


@pytest.mark.parametrize("zero", ["0", ""])
def test_multi_hot_column_series(write_files, get_tags, zero):
    rows = [("text", "label_0", "label_1", "label_2"), ("a", zero, 1, zero), ("b", 1, zero, 1)]
    assert get_tags(read_corpus(write_files({"q.csv": rows}))) == [["1"], ["0", "2"]]


def test_ids_zero_and_one_are_not_vectors(read_tag_cells):
    for topics in (None, "id,name\n0,a\n1,b\n2,c\n"):
        assert read_tag_cells(["[0, 1]", "[1]", "[ 2  0]"], topics) == [["0", "1"], ["1"], ["2", "0"]]


@pytest.mark.parametrize("cells", [["[1, 0, 0]", "[1, 0]"], ["[2]", "[1, 0, 0]"], ["[1, 0, 0]", "[0.2, 0.8, 0]"]])
def test_inconsistent_vectors_are_rejected(read_tag_cells, cells):
    with pytest.raises(UserError, match="0/1 vector"):
        read_tag_cells(cells)


def test_missing_values_are_not_topics(read_tag_cells):
    assert read_tag_cells(["a", "nan", "NULL", "None", "\\N", "NA"]) == [["a"], [], [], [], [], []]
    assert read_tag_cells(["None", "NULL"], "name\nNone\nnull\n") == [["None"], []]
    assert read_tag_cells(["java;null", "null", "nan"]) == [["java", "null"], ["null"], []]


def test_fallback_matches_with_a_topics_table(read_tag_cells):
    topics = "id,name,synonyms\n17,Coffee,Java\n18,C#,\n"
    assert read_tag_cells(["17.0", "java", "C##Coffee"], topics) == [["17"], ["17"], ["18", "17"]]
