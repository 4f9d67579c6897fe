"""The encoder's storage, cache and guards, with a small stand-in for sentence-transformers, an optional extra."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support import write_jsonl

from here_gluon import Tagger, UserError, train
from here_gluon.models.plus import sentence_encoder
from here_gluon.models.plus.sentence_encoder import SentenceEncoder

CONCEPTS = [["dog", "puppy"], ["ship", "vessel"], ["bread", "loaf"]]


class ConceptNetwork:
    """Has one dimension for each list of synonyms in its directory's concepts.json."""

    def __init__(self, directory, encoded_texts):
        self.concepts = json.loads(Path(directory, "concepts.json").read_text())
        self.encoded_texts = encoded_texts

    def half(self):
        return self

    def save(self, directory, **_):
        Path(directory, "concepts.json").write_text(json.dumps(self.concepts))

    def encode(self, texts, **_):
        self.encoded_texts += texts
        return np.array([[any(word in text for word in words) for words in self.concepts] for text in texts], float)


@pytest.fixture
def encoded_texts(monkeypatch, tmp_path):
    texts = []
    monkeypatch.setenv("HERE_GLUON_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sentence_encoder, "_load_network", lambda source, is_local: ConceptNetwork(source, texts))
    return texts


@pytest.fixture
def encoder_directory(tmp_path):
    (tmp_path / "encoder").mkdir()
    (tmp_path / "encoder" / "concepts.json").write_text(json.dumps(CONCEPTS))
    return tmp_path / "encoder"


def test_a_stored_model_matches_synonyms_without_the_encoders_source(encoded_texts, encoder_directory, tmp_path):
    corpus = write_jsonl(tmp_path / "corpus" / "topics.jsonl", [{"id": name, "name": name} for name, _ in CONCEPTS])
    model_directory = train(corpus.parent, tmp_path / "model", "here-plus", encoder=encoder_directory, vector_size=8)
    shutil.rmtree(encoder_directory)
    encoded_texts.clear()
    results = Tagger.load(model_directory).tag(["puppy", "vessel", "loaf"])
    assert [result["topics"][0]["id"] for result in results] == ["dog", "ship", "bread"]
    assert encoded_texts == ["puppy", "vessel", "loaf"]


def test_a_second_run_reads_the_cached_encodings(encoded_texts, encoder_directory):
    for texts in (["dog", "ship"], ["ship", "loaf"]):
        encoder = SentenceEncoder.from_pretrained(str(encoder_directory))
        encoder.retain_encodings(texts)
    assert encoder.encode_texts(["loaf", "ship"]).tolist() == [[0, 0, 1], [0, 1, 0]]
    assert encoded_texts == ["dog", "ship", "loaf"]


def test_an_encoder_that_needs_its_own_code_is_refused(encoder_directory):
    (encoder_directory / "modules.json").write_text(json.dumps([{"type": "custom_pooling.Pooling"}]))
    with pytest.raises(UserError, match="own code is never run"):
        SentenceEncoder.from_pretrained(str(encoder_directory))


def test_a_stored_file_name_cannot_leave_the_encoders_directory():
    encoder = SentenceEncoder({"../outside.json": np.zeros(1, np.uint8)}, {})
    with pytest.raises(UserError, match="outside its directory"):
        encoder.encode_texts(["dog"])


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(UserError, match=r"\[encoder\]"):
        SentenceEncoder.from_pretrained("owner/model")
