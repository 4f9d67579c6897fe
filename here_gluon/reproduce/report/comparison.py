"""Compares variants. A paired bootstrap over the test questions supplies the covariance that the test needs."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from here_gluon.evaluation.rankings import Rankings
from here_gluon.metrics import TOP_K, compute_cup_f1, compute_hit_mask, compute_weighted_hits
from here_gluon.reproduce.design import NAME_ATTENTION_GAIN, THRESHOLD_F1, UNSEEN_RECALL, Metric
from here_gluon.reproduce.records import RunResult
from here_gluon.reproduce.report.results import StudyResults, VariantResults
from here_gluon.reproduce.significance import Difference, compute_t_test_p_value, estimate_difference

RESAMPLE_COUNT = 4000
MAX_GROUP_COUNT = 4000  # More questions are resampled in random groups, which bounds time and memory.
MIN_QUESTION_COUNT = 20  # With fewer, the variance can be zero by chance.


class Comparison(NamedTuple):
    """A difference, with the p-values of the two tests that each ignore one source of variance."""

    difference: Difference
    bootstrap_p_value: float | None = None
    t_test_p_value: float | None = None


class UntestableError(Exception):
    """The runs do not support a test. The message is the reason, as the report shows it."""

    def __init__(self, reason: str, comparison: Comparison | None = None) -> None:
        super().__init__(reason)
        self.comparison = comparison  # Over the questions only, where the trials are too few.


def compute_question_statistics(rankings: Rankings, metric: Metric) -> np.ndarray:
    """Return (questions, 4): precision's numerator and denominator, then recall's. Excluded questions have zeros."""
    statistics = np.zeros((len(rankings.gold), 4))
    if (selection := rankings.select_protocol(metric.protocol)) is None:
        return statistics
    rows, ranked, gold = selection
    ones = np.ones(len(rows))
    if metric == THRESHOLD_F1:
        assert rankings.set_sizes is not None
        hit_counts, predicted_counts = rankings.set_sizes[rows].T
        columns = [hit_counts / np.maximum(predicted_counts, 1), ones, hit_counts / gold.lengths, ones]
    else:
        hit_mask = compute_hit_mask(ranked[:, :TOP_K], gold)
        columns = [compute_weighted_hits(hit_mask), ones, hit_mask.sum(axis=1), gold.lengths]
    statistics[rows] = np.stack(columns, axis=1)
    return statistics


def compute_metric(sums: np.ndarray, metric: Metric) -> np.ndarray:
    """Return `metric` from sums of question statistics, (..., 4)."""
    precision, recall = np.moveaxis(sums[..., ::2] / np.maximum(sums[..., 1::2], 1), -1, 0)
    if metric in (UNSEEN_RECALL, NAME_ATTENTION_GAIN):
        return recall
    return compute_cup_f1(precision, recall) * (2 if metric == THRESHOLD_F1 else 1)


@lru_cache(maxsize=1)  # Every partial report of a study needs the same.
def _sample_resamples(question_count: int, group_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each question's group, and (RESAMPLE_COUNT, group_count) multiplicities."""
    rng = np.random.default_rng(0)
    group_indices = rng.permutation(question_count) % group_count
    weights = np.empty((RESAMPLE_COUNT, group_count), np.float32)
    for row in weights:
        row[:] = np.bincount(rng.integers(group_count, size=group_count), minlength=group_count)
    return group_indices, weights


