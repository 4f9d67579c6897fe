import numpy as np
import pytest
from support import CHINESE, write_keyword_corpus

from here_gluon import Tagger, train
from here_gluon.corpus.read import read_corpus


def test_tag_reaches_the_reported_precision_and_recall(command, tmp_path):
    model = train(write_keyword_corpus(tmp_path / "train", questions=40), tmp_path / "model", "w2vm")
    directory = write_keyword_corpus(tmp_path / "held-out", seed=1)
    arguments = "threshold", model, directory, "--precision=0.8", "--split=all", "--top-k=3"
    (threshold,) = command.run_json(*arguments)
    assert command(*arguments).split()[:3] == ["min", "score", str(threshold["min_score"])]

    corpus = read_corpus(directory)
    results = Tagger.load(model).tag(corpus.titles, top_k=3, min_score=threshold["min_score"])
    pairs = zip(results, corpus.labels, strict=True)
    hits = [corpus.graph.index[tag["id"]] in gold for result, gold in pairs for tag in result["topics"]]
    assert threshold["precision"] == pytest.approx(np.mean(hits)) and np.mean(hits) >= 0.8
    assert threshold["recall"] == pytest.approx(sum(hits) / len(corpus.labels.values))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--precision=0.5", "too small to tell: 6 questions"),
        ("--precision=0.5 --split=all", "trained on 48 of these 60"),
        ("--precision=70", "at most 1"),
    ],
)
def test_a_threshold_that_would_mislead_is_an_error(command, model, options, message):
    assert message in command.expect_error("threshold", model, CHINESE, *options.split())
