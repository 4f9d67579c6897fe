"""Whether the most attended words are those that determine the gold topic's score."""

from itertools import batched
from typing import NamedTuple

import numpy as np
import pandas as pd

from here_gluon.explain.analysis.probes import AttentionProbe, build_token_mask
from here_gluon.explain.analysis.sampling import PairSample
from here_gluon.explain.methods.leave_one_out import compute_score_drops
from here_gluon.explain.statistics import compute_rank_correlations, estimate_mean
from here_gluon.system.progress import track_progress

DELETION_FRACTIONS = (0.1, 0.2, 0.3, 0.5)
DELETION_ORDERS = ("attention", "random", "leave_one_out")
QUESTION_BATCH_SIZE = 128


class Faithfulness(NamedTuple):
    correlations: np.ndarray  # (questions,) Spearman's, of the weights with the leave-one-out score drops.
    magnitude_correlations: np.ndarray  # (questions,) The same, with the drops' absolute values.
    deletion_drops: np.ndarray  # (questions, DELETION_ORDERS, DELETION_FRACTIONS) drops of the raw score.

    def get_measures(self) -> dict[str, np.ndarray]:
        """Return the per-question values by JSON key. A deletion drop is the mean over DELETION_FRACTIONS."""
        drops = dict(zip(DELETION_ORDERS, self.deletion_drops.mean(axis=2).T, strict=True))
        return {
            "leave_one_out_correlation": self.correlations,
            "leave_one_out_magnitude_correlation": self.magnitude_correlations,
            **{f"deletion_drop_{order}": values for order, values in drops.items()},
            "deletion_gain": drops["attention"] - drops["random"],
        }

    def build_deletion_table(self) -> pd.DataFrame:
        """Return the mean score drop and its 95% interval for each order and fraction."""
        return pd.DataFrame(
            [
                (order, fraction, *estimate_mean(self.deletion_drops[:, i, j])[:3])
                for i, order in enumerate(DELETION_ORDERS)
                for j, fraction in enumerate(DELETION_FRACTIONS)
            ],
            columns=["order", "fraction", "score_drop", "low", "high"],
        )


def count_scored_tokens(word_counts: np.ndarray) -> np.ndarray:
    """Return an upper bound on the tokens that `compute_faithfulness` encodes for questions of these lengths."""
    return word_counts * (word_counts + len(DELETION_ORDERS) * len(DELETION_FRACTIONS))


def _rank_descending(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each value's 0-based rank in its row. Ties are broken at random, and NaN ranks last."""
    return np.lexsort((rng.random(values.shape), -values)).argsort(axis=1)


def _compute_batch(
    probe: AttentionProbe, questions: np.ndarray, topics: np.ndarray, rng: np.random.Generator
) -> Faithfulness:
    token_mask = build_token_mask(probe.tokens, questions)
    full_scores = probe.score_subsets(questions, topics, token_mask)

    def compute_drops(rows: np.ndarray, is_deleted: np.ndarray) -> np.ndarray:
        scores = probe.score_subsets(questions[rows], topics[rows], token_mask[rows] & ~is_deleted)
        return compute_score_drops(full_scores[rows], scores)

    rows, positions = np.nonzero(token_mask)
    single_drops = np.full(token_mask.shape, np.nan)
    single_drops[token_mask] = compute_drops(rows, positions[:, None] == np.arange(token_mask.shape[1]))
    weights = probe.compute_weights(questions, topics)

    importances = (weights, np.where(token_mask, 0, np.nan), single_drops)  # As in DELETION_ORDERS.
    ranks = np.stack([_rank_descending(values, rng) for values in importances], axis=1)
    deleted_counts = np.maximum(np.rint(np.outer(token_mask.sum(axis=1), DELETION_FRACTIONS)), 1)
    is_deleted = ranks[:, :, None, :] < deleted_counts[:, None, :, None]  # (questions, orders, fractions, width)
    rows = np.indices(is_deleted.shape[:3])[0]
    drops = compute_drops(rows.ravel(), is_deleted.reshape(rows.size, -1))
    return Faithfulness(
        compute_rank_correlations(weights, single_drops),
        compute_rank_correlations(weights, np.abs(single_drops)),
        drops.reshape(rows.shape),
    )


def compute_faithfulness(probe: AttentionProbe, sample: PairSample, rng: np.random.Generator) -> Faithfulness:
    """Delete words from each question of `sample`, singly and in groups, and score its gold topic again."""
    correlations = np.empty(len(sample.question_indices))
    magnitude_correlations = np.empty_like(correlations)
    drops = np.empty((len(correlations), len(DELETION_ORDERS), len(DELETION_FRACTIONS)))
    by_length = np.argsort(probe.tokens.lengths[sample.question_indices], kind="stable")  # Minimizes padding.
    with track_progress(None, "deleting words", "questions", total=len(by_length)) as progress:
        for rows in map(np.array, batched(by_length, QUESTION_BATCH_SIZE)):
            batch = _compute_batch(probe, sample.question_indices[rows], sample.gold_topics[rows], rng)
            correlations[rows], magnitude_correlations[rows], drops[rows] = batch
            progress.update(len(rows))
    return Faithfulness(correlations, magnitude_correlations, drops)
