"""Eqs. 15 and 16, the standard multi-label ranking metrics, and the metrics of predicted sets.

`ranked` is always (questions, k) topic indices, best first, padded with NO_TOPIC.
"""

import numpy as np

from here_gluon.ragged import Ragged

TOP_K = 5
NO_TOPIC = -1  # Pads a ranking that has fewer than k topics.
STANDARD_CUTOFFS = (1, 3, 5)
PROPENSITY_A = 0.55  # The defaults of Jain, Prabhu and Varma (KDD 2016).
PROPENSITY_B = 1.5


def select_top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """Return each row's best k columns, best first. Ties go to the lower column, and -inf is never ranked."""
    if not scores.size:
        return np.full((len(scores), k), NO_TOPIC, np.int32)
    pivot = max(scores.shape[1] - k, 0)
    min_scores = np.maximum(np.partition(scores, pivot, axis=1)[:, pivot, None], np.finfo(scores.dtype).min)
    rows, columns = np.nonzero(scores >= min_scores)
    order = np.lexsort((-scores[rows, columns], rows))
    sorted_columns = Ragged.from_lengths(columns[order], np.bincount(rows, minlength=len(scores)))
    return sorted_columns.to_padded_array(k, fill=NO_TOPIC)


def compute_hit_mask(ranked: np.ndarray, gold: Ragged) -> np.ndarray:
    """Return a (questions, k) mask of the ranked topics that are gold."""
    stride = int(max(ranked.max(initial=0), gold.values.max(initial=0))) + 1
    pair_ids = np.arange(len(ranked))[:, None] * stride + ranked
    return np.isin(pair_ids, gold.row_ids * stride + gold.values) & (ranked != NO_TOPIC)


def compute_weighted_hits(hit_mask: np.ndarray) -> np.ndarray:
    """Eq. 15 for each question: Σ_pos hit(pos) / ln(pos + 1). P@5 is the mean."""
    return hit_mask @ (1 / np.log(np.arange(1, hit_mask.shape[1] + 1) + 1))


def compute_cup_f1(precision: np.ndarray | float, recall: np.ndarray | float) -> np.ndarray:
    """Eq. 16, which has no factor 2."""
    return precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)


def compute_cup_metrics(ranked: np.ndarray, gold: Ragged) -> dict[str, float]:
    """Return the Zhihu Cup's P@5, its micro-averaged R@5, and F1."""
    hit_mask = compute_hit_mask(ranked[:, :TOP_K], gold)
    precision = float(compute_weighted_hits(hit_mask).mean())
    recall = float(hit_mask.sum() / max(len(gold.values), 1))
    return {"P@5": precision, "R@5": recall, "F1": float(compute_cup_f1(precision, recall))}


def compute_ndcg(ranked: np.ndarray, gold: Ragged) -> float:
    """Return the mean nDCG with binary gains, at k = the width of `ranked`."""
    discounts = 1 / np.log2(np.arange(ranked.shape[1]) + 2)
    ideal_dcg = np.cumsum(discounts)[np.clip(gold.lengths, 1, len(discounts)) - 1]
    return float((compute_hit_mask(ranked, gold) @ discounts / ideal_dcg).mean())


def compute_inverse_propensities(label_counts: np.ndarray, question_count: int) -> np.ndarray:
    """Return 1 / p_l = 1 + C (N_l + B)^-A, with C = (ln N - 1)(B + 1)^A, from the training split's N_l and N."""
    C = (np.log(max(question_count, np.e)) - 1) * (PROPENSITY_B + 1) ** PROPENSITY_A  # N < e would give p_l > 1.
    return 1 + C * (label_counts + PROPENSITY_B) ** -PROPENSITY_A


def compute_psp(ranked: np.ndarray, gold: Ragged, inverse_propensities: np.ndarray) -> float:
    """Return propensity-scored precision at k = the width of `ranked`, divided by the best attainable value."""
    gold_weights = inverse_propensities[gold.values]
    descending = gold_weights[np.lexsort((-gold_weights, gold.row_ids))]
    max_gain = descending[gold.positions < ranked.shape[1]].sum()
    return float(inverse_propensities[ranked[compute_hit_mask(ranked, gold)]].sum() / max_gain)


def compute_standard_metrics(
    ranked: np.ndarray, gold: Ragged, inverse_propensities: np.ndarray | None
) -> dict[str, float | None]:
    """Return P@k, R@k, nDCG@k and PSP@k as the extreme multi-label literature defines them.

    Every question must have a gold topic. PSP@k is None without `inverse_propensities`.
    """
    hit_counts = compute_hit_mask(ranked, gold).cumsum(axis=1)
    metrics = {
        "P": lambda k: float(hit_counts[:, k - 1].mean() / k),
        "R": lambda k: float((hit_counts[:, k - 1] / gold.lengths).mean()),
        "nDCG": lambda k: compute_ndcg(ranked[:, :k], gold),
        "PSP": lambda k: (
            None if inverse_propensities is None else compute_psp(ranked[:, :k], gold, inverse_propensities)
        ),
    }
    return {f"{name}@{k}": metric(k) for name, metric in metrics.items() for k in STANDARD_CUTOFFS}


def compute_set_metrics(both: np.ndarray, predicted: np.ndarray, gold: np.ndarray) -> dict[str, float]:
    """Return example-based metrics, as JMAN's code computes them, from each question's |P ∩ G|, |P| and |G|."""
    precision = float((both / np.maximum(predicted, 1)).mean())
    recall = float((both / np.maximum(gold, 1)).mean())
    return {
        "accuracy": float((both / np.maximum(predicted + gold - both, 1)).mean()),
        "precision": precision,
        "recall": recall,
        "F1": 2 * float(compute_cup_f1(precision, recall)),
        "hamming": float((predicted + gold - 2 * both).mean() / gold.mean()),
    }


def compute_calibration_error(probabilities: np.ndarray, correct: np.ndarray, bin_count: int = 10) -> float:
    """Return the expected calibration error over bins of equal width."""
    bin_indices = np.minimum((probabilities * bin_count).astype(int), bin_count - 1)
    return float(np.abs(np.bincount(bin_indices, probabilities - correct)).sum() / max(len(correct), 1))
