"""Audits a corpus's labels with cross-validated here-plus models."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.inputs import unpack_strings
from here_gluon.dataset.prepare import prepare_dataset
from here_gluon.errors import UserError
from here_gluon.evaluation.label_errors import (
    Confusions,
    SuspectLabels,
    find_confusions,
    find_missing_labels,
    find_wrong_labels,
)
from here_gluon.inference.cross_validation import predict_out_of_fold
from here_gluon.models.registry import get_model_class
from here_gluon.training.run import MAX_SEED, resolve_settings

FOLD_COUNT = 5
RANKED_TOPIC_COUNT = 20


class LabelIssue(TypedDict):
    """A question-topic pair, and its out-of-fold probability. `labels` names all the question's current topics."""

    question_id: str
    title: str
    topic_id: str
    topic_name: str
    probability: float
    labels: list[str]


class ConfusedPair(TypedDict):
    """Two topics, the number of questions in which one displaced the other, and its ratio to their labels."""

    topic_id: str
    topic_name: str
    other_topic_id: str
    other_topic_name: str
    count: int
    rate: float


class Audit(TypedDict):
    """The numbers of questions and labels examined, and three lists, each with its most suspect entry first."""

    questions: int
    labels: int
    wrong: list[LabelIssue]
    missing: list[LabelIssue]
    confused: list[ConfusedPair]


def _describe_labels(data: Dataset, suspects: SuspectLabels) -> list[LabelIssue]:
    topics = data.topics.graph.topics
    ids = data.get_question_ids(suspects.rows)
    titles = unpack_strings(data.questions.title_text.take(suspects.rows))
    return [
        LabelIssue(
            question_id=question_id,
            title=title,
            topic_id=topics[index].id,
            topic_name=topics[index].name,
            probability=float(probability),
            labels=[topics[label].name for label in data.labels[row]],
        )
        for question_id, title, row, index, probability in zip(ids, titles, *suspects, strict=True)
    ]


def _describe_confusions(data: Dataset, confusions: Confusions) -> list[ConfusedPair]:
    topics = data.topics.graph.topics
    return [
        ConfusedPair(
            topic_id=topics[first].id,
            topic_name=topics[first].name,
            other_topic_id=topics[second].id,
            other_topic_name=topics[second].name,
            count=int(count),
            rate=float(rate),
        )
        for first, second, count, rate in zip(*confusions, strict=True)
    ]


def audit(data: str | Path, folds: int = FOLD_COUNT, seed: int = 0, **settings: Any) -> Audit:
    """Return the result of `here-gluon audit --json` for all splits of `data`. `settings` are here-plus's."""
    return audit_with_settings(settings, data, folds, seed)


def audit_with_settings(settings: Mapping[str, Any], source: str | Path, fold_count: int, seed: int) -> Audit:
    """As `audit`, for settings whose names may collide with its parameters."""
    if not 0 <= seed <= MAX_SEED:
        raise UserError(f"The seed must be between 0 and {MAX_SEED}, not {seed}.")
    model_class = get_model_class("here-plus")
    values = {name: str(value) if isinstance(value, Path) else value for name, value in settings.items()}
    data_settings, model_settings = resolve_settings(model_class, values | {"refit": True})
    data = prepare_dataset(source, data_settings)  # The word vectors see every text, but no label.
    if not len(data.labels.values):
        raise UserError(f"{source} has no labelled questions to audit.")
    predictions = predict_out_of_fold(data, model_class, model_settings, fold_count, seed, RANKED_TOPIC_COUNT)
    missing = find_missing_labels(
        data.labels, predictions.top_indices, predictions.top_probabilities, data.topics.graph
    )
    return Audit(
        questions=len(data.labels),
        labels=len(data.labels.values),
        wrong=_describe_labels(data, find_wrong_labels(data.labels, predictions.label_probabilities)),
        missing=_describe_labels(data, missing),
        confused=_describe_confusions(data, find_confusions(data.labels, predictions.top_indices, len(data.topics))),
    )
