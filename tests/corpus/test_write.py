"""Writing corpora and spreadsheet text."""

from dataclasses import replace
from pathlib import Path

import pytest

from here_gluon.corpus.read import read_corpus
from here_gluon.corpus.splits import hash_titles, sample_split
from here_gluon.corpus.write import escape_spreadsheet_formula, write_corpus
from here_gluon.errors import UserError

ROOT = Path(__file__).parents[2]


def test_corpus_round_trips_and_is_not_overwritten(tmp_path, get_tags, caplog):
    corpus = read_corpus(ROOT / "examples/chinese")
    assert not caplog.records
    corpus = replace(corpus, split=sample_split(hash_titles(corpus.titles), 0), notice="© Someone\n\nTerms")
    write_corpus(corpus, tmp_path / "out")
    reloaded = read_corpus(tmp_path / "out")
    for field in ("ids", "titles", "bodies", "notice"):
        assert getattr(reloaded, field) == getattr(corpus, field)
    assert (reloaded.graph.topics, get_tags(reloaded)) == (corpus.graph.topics, get_tags(corpus))
    assert (reloaded.split == corpus.split).all()
    with pytest.raises(UserError, match="not empty"):
        write_corpus(corpus, tmp_path / "out")


def test_formulas_are_escaped_and_numbers_are_not():
    for formula in ("=1+1", "+1", "-1+1", "-A1", "-1\n=1", "-1e", "-", "-１", "@SUM(A1)", " =1", "\tx", "＝1"):
        assert escape_spreadsheet_formula(formula) == "'" + formula
    for text in ("C++", "a=b", "", "-4203178861", "-0.5", "-1.5e-07"):
        assert escape_spreadsheet_formula(text) == text