class PairedBootstrap:
    """Every run gets the same resamples. Questions are matched by id, so this holds across resampled splits too."""

    def __init__(self, results: StudyResults) -> None:
        self.results = results
        keys = sorted({run.test_set_key for variant in results.variants.values() for run in variant.runs.values()})
        question_ids = {key: results.load_texts(key).question_ids for key in keys}
        indices = {id: index for index, id in enumerate(dict.fromkeys(chain.from_iterable(question_ids.values())))}
        self.group_count = min(len(indices), MAX_GROUP_COUNT)
        group_indices, self.weights = _sample_resamples(len(indices), self.group_count)
        self.group_indices = {key: group_indices[[indices[id] for id in ids]] for key, ids in question_ids.items()}
        self._get_statistics = cache(self._compute_statistics)
        self._get_replicates = cache(self._compute_replicates)

    def _compute_statistics(self, run_key: str, metric: Metric) -> np.ndarray:
        if metric != NAME_ATTENTION_GAIN:
            return compute_question_statistics(self.results.load_rankings(run_key), metric)
        gains = self.results.store.load_name_gains(run_key)
        return np.stack([np.nan_to_num(gains), ~np.isnan(gains)] * 2, axis=1)

    def _compute_replicates(self, run_key: str, test_set_key: str, metric: Metric) -> np.ndarray:
        columns = self._get_statistics(run_key, metric).T
        sums = np.stack([np.bincount(self.group_indices[test_set_key], x, self.group_count) for x in columns], axis=1)
        return compute_metric((self.weights @ sums.astype(np.float32)).astype(float), metric)

    def _identify_tasks(self, runs: Sequence[RunResult]) -> set[tuple[str, bytes]]:
        return {(run.test_set_key, self.results.load_rankings(run.key).unseen_topics.tobytes()) for run in runs}

    def _select_runs(self, variants: Sequence[VariantResults], metric: Metric) -> list[list[RunResult]]:
        """Return each variant's comparable runs."""
        trials = [list(variant.get_values(metric.group, metric.name)) for variant in variants]
        if not trials[0]:
            raise UntestableError(
                "not measured" if metric == NAME_ATTENTION_GAIN else "no test question has an unseen topic"
            )
        if (
            np.count_nonzero(self._get_statistics(variants[0].runs[trials[0][0]].key, metric)[:, 1])
            < MIN_QUESTION_COUNT
        ):
            raise UntestableError(f"under {MIN_QUESTION_COUNT} test questions")
        if self.results.plan.has_paired_trials:
            trials = [[index for index in trials[0] if index in trials[-1]]] * len(variants)
        runs = [[variant.runs[index] for index in indices] for variant, indices in zip(variants, trials, strict=True)]
        if not all(runs) or self._identify_tasks(runs[0]) != self._identify_tasks(runs[-1]):
            raise UntestableError("the rows share no test set")
        return runs

    def compare_variants(self, first: VariantResults, second: VariantResults | None, metric: Metric) -> Comparison:
        """Return `first` minus `second`, or minus zero if that is None. Raise UntestableError if there is no test."""
        groups = self._select_runs([first, second] if second else [first], metric)
        values = [[(run.metrics[metric.group] or {})[metric.name] for run in runs] for runs in groups]
        replicates = [np.stack([self._get_replicates(r.key, r.test_set_key, metric) for r in runs]) for runs in groups]
        if second is None:
            values.append([0.0])
            replicates.append(np.zeros((1, RESAMPLE_COUNT)))
        paired = self.results.plan.has_paired_trials and second is not None
        difference = estimate_difference(
            np.array(values[0]), np.array(values[1]), np.cov(np.vstack(replicates)), paired
        )
        # Rounded, so that a tie is 0 for any number of runs in a mean.
        differences = np.round(replicates[0].mean(axis=0) - replicates[1].mean(axis=0), 12)
        tail_count = min((differences <= 0).sum(), (differences >= 0).sum())
        comparison = Comparison(difference, min(1.0, 2 * float(tail_count + 1) / (RESAMPLE_COUNT + 1)))
        if any(len(runs) < 2 and runs[0].is_stochastic for runs in groups):
            raise UntestableError(f"one {self.results.design.trial_unit}", comparison)
        t_test_p_value = compute_t_test_p_value(values[0], values[1], self.results.design.uses_folds)
        return comparison._replace(t_test_p_value=t_test_p_value)
