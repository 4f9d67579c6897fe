"""HERE's attention, in the manner of the paper's Table 5 and Fig. 7. Only this part of the report loads a model."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from here_gluon.errors import UserError
from here_gluon.evaluation.rankings import Rankings
from here_gluon.metrics import compute_hit_mask
from here_gluon.reproduce.records import TestSetTexts
from here_gluon.reproduce.report.examples import sample_indices
from here_gluon.reproduce.store import Store

if TYPE_CHECKING:
    from here_gluon.tagger import Tagger

log = logging.getLogger(__name__)

QUESTION_EXAMPLE_COUNT = 5
TOPIC_EXAMPLE_COUNT = 2


class WeightedWord(NamedTuple):
    text: str
    weight: float | None  # None for a word that the model did not read.
    intensity: float  # The weight, relative to the question's largest.


class QuestionAttention(NamedTuple):
    """β of Eq. 11."""

    words: list[WeightedWord]
    topic_name: str


class ParentGate(NamedTuple):
    """a_j of Eq. 4 in the first propagation."""

    source_name: str
    is_self_loop: bool
    values: list[float]


class TopicAttention(NamedTuple):
    topic_name: str
    gates: list[ParentGate]


class AttentionExamples(NamedTuple):
    questions: list[QuestionAttention]
    topics: list[TopicAttention]


def _explain_questions(tagger: "Tagger", rankings: Rankings, texts: TestSetTexts) -> Iterator[QuestionAttention]:
    """Sample the questions whose first unseen topic is correct."""
    if (selection := rankings.select_protocol("zero_shot")) is None:
        return
    for index in sample_indices(
        compute_hit_mask(selection.ranked[:, :1], selection.gold)[:, 0], QUESTION_EXAMPLE_COUNT
    ):
        explanation = tagger.explain(texts.titles[selection.rows[index]], texts.topic_ids[selection.ranked[index, 0]])
        words = [word for line in explanation.maps[0].lines for word in line]
        max_weight = max(word.weight or 0 for word in words)
        weighted_words = [WeightedWord(word.text, word.weight, (word.weight or 0) / max_weight) for word in words]
        yield QuestionAttention(weighted_words, explanation.topic.name)


def _explain_topics(tagger: "Tagger", rankings: Rankings, texts: TestSetTexts) -> Iterator[TopicAttention]:
    """Sample the test questions' topics, those with several parents first."""
    topics, first_indices = np.unique(rankings.gold.values, return_index=True)
    rows = rankings.gold.row_ids[first_indices]
    parent_counts = tagger.graph.parents.lengths[topics]
    for mask in (parent_counts > 1, parent_counts == 1):
        for index in sample_indices(mask, 5 * TOPIC_EXAMPLE_COUNT):
            with suppress(UserError):  # The question has no known word.
                explanation = tagger.explain(texts.titles[rows[index]], texts.topic_ids[topics[index]])
                gates = [ParentGate(g.name, g.self_loop, g.values) for g in explanation.gates if g.propagation == 1]
                if not gates:  # The model has dag=false.
                    return
                yield TopicAttention(explanation.topic.name, gates)


@lru_cache(maxsize=1)  # Every partial report of a study shows the same run.
def load_attention_examples(store: Store, run_key: str) -> AttentionExamples | None:
    """Return the examples of a HERE run, or None if its model cannot be loaded."""
    directory = store.get_model_directory(run_key)
    if not directory.exists():
        return None
    from here_gluon.tagger import Tagger

    try:
        tagger = Tagger.load(directory)
    except UserError as error:
        log.warning("The report shows no attention: %s", error)
        return None
    rankings = store.load_rankings(run_key)
    texts = store.load_texts(store.load_result(run_key).test_set_key)
    return AttentionExamples(
        list(_explain_questions(tagger, rankings, texts)),
        list(islice(_explain_topics(tagger, rankings, texts), TOPIC_EXAMPLE_COUNT)),
    )
