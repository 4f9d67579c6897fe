import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from napkinxc import metrics as napkinxc_metrics

from here_gluon.metrics import (
    compute_calibration_error,
    compute_cup_metrics,
    compute_inverse_propensities,
    compute_ndcg,
    compute_set_metrics,
    compute_standard_metrics,
    select_top_k,
)
from here_gluon.ragged import Ragged

RANKED = np.array([[1, 2, 3, 4, 5], [6, 7, 8, 9, 10]])
GOLD = Ragged.from_rows([[1, 3], [7, 11]])


def test_the_cups_metric_on_a_worked_example():
    assert compute_cup_metrics(RANKED, GOLD) == pytest.approx({"P@5": 1.537141, "R@5": 0.75, "F1": 0.504060}, abs=1e-6)


def test_recall_is_pooled_and_padding_never_hits():
    ranked = np.array([[0, -1, -1, -1, -1], [-1] * 5])
    gold = Ragged.from_rows([[0, 1, 2], [2]])
    assert compute_cup_metrics(ranked, gold)["R@5"] == 0.25
    assert compute_cup_metrics(ranked[[1, 1]], gold) == {"P@5": 0, "R@5": 0, "F1": 0}


def test_ndcg():
    second = 1 / np.log2(3)
    assert compute_ndcg(RANKED, GOLD) == pytest.approx((1 + 0.5 + second) / (1 + second) / 2)
    assert compute_ndcg(RANKED[:, :1], GOLD) == 0.5


def test_set_metrics_and_calibration():
    actual = compute_set_metrics(both=np.array([1, 0]), predicted=np.array([2, 0]), gold=np.array([4, 1]))
    assert actual == pytest.approx({"accuracy": 0.1, "precision": 0.25, "recall": 0.125, "F1": 1 / 6, "hamming": 1})
    assert compute_calibration_error(np.array([0.25, 0.25, 1.0, 0.9]), np.array([1, 0, 1, 0])) == pytest.approx(1.4 / 4)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([-np.inf, -1.0, 0.0, 0.5, 3e38]), min_size=1, max_size=9), st.integers(1, 10))
def test_top_k_is_a_stable_sort(row, k):
    rows = [row, row[::-1]]
    for scores, actual in zip(rows, select_top_k(np.array(rows, np.float32), k).tolist(), strict=True):
        best = [i for _, i in sorted((-s, i) for i, s in enumerate(scores) if s > -np.inf)]
        assert actual == [*best, *[-1] * k][:k]


@pytest.mark.parametrize("seed", range(3))
def test_standard_metrics_equal_napkinxc(seed):
    rng = np.random.default_rng(seed)
    popularity = rng.dirichlet(np.full(20, 0.7))

    def sample_rows(count, min_length, max_length):
        lengths = rng.integers(min_length, max_length + 1, count)
        return [rng.choice(20, length, replace=False, p=popularity).tolist() for length in lengths]

    train = [*sample_rows(200, 1, 4), [19]]
    gold = sample_rows(80, 1, 7)
    ranked = sample_rows(80, 0, 5)
    weights = napkinxc_metrics.Jain_et_al_inverse_propensity(train)
    columns = {
        "P": napkinxc_metrics.precision_at_k(gold, ranked, k=5),
        "R": napkinxc_metrics.recall_at_k(gold, ranked, k=5),
        "nDCG": napkinxc_metrics.ndcg_at_k(gold, ranked, k=5),
        "PSP": napkinxc_metrics.psprecision_at_k(gold, ranked, weights, k=5),
    }
    actual = compute_standard_metrics(
        Ragged.from_rows(ranked).to_padded_array(5, fill=-1),
        Ragged.from_rows(gold),
        compute_inverse_propensities(np.bincount(np.concatenate(train)), len(train)),
    )
    assert actual == pytest.approx({f"{name}@{k}": x[k - 1] for name, x in columns.items() for k in (1, 3, 5)})
