"""A corpus in memory: columns of questions, and the graph of their topics."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from here_gluon.corpus.graph import Indices, TopicGraph
from here_gluon.ragged import Ragged

TRAIN, VALID, TEST = 0, 1, 2
SPLIT_NAMES = ("train", "valid", "test")


@dataclass(eq=False, repr=False)
class Corpus:
    """Question i is ids[i], titles[i], bodies[i], labels[i] and split[i]. A vocabulary alone has no questions.

    labels: topic indices, distinct within a row. A row can be empty.
    split: TRAIN, VALID or TEST as int8, or None if the input specifies none.
    unlabelled, vectors: the corpus's files of word2vec training text and of word vectors.
    segmented: the text is already tokenized, with single spaces between tokens.
    unknown_tags: question-tag pairs dropped because the topics table lacks the tag.
    notice: licence text that must accompany anything derived from the corpus.
    """

    graph: TopicGraph
    ids: list[str]
    titles: list[str]
    bodies: list[str]
    labels: Ragged
    split: np.ndarray | None = None
    unlabelled: Path | None = None
    vectors: Path | None = None
    segmented: bool = False
    unknown_tags: int = 0
    notice: str = ""

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Corpus({len(self):,} questions, {len(self.graph):,} topics)"

    def with_topics(self, mask: np.ndarray) -> Corpus:
        """Return all the questions, with only the topics in `mask`."""
        labels = self.labels.filter_values(mask[self.labels.values])
        new_index = (np.cumsum(mask) - 1).astype(np.int32)
        return replace(
            self, graph=self.graph.without_topics(~mask), labels=Ragged(new_index[labels.values], labels.offsets)
        )

    def select_questions(self, rows: Indices) -> Corpus:
        """Return the questions in `rows` (indices or a mask), with all the topics."""
        indices = np.arange(len(self))[rows if len(rows) else slice(0)]
        index_list = indices.tolist()
        return replace(
            self,
            ids=[self.ids[row] for row in index_list],
            titles=[self.titles[row] for row in index_list],
            bodies=[self.bodies[row] for row in index_list],
            labels=self.labels.take(indices),
            split=None if self.split is None else self.split[indices],
        )
