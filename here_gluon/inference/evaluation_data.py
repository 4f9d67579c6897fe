"""A corpus's split, encoded for a loaded model and labelled with that model's topic indices."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from here_gluon.corpus.corpus import SPLIT_NAMES, TRAIN, Corpus
from here_gluon.corpus.graph import Topic, TopicGraph
from here_gluon.corpus.read import read_corpus
from here_gluon.dataset.dataset import EvaluationSet
from here_gluon.dataset.protocol import compute_protocol_masks, split_corpus
from here_gluon.errors import UserError
from here_gluon.evaluation.rankings import Rankings, rank_questions
from here_gluon.inference.predictor import Predictor
from here_gluon.ragged import Ragged
from here_gluon.settings import DataSettings

log = logging.getLogger(__name__)


class EvaluationData(NamedTuple):
    predictor: Predictor  # With the corpus's other topics added as unseen.
    evaluation_set: EvaluationSet
    train_label_counts: (
        np.ndarray
    )  # (topic_count,) labels in the corpus's train split, those of unseen topics included.
    train_question_count: int
    trained_question_count: int  # Questions of `evaluation_set` whose title the model was trained on.

    def compute_rankings(self, k: int) -> Rankings:
        """Rank the best `k` topics of every question."""
        predictor = self.predictor
        with predictor.lock:
            return rank_questions(predictor.model, predictor.ranker, predictor.topics, self.evaluation_set, k)


def _find_model_index(topic: Topic, model_graph: TopicGraph) -> int | None:
    """A corpus without ids refers to a topic by its name."""
    return model_graph.names.get_index(topic.id) if topic.id == topic.name else model_graph.index.get(topic.id)


def _copy_model_edges(corpus: Corpus, model_graph: TopicGraph) -> Corpus:
    """Use the model's edges instead of its `hierarchy` file, so that `roots` filters the corpus as in training."""
    topics = []
    for topic in corpus.graph.topics:
        if (index := model_graph.index.get(topic.id)) is not None:
            topic = replace(
                topic, parents=tuple(p for p in model_graph.topics[index].parents if p in corpus.graph.index)
            )
        topics.append(topic)
    return replace(corpus, graph=TopicGraph(topics))


def _remap_labels(corpus: Corpus, model_graph: TopicGraph) -> Ragged:
    model_indices = np.array([_find_model_index(topic, model_graph) for topic in corpus.graph.topics], np.int32)
    gold = Ragged(model_indices[corpus.labels.values], corpus.labels.offsets)
    # A row may give one topic twice, by id and by name.
    first_occurrences = np.unique(gold.row_ids * len(model_graph) + gold.values, return_index=True)[1]
    return gold.filter_values(np.bincount(first_occurrences, minlength=len(gold.values)) > 0)


def _add_missing_topics(predictor: Predictor, graph: TopicGraph) -> Predictor:
    """Add the topics of `graph` that the model lacks as unseen, including any that were removed from the model."""
    missing = [replace(t, unseen=True) for t in graph.topics if _find_model_index(t, predictor.graph) is None]
    if not missing:
        return predictor
    if len(missing) == len(graph) and not predictor.model.ranks_unseen:
        raise UserError("The corpus has none of the model's topics.")
    log.warning("%d of the corpus's topics are not the model's. They are scored as unseen.", len(missing))
    return predictor.with_graph(TopicGraph([*predictor.graph.topics, *missing]))


def load_evaluation_data(
    predictor: Predictor,
    data: str | Path,
    split: str = "test",
    encoding: str | None = None,
    language: str | None = None,
    tag_separator: str | None = None,
) -> EvaluationData:
    """Read `split` (test, valid, or all for a wholly held-out corpus), filtered and sampled as in training."""
    if split not in ("valid", "test", "all"):
        raise UserError(f"`split` must be test, valid or all, not {split!r}.")
    stored_settings = predictor.metadata["data"]["settings"]
    settings = DataSettings.model_validate(stored_settings | {"refit": False})
    corpus = read_corpus(
        data,
        encoding,
        predictor.reads_bodies,
        language=language or stored_settings.get("language"),
        tag_separator=tag_separator or stored_settings.get("tag_separator"),
    )
    if not len(corpus):
        raise UserError(f"{data} has topics but no questions. Give a corpus with labelled questions.")
    splits = split_corpus(_copy_model_edges(corpus, predictor.graph) if settings.hierarchy else corpus, settings)
    corpus = splits.corpus
    predictor = _add_missing_topics(predictor, corpus.graph)
    gold = _remap_labels(corpus, predictor.graph)

    split_mask = np.ones(len(corpus), bool) if split == "all" else splits.split == SPLIT_NAMES.index(split)
    is_disjoint = splits.has_disjoint_test_sets and split != "all"
    zero_shot, generalized = compute_protocol_masks(gold, predictor.topics.unseen, split_mask, splits.keys, is_disjoint)
    rows = np.flatnonzero(zero_shot | generalized)
    if not len(rows):
        raise UserError(f"{data} has no {split} question with a topic. To use every question, give --split all.")
    trained_count = int(np.isin(splits.keys[rows], predictor.bundle.trained_titles).sum())
    if trained_count:
        log.warning(
            "%s of the %s questions scored were among the model's training questions, which inflates the metrics.",
            f"{trained_count:,}",
            f"{len(rows):,}",
        )

    questions = predictor.encode_questions([corpus.titles[row] for row in rows], [corpus.bodies[row] for row in rows])
    train_labels = gold.take(np.flatnonzero(splits.split == TRAIN))
    return EvaluationData(
        predictor,
        EvaluationSet(questions, gold.take(rows), np.arange(len(rows)), zero_shot[rows], generalized[rows]),
        np.bincount(train_labels.values, minlength=len(predictor.graph)),
        len(train_labels),
        trained_count,
    )
