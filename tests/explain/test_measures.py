"""The measures of `analyze`, on constructed attention whose answers are known."""

import numpy as np
import pytest
from scipy.stats import spearmanr, ttest_1samp

from here_gluon.corpus.graph import Topic, TopicGraph
from here_gluon.explain.analysis.faithfulness import DELETION_FRACTIONS, compute_faithfulness
from here_gluon.explain.analysis.gates import summarize_topic_gates
from here_gluon.explain.analysis.probes import build_token_mask
from here_gluon.explain.analysis.sampling import sample_pairs
from here_gluon.explain.analysis.topic_dependence import compute_topic_dependence
from here_gluon.explain.hierarchy import compute_depths
from here_gluon.explain.statistics import compute_rank_correlations, estimate_mean
from here_gluon.ragged import Ragged

TOPIC_COUNT = 20
WORD_COUNT = 60
RNG = np.random.default_rng(0)
CONTRIBUTIONS = RNG.permutation(TOPIC_COUNT * WORD_COUNT).reshape(TOPIC_COUNT, WORD_COUNT) / 100 + 1
TOKENS = Ragged.from_rows(RNG.permutation(WORD_COUNT)[: RNG.integers(3, 15)] for _ in range(400))
GOLD = Ragged.from_rows(RNG.permutation(TOPIC_COUNT)[:2] for _ in range(400))
SAMPLE = sample_pairs(TOKENS.lengths, GOLD, np.arange(TOPIC_COUNT), RNG)
NAMES = Ragged.from_rows([topic] for topic in range(TOPIC_COUNT))  # Topic t is named by word t.


class AdditiveProbe:
    """The score is the sum of CONTRIBUTIONS[topic, word]; attention is proportional to `attention[topic, word]`."""

    tokens = TOKENS

    def __init__(self, attention):
        self.attention = np.broadcast_to(attention, CONTRIBUTIONS.shape)
        self.words = TOKENS.to_padded_array(TOKENS.lengths.max())

    def compute_weights(self, questions, topics):
        values = self.attention[topics[:, None], self.words[questions]]
        weights = np.where(build_token_mask(TOKENS, questions), values, np.nan)
        return weights / np.nansum(weights, axis=1, keepdims=True)

    def score_subsets(self, questions, topics, mask):
        return (CONTRIBUTIONS[topics[:, None], self.words[questions]] * mask).sum(axis=1)


def measure_attention(attention):
    probe = AdditiveProbe(attention)
    measures = compute_topic_dependence(probe, SAMPLE, NAMES).get_measures()
    measures |= compute_faithfulness(probe, SAMPLE, np.random.default_rng(1)).get_measures()
    return {name: estimate_mean(values) for name, values in measures.items()}


def test_topic_blind_attention():
    measures = measure_attention(np.arange(1, WORD_COUNT + 1))
    expected = {"topic_correlation": 1, "topic_distance": 0, "top_word_agreement": 1, "name_gain": 0}
    assert {name: measures[name].mean for name in expected} == pytest.approx(expected)
    assert abs(measures["leave_one_out_correlation"].mean) < 0.1
    assert abs(measures["deletion_gain"].mean) < 0.1 * measures["deletion_drop_random"].mean


def test_exactly_faithful_attention():
    measures = measure_attention(CONTRIBUTIONS)
    assert measures["leave_one_out_correlation"].mean == pytest.approx(1)
    assert measures["deletion_drop_attention"] == measures["deletion_drop_leave_one_out"]
    assert measures["deletion_gain"].low > 0
    assert abs(measures["topic_correlation"].mean) < 0.1  # The topics' contributions are independent.


def test_inverted_attention():
    measures = measure_attention(1 / CONTRIBUTIONS)
    assert measures["leave_one_out_correlation"].mean == pytest.approx(-1)
    assert measures["deletion_gain"].high < 0


def test_attention_on_words_that_count_against_the_topic():
    probe = AdditiveProbe(CONTRIBUTIONS)
    probe.score_subsets = lambda *inputs: -AdditiveProbe.score_subsets(probe, *inputs)
    faithfulness = compute_faithfulness(probe, SAMPLE, np.random.default_rng(1))
    assert faithfulness.correlations == pytest.approx(-1)
    assert faithfulness.magnitude_correlations == pytest.approx(1)


def test_uniform_attention_has_no_rank_correlation():
    measures = measure_attention(1.0)
    assert measures["topic_correlation"] == measures["leave_one_out_correlation"] == (None, None, None, 0)
    assert measures["topic_distance"].mean == 0


def test_attention_on_the_topics_name_alone():
    dependence = compute_topic_dependence(AdditiveProbe(np.eye(TOPIC_COUNT, WORD_COUNT) + 1e-9), SAMPLE, NAMES)
    expected = [
        np.nan if gold not in TOKENS[row] else 1 if other in TOKENS[row] else 1 - 1 / len(TOKENS[row])
        for row, gold, other in zip(*SAMPLE, strict=True)
    ]
    assert dependence.name_gains == pytest.approx(expected, abs=1e-6, nan_ok=True)
    assert dependence.to_dict()["name_weight"] == pytest.approx(1)


def test_deletion_drops_are_the_sums_of_the_largest_contributions():
    drops = compute_faithfulness(AdditiveProbe(CONTRIBUTIONS), SAMPLE, np.random.default_rng(1)).deletion_drops
    for actual, row, topic in zip(drops[:, 0], SAMPLE.question_indices, SAMPLE.gold_topics, strict=True):
        descending = np.sort(CONTRIBUTIONS[topic, TOKENS[row]])[::-1]
        assert actual == pytest.approx(
            [descending[: max(round(f * len(descending)), 1)].sum() for f in DELETION_FRACTIONS]
        )


def test_sampled_topics_are_gold_and_not_gold():
    assert sorted(SAMPLE.question_indices) == list(range(400))
    assert all(gold in GOLD[row] and other not in GOLD[row] for row, gold, other in zip(*SAMPLE, strict=True))
    gold = Ragged.from_rows([[0], [0, 2], [1], [], [1, 2]])
    sample = sample_pairs(np.array([2, 5, 5, 5, 5]), gold, np.array([0, 2]), np.random.default_rng(0))
    assert [column.tolist() for column in sample] == [[4], [2], [0]]


def test_statistics_equal_scipys():
    rng = np.random.default_rng(2)
    first, second = rng.integers(6, size=(2, 50, 12)).astype(float)
    first[np.arange(12) >= rng.integers(7, 13, size=(50, 1))] = np.nan
    expected = [spearmanr(x, y, nan_policy="omit").statistic for x, y in zip(first, second, strict=True)]
    assert compute_rank_correlations(first, second) == pytest.approx(expected)
    assert estimate_mean(second[0])[1:3] == pytest.approx(ttest_1samp(second[0], 0).confidence_interval())


def test_depth_is_the_shortest_distance_from_a_root():
    parents = {"a": (), "b": ("a",), "c": ("b",), "d": ("c", "a"), "e": ()}
    assert compute_depths(TopicGraph([Topic(n, n, "", p) for n, p in parents.items()])).tolist() == [0, 1, 2, 1, 0]


def test_gate_summary():
    assert summarize_topic_gates(np.array([[1, 0.5], [0, 0.4], [0.2, 0.2]])) == pytest.approx((0.75, 0.2, 2 / 6))
    assert np.isnan(summarize_topic_gates(np.ones((1, 4)))[1])
