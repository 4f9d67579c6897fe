"""The reranker's training data: out-of-fold features of retrieved, gold and random topics."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.models.plus.features.extractor import FeatureExtractor
from here_gluon.models.plus.first_stage import unite_candidates
from here_gluon.models.plus.matrices import SparseMatrix
from here_gluon.models.plus.supervised import LabelledQuestions, fit_scorers
from here_gluon.models.plus.topic_index import TopicIndex
from here_gluon.models.plus.vectorizer import TextVectorizer, split_rows
from here_gluon.ragged import Ragged
from here_gluon.system.progress import track_progress
from here_gluon.text.segment import Segmenter

FOLD_COUNT = 8  # A fold holds out at most this fraction of the questions, and a large corpus needs only some folds.
BODY_DROPOUT_RATE = 0.1  # Users often send a title alone.
MAX_SAMPLE_WEIGHT = 50.0
VECTORIZING_CHUNK_SIZE = 2048


class TrainingPairs(NamedTuple):
    question_rows: np.ndarray  # Of the questions that were passed in.
    topics: Ragged  # Each question's topics. The arrays below follow its values.
    labels: np.ndarray
    seen_weights: np.ndarray  # The loss weights of the head for seen topics.
    unseen_weights: np.ndarray  # Zero for pairs that only a topic's own labels would retrieve.
    feature_names: list[str]
    features: np.ndarray  # (pairs, features)


def vectorize_corpus(
    vectorizer: TextVectorizer, questions: Questions, labels: Ragged, segmenter: Segmenter
) -> LabelledQuestions:
    """Vectorize the training questions in chunks."""
    documents = []
    embeddings = np.empty((0, 0), np.float32)
    for rows in track_progress(split_rows(np.arange(len(questions)), VECTORIZING_CHUNK_SIZE), "vectorizing", "chunks"):
        vectors = vectorizer.vectorize_questions(questions.take(rows), segmenter)
        documents.append(vectors.document)
        chunk = np.hstack(list(vectors.embeddings.values()))
        if not embeddings.size:
            embeddings = np.empty((len(questions), chunk.shape[1]), np.float32)
        embeddings[rows] = chunk
    return LabelledQuestions(SparseMatrix.stack_rows(documents), embeddings, labels)


def _drop_bodies(questions: Questions, mask: np.ndarray) -> Questions:
    bodies, body_text = (field.filter_values(~mask[field.row_ids]) for field in (questions.bodies, questions.body_text))
    return replace(questions, bodies=bodies, body_text=body_text)


def _contains_pairs(candidates: Ragged, pairs: Ragged) -> np.ndarray:
    return SparseMatrix.from_ragged(candidates).get_entries(pairs) > 0


def _sample_batch(
    extractor: FeatureExtractor, questions: Questions, gold: Ragged, is_trained: np.ndarray, rng: np.random.Generator
) -> TrainingPairs:
    """Weights keep the odds unbiased outside the candidates, so that any pair can be scored on the same scale."""
    settings = extractor.vectorizer.settings
    batch = extractor.score_questions(_drop_bodies(questions, rng.random(len(questions)) < BODY_DROPOUT_RATE))
    by_text = batch.retrieve_by_text(is_trained, settings.hard_negatives)
    retrieved = unite_candidates([by_text, batch.retrieve_by_labels(is_trained, settings.hard_negatives)])
    population = np.flatnonzero(is_trained)
    sample_size = settings.random_negatives
    sampled = Ragged(rng.choice(population, len(gold) * sample_size), np.arange(len(gold) + 1) * sample_size)
    pairs = unite_candidates([retrieved, gold, sampled])
    labels = _contains_pairs(gold, pairs)
    inverse_probability = 1 / (1 - (1 - 1 / len(population)) ** sample_size)
    # The cap bounds the gradients' variance, so the gold topics outside the candidates are scaled down to match.
    negative_weight = min(inverse_probability, MAX_SAMPLE_WEIGHT)
    tail_weights = np.where(labels, 1 / inverse_probability, _contains_pairs(sampled, pairs)) * negative_weight
    seen_weights, unseen_weights = (
        np.where(_contains_pairs(candidates, pairs), 1, tail_weights).astype(np.float32)
        for candidates in (retrieved, by_text)
    )
    features = batch.compute_features(pairs).features
    matrix = np.stack(list(features.values()), dtype=np.float32, casting="unsafe").T.astype(np.float16, order="C")
    return TrainingPairs(np.zeros(0), pairs, labels, seen_weights, unseen_weights, list(features), matrix)


def sample_training_pairs(
    vectorizer: TextVectorizer,
    questions: Questions,
    corpus: LabelledQuestions,
    topics: Topics,
    index: TopicIndex,
    is_trained: np.ndarray,
    rng: np.random.Generator,
) -> TrainingPairs:
    """Compute each pooled question's features with scorers that were fitted without its fold.

    `is_trained` masks the topics that the training questions could have had.
    """
    settings = vectorizer.settings
    names = index.get_preferred_names()
    pool = rng.permutation(len(questions))[: settings.pool]
    fold_count = min(max(round(FOLD_COUNT * len(pool) / len(questions)), 1), len(pool))
    parts = []
    for fold in track_progress(np.array_split(pool, fold_count), "out-of-fold features", "folds"):
        scorers = fit_scorers(corpus, np.setdiff1d(np.arange(len(questions)), fold), names, settings, rng)
        extractor = FeatureExtractor(vectorizer, scorers, topics, index)
        parts += [
            _sample_batch(extractor, questions.take(rows), corpus.labels.take(rows), is_trained, rng)
            for rows in split_rows(fold, extractor.batch_size)
        ]
    return TrainingPairs(
        question_rows=pool,
        topics=Ragged.concatenate([part.topics for part in parts]),
        labels=np.concatenate([part.labels for part in parts]).astype(np.float32),
        seen_weights=np.concatenate([part.seen_weights for part in parts]),
        unseen_weights=np.concatenate([part.unseen_weights for part in parts]),
        feature_names=parts[0].feature_names,
        features=np.concatenate([part.features for part in parts]),
    )
