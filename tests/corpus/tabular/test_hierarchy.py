"""Hierarchies as columns, edge lists and paths."""

import pytest

from here_gluon.corpus.read import read_corpus
from here_gluon.errors import UserError

QUESTION = "title,topics\nq,C\n"


@pytest.mark.parametrize(
    "files",
    [
        {"topics.csv": "id,name,parents\nC,C,B\nB,B,A\nA,A,\n"},
        {"topics.csv": "Name,Parent\nA\nB,A\nC,B\n"},
        {"topics.csv": "child,parent\nB,A\nC,B\n"},
        {"topics.csv": "path\nA > B > C\n"},
        {"topics.csv": "name\nA\nA > B\nA > B > C\n"},
        {"topics.csv": "name,path\nC,A > B\n"},
        {"hierarchy.csv": "parent,child\nA,B\nB,C\n"},
        {"hierarchy.csv": "B,A\nC,B\n", "topics.csv": "name\nA\nB\nC\n"},
        {"hierarchy.xlsx": [("child", "parent"), ("B", "A"), ("C", "B")]},
        {"hierarchy.txt": "A > B\n\nA > B > C\n"},
        {"questions.csv": "title,topics\nq,A > B > C\n"},
        {"questions.csv": "title,topics\nq,A>B>C\n", "topics.csv": "path\nA>B>C\n"},
    ],
)
def test_hierarchy_forms(write_files, get_tags, get_parents, files):
    corpus = read_corpus(write_files({"questions.csv": QUESTION, **files}))
    assert (get_parents(corpus), get_tags(corpus)) == ({"A": set(), "B": {"A"}, "C": {"B"}}, [["C"]])


def test_knowledge_base(write_files, get_parents, caplog):
    base = "cat,animal,true\ndog,cat,false\ndog,dog\ndog,ghost\nanimal,cat\ndog,animal\n"
    path = write_files(
        {"data.txt": "a __label__Cat animal\nb __label__dog animal\n", "kb.csv": base, "no.csv": "x,y\n"}
    )
    corpus = read_corpus(path / "data.txt", hierarchy=path / "kb.csv")
    assert get_parents(corpus) == {"Cat": {"animal"}, "dog": {"animal"}, "animal": set()}
    assert "skipped 1" in caplog.text and "dropped 1" in caplog.text
    with pytest.raises(UserError, match="links no two topics"):
        read_corpus(path / "data.txt", hierarchy=path / "no.csv")
