"""SKOS vocabularies."""

import gzip
from pathlib import Path

import pytest

from here_gluon.corpus.graph import Topic, TopicGraph
from here_gluon.corpus.read import read_corpus, read_topic_updates
from here_gluon.errors import UserError

SAMPLES = Path(__file__).parents[4] / "shared/data/formats"


PREFIXES = """@prefix : <http://example.org/> . @prefix s: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix dct: <http://purl.org/dc/terms/> .
"""
TURTLE = (
    PREFIXES
    + """
:scheme a s:ConceptScheme ; s:prefLabel "Scheme"@en .
:tea a s:Concept ; s:prefLabel "Tea"@en-GB, "Thé"@fr ; s:altLabel "Chai"@en, "Infusion"@fr ; s:hiddenLabel "Tee"@en ;
    s:broader :old, :external ; s:definition "Leaves in water."@en ; s:scopeNote "Note."@en, "Feuilles."@fr .
:drink a s:Concept ; s:prefLabel "Drink"@en, "Boisson"@fr ; s:narrower :coffee .
:coffee a :Subclass ; xl:prefLabel [ xl:literalForm "Coffee"@en ] .
:old a s:Concept ; owl:deprecated true ; s:broader :drink ; dct:isReplacedBy :tea .
"""
)
URI = "http://example.org/"


def build_rdf_xml(label, declarations="", encoding="utf-8"):
    return f"""<?xml version="1.0" encoding="{encoding}"?>
<!DOCTYPE rdf:RDF [<!ENTITY base "{URI}">{declarations}]>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:s="http://www.w3.org/2004/02/skos/core#">
<s:Concept rdf:about="&base;a"><s:prefLabel xml:lang="de">{label}</s:prefLabel>
<s:narrower><s:Concept rdf:about="b"><s:prefLabel>B</s:prefLabel></s:Concept></s:narrower></s:Concept>
</rdf:RDF>""".encode(encoding)


def test_labels_edges_and_deprecation(write_files, get_tags, caplog):
    corpus = read_corpus(write_files({"v.ttl": TURTLE, "questions.csv": f"title,topics\nq,{URI}old;coffee\n"}))
    assert corpus.graph.topics == (
        Topic(URI + "coffee", "Coffee", "", (URI + "drink",)),
        Topic(URI + "drink", "Drink"),
        Topic(URI + "tea", "Tea", "Leaves in water.", (URI + "drink",), synonyms=("Chai", "Tee")),
    )
    assert get_tags(corpus) == [[URI + "tea", URI + "coffee"]]
    assert "dropped 1 edges" in caplog.text and "skipped 1 deprecated" in caplog.text


def test_language_selection(write_files, caplog):
    path = write_files({"v.ttl.gz": gzip.compress(TURTLE.encode())}) / "v.ttl.gz"
    topics = read_corpus(path, language="FR").graph.topics
    assert [topic.name for topic in topics] == ["Coffee", "Boisson", "Thé"]
    assert (topics[2].description, topics[2].synonyms) == ("Feuilles.", ("Infusion",))
    assert "1 concepts have no label in 'fr'" in caplog.text and "coffee" in caplog.text
    with pytest.raises(UserError, match="no labels in --language sv.*en, fr"):
        read_corpus(path, language="sv")


@pytest.mark.parametrize("encoding", ["utf-8", "iso-8859-1", "utf-16"])
def test_rdf_xml_with_internal_entity_and_relative_iri(write_files, encoding):
    graph = read_corpus(write_files({"topics.rdf": build_rdf_xml("Küche", encoding=encoding)})).graph
    assert graph.topics == (Topic("b", "B", "", (URI + "a",)), Topic(URI + "a", "Küche"))


def test_external_entity_is_rejected(write_files, tmp_path):
    (tmp_path / "other.txt").write_text("Other")
    content = build_rdf_xml("&x;", f'<!ENTITY x SYSTEM "{(tmp_path / "other.txt").as_uri()}">')
    with pytest.raises(UserError, match="line 2: the external entity 'x' is not allowed"):
        read_corpus(write_files({"v.rdf": content}))


NESTED_ENTITIES = '<!ENTITY e0 "aaaa">' + "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(5))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.ttl", "", "is empty"),
        ("v.ttl", PREFIXES + ":a a owl:Class .", "no skos:Concept"),
        ("v.ttl", PREFIXES + ":a a s:Concept .", f"'{URI}a' has no label"),
        ("v.ttl", PREFIXES + ":a a missing:b .", "line 4: invalid Turtle"),
        ("v.ttl", PREFIXES + ':a a s:Concept ; s:prefLabel "A"@de, "B"@fr .', "--language among: de, fr"),
        (
            "v.ttl",
            PREFIXES + ':a s:prefLabel "A" ; s:broader :b ; s:narrower :b . :b s:prefLabel "B" .',
            "cycle.*org/b",
        ),
        ("v.rdf", build_rdf_xml("<b>"), "line 4: invalid RDF/XML"),
        ("v.rdf", build_rdf_xml("&e5;", NESTED_ENTITIES), "line 2: .*limit of"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_errors_name_the_cause(write_files, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_corpus(write_files({name: content}))


def test_vocabulary_can_extend_a_model(write_files):
    graph = TopicGraph([Topic(URI + "external", "Plants")])
    updated = graph.with_updated_topics(read_topic_updates(write_files({"v.ttl": TURTLE}) / "v.ttl", graph))
    assert set(updated.topics[updated.find_topic("Tea")].parents) == {URI + "external", URI + "drink"}


@pytest.mark.skipif(not SAMPLES.exists(), reason="the samples are not part of the repository")
def test_yso_sample():
    turtle, xml = (read_corpus(SAMPLES / f"skos/yso-archaeology.{suffix}").graph for suffix in ("ttl", "rdf"))
    assert turtle.topics == xml.topics and len(turtle) == 130 and turtle.edge_count > 0
    corpus = read_corpus(SAMPLES / "skos", language="fi")
    assert (len(corpus), corpus.unknown_tags) == (6404, 2) and corpus.graph.index == turtle.index
