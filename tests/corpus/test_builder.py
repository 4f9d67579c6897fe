"""Merging of rows that belong to one question."""

import pytest

from here_gluon.corpus.read import read_corpus


@pytest.mark.parametrize("ids", [("", "", ""), ("7", "8", "7"), ("7", "8", "9")])
def test_one_row_for_each_tag(write_files, get_tags, ids):
    rows = [("id", "title", "tag"), *zip(ids, "aba", "xxy", strict=True)]
    corpus = read_corpus(write_files({"q.csv": rows}))
    assert (corpus.titles, get_tags(corpus)) == (["a", "b"], [["x", "y"], ["x"]])
    assert corpus.ids == [ids[0] or "1", ids[1] or "2"]


@pytest.mark.parametrize("bodies", [True, False])
@pytest.mark.parametrize(
    "content",
    [
        "title,body,tag\na,one,x\na,two,y\n",
        "title,tag,split\na,x,train\na,y,test\n",
        "title,tags\na,x;z\na,y\n",
        "title,tags\na,['x']\na,['y']\n",
        "title,tag\na,x\na,x\n",
        "id,title,tag\n" + "".join(f"{number},q{number},x\n" for number in range(20)) + "20,q0,y\n",
    ],
)
def test_distinct_questions_with_equal_titles_are_not_merged(write_files, content, bodies):
    assert len(read_corpus(write_files({"q.csv": content}), bodies=bodies)) == content.count("\n") - 1
