"""Out-of-fold predictions: each question is scored by a model that was not trained on its labels."""

import logging
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from here_gluon.corpus.corpus import TEST, TRAIN, VALID
from here_gluon.corpus.graph import TopicGraph
from here_gluon.corpus.splits import split_validation_set
from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.inputs import Questions
from here_gluon.errors import UserError
from here_gluon.evaluation.rankings import rank_in_batches, score_candidates
from here_gluon.metrics import NO_TOPIC
from here_gluon.models.base import Model, Ranker
from here_gluon.ragged import Ragged
from here_gluon.runtime.devices import parse_contexts
from here_gluon.settings import ModelSettings
from here_gluon.training.loop import fit_model

log = logging.getLogger(__name__)

LABEL_BATCH_SIZE = 32  # Questions. Each is scored against all the batch's labels.


class OutOfFoldPredictions(NamedTuple):
    top_indices: np.ndarray  # (questions, k), best first, padded with NO_TOPIC.
    top_probabilities: np.ndarray  # (questions, k)
    label_probabilities: np.ndarray  # One per value of `Dataset.labels`. NaN if the question cannot be scored.


def assign_folds(title_keys: np.ndarray, fold_count: int, seed: int) -> np.ndarray:
    """Return each question's fold. Equal titles share a fold, so that neither reveals the other's labels."""
    distinct_keys, key_indices = np.unique(title_keys, return_inverse=True)
    if not 2 <= fold_count <= len(distinct_keys):
        raise UserError(f"`folds` must be 2 to {len(distinct_keys):,} (the distinct titles), not {fold_count}.")
    return np.random.default_rng(seed).permutation(len(distinct_keys))[key_indices] % fold_count


def _create_fold_dataset(data: Dataset, split: np.ndarray) -> Dataset:
    """Return `data` with another split. A topic without a training question is unseen, as in plain training."""
    label_counts = np.bincount(data.labels.take(np.flatnonzero(split == TRAIN)).values, minlength=len(data.topics))
    topics = [
        replace(topic, unseen=not count) for topic, count in zip(data.topics.graph.topics, label_counts, strict=True)
    ]
    fold = Dataset(data.directory)
    fold.topics = replace(data.topics, graph=TopicGraph(topics))
    fold.seen = np.flatnonzero(label_counts)
    fold.split = split
    fold.hidden = False
    fold.generalized = (split == VALID) & (data.labels.lengths > 0)
    return fold


def _score_labels(model: Model, ranker: Ranker, questions: Questions, labels: Ragged) -> np.ndarray:
    """Return the probability of each value of `labels`, or NaN where the model gives no score."""
    scores = []
    for start in range(0, len(questions), LABEL_BATCH_SIZE):
        rows = np.arange(start, min(start + LABEL_BATCH_SIZE, len(questions)))
        batch_labels = labels.take(rows)
        candidates, columns = np.unique(batch_labels.values, return_inverse=True)
        scores.append(score_candidates(model, ranker, questions.take(rows), candidates)[batch_labels.row_ids, columns])
    label_scores = np.concatenate(scores)
    return np.where(np.isfinite(label_scores), model.postprocess_scores(label_scores), np.nan)


def predict_out_of_fold(
    data: Dataset, model_class: type[Model], settings: ModelSettings, fold_count: int, seed: int, k: int
) -> OutOfFoldPredictions:
    """Train one model per fold on the other folds, and score that fold. `data` was prepared with `refit`."""
    folds = assign_folds(data.keys, fold_count, seed)
    predictions = OutOfFoldPredictions(
        np.full((len(folds), k), NO_TOPIC, np.int32), np.zeros((len(folds), k)), np.zeros(len(data.labels.values))
    )
    for fold_index in range(fold_count):
        log.info("Fold %d of %d", fold_index + 1, fold_count)
        fold_mask = folds == fold_index
        split = np.where(fold_mask, TEST, TRAIN).astype(np.int8)
        if model_class.requires_epoch_selection(settings):
            split = split_validation_set(split, data.keys, seed)
        fold = _create_fold_dataset(data, split)
        model = model_class(settings, fold.vectors, len(fold.topics))
        model.initialize_parameters(seed, parse_contexts("cpu"))
        with TemporaryDirectory() as directory:
            fit_model(model, fold, seed, Path(directory) / "checkpoint.npz")

        ranker = model.ranker(fold.topics)
        rows = np.flatnonzero(fold_mask)
        questions = data.questions.take(rows)
        top = rank_in_batches(model, ranker, questions, np.ones(len(fold.topics), bool), k)
        predictions.top_indices[rows] = top.indices
        predictions.top_probabilities[rows] = model.postprocess_scores(top.scores)
        label_probabilities = _score_labels(model, ranker, questions, data.labels.take(rows))
        predictions.label_probabilities[fold_mask[data.labels.row_ids]] = label_probabilities
    return predictions
