"""The published verdicts and citations are those that the code gives."""

import runpy

import pytest
from support import ROOT

from here_gluon.reproduce.paper import BIBTEX

SCRIPT = runpy.run_path(str(ROOT / "experiments/results/recompute_verdicts.py"))


@pytest.mark.parametrize("name", SCRIPT["STUDIES"])
def test_the_published_claims_follow_from_the_published_runs(name):
    directory = SCRIPT["RESULTS_DIRECTORY"] / name
    actual = SCRIPT["PublishedStudy"](directory, *SCRIPT["STUDIES"][name]).build_table().to_csv()
    assert actual == (directory / "claims.csv").read_text("utf-8")


def test_the_docs_have_the_reports_citations():
    assert BIBTEX in (ROOT / "docs/reproducing.md").read_text("utf-8")
