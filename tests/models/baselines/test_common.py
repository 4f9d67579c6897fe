import json
import sys

import numpy as np
import pytest
from support import ROOT, write_keyword_corpus

from here_gluon import cli
from here_gluon.models.baselines import arch, dazer, zagcnn
from here_gluon.models.nn.layers import apply_linear, tanh
from here_gluon.models.nn.primitives import concatenate
from here_gluon.models.sampling import Pairs
from here_gluon.verify.baselines.cases import SEEN, TITLES, create_small_model, create_training_set

NAME = "examples.my_model:Bilinear"


def test_the_example_trains_tags_and_is_imported_only_by_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "path", [*sys.path, str(ROOT)])  # Python caches what "." resolved to at its first use.
    corpus = str(write_keyword_corpus(tmp_path / "corpus"))
    model_directory = str(tmp_path / "model")
    options = ["--epochs=10", "--set=learning_rate=0.02", "--set=batch_size=100"]
    assert cli.main(["train", corpus, "--model", NAME, "--out", model_directory, *options]) == 0

    assert cli.main(["tag", model_directory, "word1 name7 word2", "--model", NAME, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["topics"][0]["id"] == "t7"
    assert cli.main(["evaluate", model_directory, corpus, "--model", NAME, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["generalized"]["R@5"] > 0.8  # Chance is 5 / 16.

    assert cli.main(["tag", model_directory, "name7"]) == 1
    assert "name it again with --model" in capsys.readouterr().err


def apply_tanh_head(self, F, z, W, b, w, b_out):
    return F.reshape(apply_linear(F, tanh(F, apply_linear(F, z, W, self.hidden_size, b)), w, 1, b_out), shape=(-1,))


EDITS = {
    "Arch-I's activation": ("arch1", arch.Head, "hybrid_forward", apply_tanh_head),
    "Arch-III's input": ("arch3", arch, "concatenate", lambda F, x, y: concatenate(F, F.abs(x), y)),
    "DAZER, still affine": (
        "dazer",
        dazer.Convolution,
        "compute_interaction",
        lambda _, F, e, c: concatenate(F, e + 1, c * e, c + e),
    ),
    "DAZER, not affine": (
        "dazer",
        dazer.Convolution,
        "compute_interaction",
        lambda _, F, e, c: concatenate(F, e, c * e, F.abs(c - e)),
    ),
    "DAZER's gate": ("dazer", dazer, "sigmoid", tanh),
    "ZAGCNN's context": (
        "zagcnn",
        zagcnn,
        "sum_attended_words",
        lambda F, a, d, words: F.batch_dot(a * a, F.take(d, words.padded_indices)),
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_equation_reaches_training_and_ranking(edit, monkeypatch):
    name, *replacement = EDITS[edit]
    data = create_training_set()
    questions, topics = np.indices((len(TITLES), len(SEEN))).reshape(2, -1)
    pairs = Pairs(questions, data.seen[topics], np.zeros(len(topics), np.float32))
    original = create_small_model(name).compute_training_scores(data, pairs)
    monkeypatch.setattr(*replacement)

    eager = create_small_model(name)
    eager.executor.is_hybridized = False
    expected = eager.compute_training_scores(data, pairs)
    assert np.abs(expected - original).max() > 1e-2
    model = create_small_model(name)
    np.testing.assert_allclose(model.compute_training_scores(data, pairs), expected, atol=1e-5)
    ranker = model.ranker(data.topics)
    np.testing.assert_allclose(ranker.scores(data.questions, data.seen).ravel(), expected, atol=1e-5)
    if name == "dazer":
        assert ranker.is_factored == (edit == "DAZER, still affine")
