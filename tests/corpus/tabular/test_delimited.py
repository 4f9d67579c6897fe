"""CSV and TSV files."""

import pytest

from here_gluon.corpus.read import read_corpus, stream_questions


def test_unquoted_tsv_keeps_quotation_marks(write_files):
    titles = ['"Al dente" means?', '"Unclosed', "plain", 'Pan of 12"', '"Never closed']
    text = "topics\ttitle\n" + "".join(f"x\t{title}\n" for title in titles)
    assert read_corpus(write_files({"questions.tsv": text})).titles == titles


def test_single_column_table_keeps_commas(write_files):
    path = write_files({"in.csv": 'Question\none, two\n"three, four"\n'}) / "in.csv"
    assert [question.title for question in stream_questions(path)] == ["one, two", "three, four"]


@pytest.mark.parametrize(
    "content",
    [
        'title,topics,"Notes\n(spam, dupes)"\nA,x,n\n',
        'title,"Notes\n\n(spam, dupes)",topics\nA,n,x\n',
        '"Title\n(short)","Tags\n(comma, separated)"\nA,x\n',
        "title,title (de),Tags (any)\nA,B,x\n",
    ],
)
def test_header_with_line_breaks_or_annotations(write_files, get_tags, content):
    corpus = read_corpus(write_files({"q.csv": content}))
    assert (corpus.ids, corpus.titles, get_tags(corpus)) == (["1"], ["A"], [["x"]])
