"""DAG batching: the part of the topic graph that a batch needs, as flat arrays of a few fixed sizes.

With L propagations a topic needs its ancestors up to L steps away. Level L holds the target topics, and level l − 1
holds level l and its parents. The cost follows the batch, never the size of the DAG.
"""

from typing import NamedTuple

import numpy as np

from here_gluon.dataset.inputs import Topics
from here_gluon.models.batching import Segments, build_segments, deduplicate_words, pad
from here_gluon.models.here.settings import HereSettings
from here_gluon.ragged import Ragged
from here_gluon.runtime import Tensor


class Edges(NamedTuple):
    """The E edges into the N topics of a level. Each topic's self-loop comes first, then its parents in order."""

    incoming: Segments  # A segment for each topic. Its members are the edges' sources, as rows of the level before.
    targets: Tensor  # (E,)  each edge's topic, as a row of the level before


class TopicBatch(NamedTuple):
    """N target topics and the ancestors that reach them."""

    vectors: Tensor  # (words, k)  each word of level 0's names and descriptions, once
    names: Segments  # for each topic of level 0, its rows of `vectors`
    descriptions: Segments | None  # likewise
    levels: tuple[Edges, ...]  # for propagations 1 to L
    target_rows: Tensor  # (N,)  the target topics' rows in level 0


def build_edges(parents: Ragged, topic_indices: np.ndarray) -> tuple[Edges, np.ndarray]:
    """Return the edges into these topics, and the topics of the level before, ascending."""
    parents = parents.take(topic_indices)
    sources = Ragged.from_lengths(np.insert(parents.values, parents.offsets[:-1], topic_indices), parents.lengths + 1)
    previous_topics, source_rows = np.unique(sources.values, return_inverse=True)
    target_rows = np.repeat(source_rows[sources.offsets[:-1]], sources.lengths)
    return Edges(build_segments(Ragged(source_rows, sources.offsets)), pad(target_rows)), previous_topics


def build_topic_batch(topics: Topics, target_topic_indices: np.ndarray, settings: HereSettings) -> TopicBatch:
    """`target_topic_indices` are distinct and ascending. Row i of the encoder's output is the i-th of them."""
    levels: list[Edges] = []
    level_topics = target_topic_indices
    for _ in range(settings.layers if settings.dag else 0):
        edges, level_topics = build_edges(topics.graph.parents, level_topics)
        levels.insert(0, edges)

    names = topics.names.take(level_topics, settings.name_words)
    descriptions = topics.descriptions.take(level_topics, settings.description_words if settings.descriptions else 0)
    vectors, rows = deduplicate_words(np.concatenate([names.values, descriptions.values]))
    name_rows, description_rows = np.split(rows, [len(names.values)])
    return TopicBatch(
        vectors=vectors,
        names=build_segments(Ragged(name_rows, names.offsets)),
        descriptions=build_segments(Ragged(description_rows, descriptions.offsets)) if settings.descriptions else None,
        levels=tuple(levels),
        target_rows=pad(np.searchsorted(level_topics, target_topic_indices)),
    )
