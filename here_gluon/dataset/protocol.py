"""The assignment of questions to train, valid and test, and of topics to seen and unseen (section 4.1)."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from here_gluon.corpus.corpus import SPLIT_NAMES, TEST, TRAIN, VALID, Corpus
from here_gluon.corpus.graph import TopicGraph
from here_gluon.corpus.read import read_corpus
from here_gluon.corpus.splits import (
    count_leaked_titles,
    filter_by_roots,
    hash_titles,
    sample_split,
    sample_unseen_topics,
    split_validation_set,
)
from here_gluon.errors import UserError
from here_gluon.ragged import Ragged
from here_gluon.settings import DataSettings

log = logging.getLogger(__name__)

DISJOINT_MIN_QUESTION_COUNT = 100_000  # From this size, a sampled split gives the protocols disjoint question sets.
ZERO_SHOT_FRACTION = 0.05  # Of a split's questions, if the sets are disjoint.


@dataclass(frozen=True, eq=False)
class SplitCorpus:
    """A corpus with a split for every question and an `unseen` flag for every topic."""

    corpus: Corpus
    keys: np.ndarray  # A hash of each title.
    split: np.ndarray  # TRAIN, VALID or TEST for each question.
    hidden: bool  # Whether topics were made unseen on purpose, by the `unseen` column or by `hide_leaves`.
    has_disjoint_test_sets: bool  # Whether the zero-shot and generalized protocols score different questions.

    def compute_statistics(self) -> dict[str, Any]:
        """Return the counts that `here-gluon inspect` prints."""
        corpus = self.corpus
        graph = corpus.graph
        unseen_mask = np.array([topic.unseen for topic in graph.topics], bool)
        untrained_mask = _compute_untrained_mask(corpus, self.split)
        return {
            "questions": len(corpus),
            "topics": len(graph),
            "seen": int((~unseen_mask).sum()),
            "unseen": int(unseen_mask.sum()),
            "edges": graph.edge_count,
            "described": sum(bool(topic.description) for topic in graph.topics),
            "labels": len(corpus.labels.values),
            "unknown_tags": corpus.unknown_tags,
            "leaves": int(graph.leaves.sum()),
            "seen_without_training_question": int((untrained_mask & ~unseen_mask).sum()),
            "questions_without_topics": int((corpus.labels.lengths == 0).sum()),
            "titles_in_train_and_test": count_leaked_titles(self.split, self.keys),
            **{name: int((self.split == split_id).sum()) for split_id, name in enumerate(SPLIT_NAMES)},
        }


def _compute_untrained_mask(corpus: Corpus, split: np.ndarray) -> np.ndarray:
    """Return the mask of the topics that no training question has."""
    training_labels = corpus.labels.take(np.flatnonzero(split == TRAIN)).values
    return np.bincount(training_labels, minlength=len(corpus.graph)) == 0


def _assign_splits(corpus: Corpus, keys: np.ndarray, settings: DataSettings) -> np.ndarray:
    if settings.refit:
        return np.full(len(corpus), TRAIN, np.int8)
    split = sample_split(keys, settings.split_seed) if corpus.split is None else corpus.split.copy()
    if not settings.folds:
        return split_validation_set(split, keys, settings.split_seed)
    if settings.folds < 2 or settings.fold >= settings.folds:
        raise UserError(
            f"There is no fold {settings.fold} of {settings.folds}: `folds` must be 2 or more, and `fold` below it."
        )
    # Ranking by hash shuffles the titles, and puts equal titles in the same fold.
    distinct_keys, ranks = np.unique(keys[split != TEST], return_inverse=True)
    folds = ranks * settings.folds // max(len(distinct_keys), 1)
    split[split != TEST] = np.where(folds == settings.fold, VALID, TRAIN)
    return split


def _select_unseen_topics(corpus: Corpus, split: np.ndarray, settings: DataSettings) -> tuple[np.ndarray, bool]:
    """Return the mask of unseen topics, and whether the `unseen` column or `hide_leaves` determined it."""
    untrained_mask = _compute_untrained_mask(corpus, split)
    if not len(corpus):  # Without questions, every topic is unseen.
        return untrained_mask, False
    unseen_column = [topic.unseen for topic in corpus.graph.topics]
    if any(flag is not None for flag in unseen_column):
        return np.array(unseen_column, bool) & (untrained_mask | (not settings.refit)), True
    if settings.hide_leaves and not settings.refit:
        return sample_unseen_topics(corpus.graph, settings.split_seed), True
    return untrained_mask, False


def compute_protocol_masks(
    gold: Ragged, unseen_mask: np.ndarray, split_mask: np.ndarray, keys: np.ndarray, disjoint: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks of the questions in `split_mask` that the zero-shot and the generalized protocol score."""
    generalized = split_mask & (gold.lengths > 0)
    zero_shot = split_mask & (gold.filter_values(unseen_mask[gold.values]).lengths > 0)
    if not disjoint:
        return zero_shot, generalized
    eligible_rows = np.flatnonzero(zero_shot)
    shuffled_rows = eligible_rows[np.argsort(keys[eligible_rows], kind="stable")]
    zero_shot[shuffled_rows[round(ZERO_SHOT_FRACTION * split_mask.sum()) :]] = False
    return zero_shot, generalized & ~zero_shot


def split_corpus(corpus: Corpus, settings: DataSettings) -> SplitCorpus:
    """Filter `corpus` by `roots` and `min_questions`, then assign its splits and unseen topics."""
    if settings.roots or settings.min_questions:
        corpus = filter_by_roots(corpus, settings.roots, settings.min_questions)
    keys = hash_titles(corpus.titles)
    split = _assign_splits(corpus, keys, settings)
    unseen_mask, is_deliberate = _select_unseen_topics(corpus, split, settings)
    flags = unseen_mask.tolist()
    topics = [replace(topic, unseen=flag) for topic, flag in zip(corpus.graph.topics, flags, strict=True)]
    hidden = is_deliberate and any(flags)
    has_disjoint_test_sets = hidden and corpus.split is None and len(corpus) >= DISJOINT_MIN_QUESTION_COUNT
    return SplitCorpus(replace(corpus, graph=TopicGraph(topics)), keys, split, hidden, has_disjoint_test_sets)


def read_split_corpus(data: str | Path, settings: DataSettings) -> SplitCorpus:
    """Read the corpus `data` and split it. Warn if a title is in both train and test."""
    hierarchy = Path(settings.hierarchy) if settings.hierarchy else None
    corpus = read_corpus(data, settings.encoding, settings.bodies, hierarchy, settings.language, settings.tag_separator)
    result = split_corpus(corpus, settings)
    if leaked_count := count_leaked_titles(result.split, result.keys):
        log.warning("%s titles are in both train and test, which inflates the test metrics.", f"{leaked_count:,}")
    return result
