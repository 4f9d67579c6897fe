import numpy as np
import pytest
from support import CHINESE

from here_gluon import Tagger, UserError
from here_gluon.evaluation.rankings import rank_top_k
from here_gluon.text.vocabulary import MAX_TEXT_LENGTH

QUESTIONS = ["程序员用什么机械键盘？", "", "咖啡怎么冲"]


class DenseRanker:
    def __init__(self, ranker):
        self.scores = ranker.scores


class RetrievingRanker:
    """Has both optional methods, and no `scores`, so any dense scoring fails."""

    def __init__(self, model, topics, changed_indices=None):
        self.model = model
        self.dense_ranker = DenseRanker(type(model).ranker(model, topics))
        self.changed_indices = changed_indices

    def rank_top_k(self, questions, candidate_masks, k):
        return rank_top_k(self.model, self.dense_ranker, questions, candidate_masks, k)

    def with_topics(self, topics, changed_indices):
        return RetrievingRanker(self.model, topics, changed_indices.tolist())


def test_a_rankers_optional_methods_are_used(tagger, monkeypatch):
    expected_results = tagger.tag(QUESTIONS, among="unseen")
    expected_metrics = tagger.evaluate(CHINESE)
    monkeypatch.setattr(tagger.model, "ranker", lambda topics: RetrievingRanker(tagger.model, topics))
    retrieving = Tagger(tagger.bundle, tagger.lock)
    assert retrieving.tag(QUESTIONS, among="unseen") == expected_results
    assert retrieving.evaluate(CHINESE) == expected_metrics
    updated = retrieving.with_topics([{"name": "新"}, {"id": "coffee", "name": "咖啡豆"}])
    assert updated.ranker.changed_indices == [tagger.graph.index["coffee"], len(tagger.graph)]


def test_characters_past_the_limit_count_as_truncation(tagger):
    results = tagger.tag(["咖啡".ljust(MAX_TEXT_LENGTH), "咖啡".ljust(MAX_TEXT_LENGTH) + "键盘"])
    assert [result.get("truncated") for result in results] == [None, True]


def test_changed_topics_change_the_identity(tagger):
    variants = [tagger, tagger.without_topics("coffee"), *(tagger.with_topics([{"name": name}]) for name in "aab")]
    assert len({variant.metadata["identity"] for variant in variants}) == 4
    with pytest.raises(UserError, match="Cannot remove all 26 topics"):
        tagger.without_topics(list(tagger.graph.index))


def test_a_candidate_mask_is_never_shared(tagger):
    assert np.count_nonzero(tagger.select_candidate_mask("unseen", exclude=list(tagger.graph.index))) == 0
    assert len(tagger.select_candidates(among="unseen")) == 7
