"""Small baselines, a small training set, and the reference's scores for both."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from here_gluon.corpus.corpus import TRAIN
from here_gluon.corpus.graph import TopicGraph
from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.models.registry import get_model_class
from here_gluon.ragged import Ragged
from here_gluon.verify.baselines import reference
from here_gluon.verify.harness import Values, randomize_parameters
from here_gluon.verify.here.cases import (
    QUESTIONS,
    TOPICS,
    K,
    TopicFixture,
    build_questions,
    create_embedding,
    sample_topics,
)

# Every size differs from the others and from k. The penalties are large, so that a fault in one of them shows.
LIMITS = {"question_words": 6, "name_words": 3}
SIZES: dict[str, dict[str, Any]] = {
    "arch1": {"hidden": 5},
    "arch2": {"hidden": 5, "lstm_size": 4},
    "arch3": {"hidden": 5, "lstm_size": 18},  # More than one vector of the CPU kernel.
    "dazer": {"filters": 4, "hidden": 7, "adversary": 0.7, "l2": 0.03},
    "zagcnn": {"filters": 4, "batch_size": 7},
}

UNSEEN = [6, 8]
SEEN = [topic for topic in range(len(TOPICS.names)) if topic not in UNSEEN]
TITLES = [*QUESTIONS, [17, 2]]
GOLD = [[3, 6], [0], [2, 7], [1, 5, 8], [2, 4], [3]]


def create_small_model(name: str, model_class: Any = None, **changes: Any) -> Any:
    """Return the baseline `name`, or its subclass `model_class`, with small sizes and random weights."""
    model_class = model_class or get_model_class(name)
    settings = model_class.Settings.model_validate(LIMITS | SIZES.get(name, {}) | changes)
    return randomize_parameters(model_class(settings, create_embedding(), len(TOPICS.names)))


class InMemoryDataset(Dataset):
    """Training questions that have no prepared directory."""

    def __init__(self, questions: Questions, gold: Sequence[Sequence[int]], topics: Topics) -> None:
        self.questions = questions
        self.labels = Ragged.from_rows(gold)
        self.topics = topics
        self.split = np.full(len(gold), TRAIN)
        self.seen = np.flatnonzero(~topics.unseen)


def create_training_set() -> Dataset:
    """Return TITLES and GOLD, with UNSEEN hidden."""
    topics = TOPICS.encode_topics()
    graph = TopicGraph([replace(topic, unseen=i in UNSEEN) for i, topic in enumerate(topics.graph.topics)])
    return InMemoryDataset(build_questions(TITLES), GOLD, replace(topics, graph=graph))


def sample_large_dag() -> TopicFixture:
    """Return more topics than a ranker's batch holds. Topics 0 and 1 have very many children."""
    fixture = sample_topics(np.random.default_rng(0), 4200, 4, 0)
    for hub, children in enumerate((range(100, 300), range(300, 340))):
        for child in children:
            fixture.parents[child] = sorted({hub, *fixture.parents[child]})
    return fixture


class ReferenceScorer:
    """A baseline's scores by the float64 reference. Texts are lists of word ids, and topics are indices."""

    def __init__(self, name: str, settings: Any, topics: TopicFixture, p: Values) -> None:
        self.name = name
        self.settings = settings
        self.topics = topics
        self.p = p
        self.table = p.get("words.table", create_embedding().astype(np.float64))
        if name == "zagcnn":
            self.compute_v = reference.define_graph_convolution(self.compute_c, topics.parents, settings.activation, p)

    def embed_title(self, title: Sequence[int]) -> list[np.ndarray]:
        """Return E, the vectors of the truncated title."""
        return [self.table[word] for word in title[: self.settings.question_words]]

    def compute_c(self, topic: int) -> np.ndarray:
        """Return the mean vector of the topic's truncated name."""
        name = self.topics.names[topic][: self.settings.name_words]
        return reference.compute_mean([self.table[word] for word in name], K)

    def score_pair(self, E: list[np.ndarray], topic: int) -> float:
        """Return s."""
        if self.name == "zagcnn":
            v = self.compute_v(topic, self.settings.layers)
            return reference.score_zagcnn(E, self.compute_c(topic), v, self.settings.activation, self.p)
        return getattr(reference, f"score_{self.name}")(E, self.compute_c(topic), self.p)
