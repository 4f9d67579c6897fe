"""The components of an explanation. Their field names and status values are public."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from here_gluon.explain.statistics import compute_rank_correlations, estimate_mean

type Method = Literal["attention", "leave-one-out"]
# Scored, out of vocabulary, truncated, past the leave-one-out budget, and the sole token that the model can read.
type Status = Literal["read", "unknown", "cut", "untried", "only"]


@dataclass(frozen=True)
class Word:
    """A word or a sentence. `weight` is None unless `status` is `read`."""

    text: str
    weight: float | None
    status: Status


@dataclass(frozen=True)
class WordMap:
    """Weights over the words of a text, or over its sentences."""

    name: str
    heading: str
    lines: list[list[Word]]


@dataclass(frozen=True)
class Gate:
    """a_j of Eq. 4: the k per-dimension weights of the topic itself or of one parent."""

    propagation: int
    id: str
    name: str
    self_loop: bool
    mean: float
    values: list[float]


@dataclass(frozen=True)
class Node:
    """A topic of the DAG. `parents` are ids."""

    id: str
    name: str
    unseen: bool
    parents: list[str]


@dataclass(frozen=True)
class HierarchyContext:
    """A topic's nearest ancestors in topological order, its first children, and the counts of those omitted."""

    path: list[str]
    ancestors: list[Node]
    children: list[Node]
    more_ancestors: int
    more_children: int


@dataclass(frozen=True)
class Attribution:
    """The output of an attribution method for one question and one topic."""

    maps: list[WordMap]
    gates: list[Gate] = field(default_factory=list)
    topic_correlation: float | None = None


@dataclass(frozen=True)
class ExplanationData:
    """The fields of an `Explanation`: the input of the renderers."""

    model: str
    question: str
    topic: Node
    score: float
    rank: int | None
    method: Method
    maps: list[WordMap]
    gates: list[Gate]
    place: HierarchyContext
    notice: str  # The licence notice of the training data, whose topics are quoted here.
    truncated: bool  # The question exceeds the model's length limits.
    topic_correlation: float | None  # Mean Spearman correlation of β with β for random other topics. HERE only.

    def get_heat_map_words(self) -> list[Word]:
        """Return the words of the first map: the title's, or the body's if there is no title map."""
        return [word for line in self.maps[0].lines for word in line]


@dataclass(frozen=True)
class Panel:
    """One model's explanations, a topic each."""

    label: str
    explanations: Sequence[ExplanationData]

    @property
    def weights(self) -> np.ndarray:
        """(topics, words), with NaN for a word that has no weight."""
        rows = [[word.weight for word in row.get_heat_map_words()] for row in self.explanations]
        return np.array(rows, np.float64)

    @property
    def row_correlation(self) -> float | None:
        """The mean Spearman correlation between the weights of two topics."""
        weights = self.weights
        first, second = np.triu_indices(len(weights), 1)
        return estimate_mean(compute_rank_correlations(weights[first], weights[second])).mean
