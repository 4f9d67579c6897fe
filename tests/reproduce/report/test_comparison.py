from math import sqrt

import numpy as np
import pytest
from scipy import stats

from here_gluon.evaluation.rankings import Rankings
from here_gluon.ragged import Ragged
from here_gluon.reproduce.design import GENERALIZED_F1, THRESHOLD_F1, UNSEEN_RECALL, ZERO_SHOT_F1
from here_gluon.reproduce.report import comparison
from here_gluon.reproduce.report.comparison import PairedBootstrap, UntestableError


def build_mask(start, stop, size=200):
    return (np.arange(size) >= start) & (np.arange(size) < stop)


def compare_variants(results, metric=UNSEEN_RECALL):
    return PairedBootstrap(results).compare_variants(results.variants["here"], results.variants["arch1"], metric)


def test_the_question_variance_of_a_recall_is_binomial(create_results):
    """The variants differ on 20 of 200 questions, all one way, so the difference is Binomial(200, 0.1) / 200."""
    results = create_results({"here": [build_mask(0, 120)] * 2, "arch1": [build_mask(0, 100)] * 2})
    difference = compare_variants(results).difference
    assert difference.mean == pytest.approx(0.1)
    assert difference.shared_question_variance == pytest.approx(0.1 * 0.9 / 200, rel=0.07)


@pytest.mark.parametrize("max_group_count", [4000, 500])
def test_for_equal_runs_the_p_values_are_near_mcnemars(create_results, monkeypatch, max_group_count):
    """220 questions go one way and 180 the other: z = 40 / √400. Resampling in groups changes little."""
    monkeypatch.setattr(comparison, "MAX_GROUP_COUNT", max_group_count)
    masks = {"here": [build_mask(0, 620, 1000)] * 2, "arch1": [build_mask(220, 800, 1000)] * 2}
    actual = compare_variants(create_results(masks))
    expected = pytest.approx(2 * stats.norm.sf(40 / sqrt(400)), abs=0.02)
    assert actual.bootstrap_p_value == expected and actual.difference.compute_p_value() == expected


def test_equal_variants_tie(create_results):
    results = create_results({"here": [build_mask(0, 77)] * 3, "arch1": [build_mask(0, 77)] * 2})
    actual = compare_variants(results, ZERO_SHOT_F1)
    assert actual.bootstrap_p_value == actual.difference.compute_p_value() == 1


@pytest.mark.parametrize("plan_field", ["uses_folds", "resample_splits"])
def test_trials_with_their_own_split_are_paired(create_results, plan_field):
    masks = {
        "here": [build_mask(0, stop + 20) for stop in (40, 100, 160)],
        "arch1": [build_mask(0, stop) for stop in (40, 101, 159, 10)],
    }
    assert compare_variants(create_results(masks)).difference.compute_p_value() > 0.05
    difference = compare_variants(create_results(masks, **{plan_field: True})).difference
    assert difference.run_counts == (3,) and difference.compute_p_value() < 0.01


def test_variants_with_different_test_questions_are_not_compared(create_results):
    with pytest.raises(UntestableError, match="share no test set"):
        compare_variants(create_results({"here": [build_mask(0, 50)], "arch1": [build_mask(0, 50, 100)]}))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("metric", [ZERO_SHOT_F1, GENERALIZED_F1, UNSEEN_RECALL, THRESHOLD_F1])
def test_the_bootstrap_resamples_the_evaluators_own_metric(metric, seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 4, 50)
    gold = Ragged.from_lengths(np.concatenate([rng.choice(14, n, replace=False) for n in lengths]), lengths)
    ranked = [np.array([rng.permutation(topics)[:5] for _ in lengths]) for topics in (14, range(7, 14), 7)]
    hit_counts = rng.integers(lengths + 1)
    set_sizes = np.stack([hit_counts, hit_counts + rng.integers(3, size=50)], axis=1)
    rankings = Rankings(gold, np.arange(14) < 7, *(rng.random((2, 50)) < 0.7), *ranked, set_sizes=set_sizes)
    actual = comparison.compute_metric(comparison.compute_question_statistics(rankings, metric).sum(axis=0), metric)
    assert actual == pytest.approx(rankings.compute_metrics()[metric.group][metric.name])
