"""OBO ontologies."""

from pathlib import Path

import pytest

from here_gluon.corpus.graph import Topic
from here_gluon.corpus.read import read_corpus
from here_gluon.errors import UserError

SAMPLES = Path(__file__).parents[4] / "shared/data/formats"


ONTOLOGY = r"""format-version: 1.2
import: missing.obo

[Term]
id: X:1
name: drink ! a comment
xref: not valid OBO 1.4

[Term]
id: X:2
name: tea
alt_id: X:9
def: "Leaves in \"hot\" water." [PMID:1]
synonym: "chai" EXACT []
synonym: "beverage" BROAD []
is_a: X:1 {source="a"} ! drink
[Term]
id: X:3
name: old tea
is_obsolete: true
replaced_by: X:2

[Typedef]
id: part_of
name: part of
"""


def test_terms_and_redirects(write_files, get_tags):
    corpus = read_corpus(write_files({"topics.obo": ONTOLOGY, "questions.csv": "title,topics\na,X:3\nb,X:9 X:1\n"}))
    tea = Topic("X:2", "tea", 'Leaves in "hot" water.', ("X:1",), synonyms=("chai",))
    assert corpus.graph.topics == (Topic("X:1", "drink"), tea)
    assert get_tags(corpus) == [["X:2"], ["X:2", "X:1"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ONTOLOGY.replace('"chai"', "chai"), "line 14: invalid OBO syntax"),
        (ONTOLOGY.replace("name: tea\n", ""), "'X:2' has no label"),
        (ONTOLOGY.replace("xref: not valid OBO 1.4", "is_a: X:2"), "cycle.*X:2"),
        ("format-version: 1.2\n", "no concepts"),
    ],
    ids=["syntax", "label", "cycle", "empty"],
)
def test_errors_name_the_cause(write_files, content, message):
    with pytest.raises(UserError, match=f"v.obo.*{message}"):
        read_corpus(write_files({"v.obo": content}))


@pytest.mark.skipif(not SAMPLES.exists(), reason="the samples are not part of the repository")
def test_psi_mi_sample():
    corpus = read_corpus(SAMPLES / "obo/psi-mi.obo")
    assert (len(corpus), len(corpus.graph)) == (0, 1652 - 178)
