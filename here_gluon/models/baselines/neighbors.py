"""Each topic's mean over its parents or its children, in time and memory proportional to the number of edges."""

import math
from itertools import batched
from typing import NamedTuple

import numpy as np

from here_gluon.models.batching import Segments, build_segments, pad
from here_gluon.models.nn.primitives import gather, segment_sum, weighted_sum
from here_gluon.ragged import Ragged
from here_gluon.runtime import Ops, Tensor

MIN_CHUNK_SIZE = 8


class Neighbors(NamedTuple):
    """A graph's distinct neighbor sets: siblings share their parents, and all leaves share the empty set of children.

    A GPU pads each segment to the longest, and one topic may have thousands of children, so sets are summed in chunks.
    """

    chunks: Segments  # of topics
    weights: Tensor  # (edges, 1)  1 / the size of the set
    sets: Segments  # of chunks
    topic_sets: Tensor  # (topics,)  each topic's set


def build_neighbors(edges: Ragged) -> Neighbors:
    """Index the neighbors of each row of `edges`."""
    set_indices: dict[tuple[int, ...], int] = {}
    topic_sets = [set_indices.setdefault(tuple(row.tolist()), len(set_indices)) for row in edges]
    sizes = np.array([len(members) for members in set_indices])
    chunk_size = max(MIN_CHUNK_SIZE, math.isqrt(sizes.max()))
    chunks = Ragged.from_rows(chunk for members in set_indices for chunk in batched(members, chunk_size))
    sets = Ragged.from_lengths(np.arange(len(chunks)), -(-sizes // chunk_size))
    weights = 1 / np.repeat(sizes, sizes)[:, None]
    return Neighbors(build_segments(chunks), pad(weights), build_segments(sets), pad(np.array(topic_sets)))


def compute_neighbor_mean(F: Ops, v: Tensor, neighbors: Neighbors) -> Tensor:
    """Return the mean v of each topic's neighbors, or 0 if it has none: (topics, k) -> (topics, k)."""
    chunks, weights, sets, topic_sets = neighbors
    chunk_sums = weighted_sum(F, F.BlockGrad(weights), gather(F, v, chunks.members), chunks)
    return gather(F, segment_sum(F, gather(F, chunk_sums, sets.members), sets), topic_sets)
