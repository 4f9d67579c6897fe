import numpy as np
import pytest

from here_gluon import UserError
from here_gluon.evaluation.threshold import compute_precision_interval, select_threshold


def sample_tags(question_count, seed=0, max_score=1.0):
    """Return calibrated scores with ties and padding, and their hits."""
    rng = np.random.default_rng(seed)
    scores = -np.sort(-rng.uniform(0, max_score, (question_count, 3)).round(2))
    scores[::7, 1:] = -np.inf
    return scores, rng.random(scores.shape) < scores


@pytest.mark.parametrize("target", [0.3, 0.7, 0.9])
def test_the_threshold_has_the_highest_recall_at_the_target_precision(target, caplog):
    scores, hit_mask = sample_tags(2000)
    threshold = select_threshold(scores, hit_mask, 5000, target)
    expected_min = min(x for x in np.unique(scores)[1:] if hit_mask[scores >= x].mean() >= target)
    is_accepted = scores >= threshold["min_score"]
    assert (is_accepted == (scores >= expected_min)).all()
    assert threshold["precision"] == pytest.approx(hit_mask[is_accepted].mean())
    assert threshold["recall"] == hit_mask[is_accepted].sum() / 5000
    assert threshold["coverage"] == is_accepted.any(axis=1).mean()
    assert len(str(threshold["min_score"])) <= 7 and not caplog.text


def test_a_small_split_and_an_unreachable_precision_are_reported(caplog):
    with pytest.raises(UserError, match="too small to tell: 29 questions"):
        select_threshold(*sample_tags(29), 100, 0.5)
    with pytest.raises(UserError, match="too small to tell: 0 questions"):
        select_threshold(np.full((40, 3), -np.inf), np.zeros((40, 3), bool), 100, 0.5)
    with pytest.raises(UserError, match=r"0.9 cannot be reached: the highest is 0\.[45]"):
        select_threshold(*sample_tags(2000, max_score=0.5), 5000, 0.9)
    select_threshold(*sample_tags(60), 100, 0.7)
    assert "too small to tell closely" in caplog.text


def test_the_interval_covers_the_precision_of_correlated_tags():
    rng = np.random.default_rng(0)
    tag_counts = np.full(100, 4)
    intervals = [compute_precision_interval(rng.binomial(4, rng.beta(0.7, 0.3, 100)), tag_counts) for _ in range(500)]
    assert 0.92 < np.mean([lower < 0.7 < upper for lower, upper in intervals]) < 0.98
