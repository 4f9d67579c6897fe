"""The attention inside the topic encoder, by topic: α of Eq. 1 and the gates of Eq. 4."""

from typing import NamedTuple

import numpy as np

from here_gluon.dataset.inputs import Topics
from here_gluon.models.here.dag_batch import TopicBatch, build_topic_batch
from here_gluon.models.here.model import Here
from here_gluon.models.here.ranking import TOPIC_BATCH_SIZE
from here_gluon.ragged import Ragged
from here_gluon.runtime import nd


class TopicAttention(NamedTuple):
    """For N topics."""

    alpha: np.ndarray | None  # (N, description_words), 0 past the last word; None without descriptions
    gates: list[list[np.ndarray]]  # gates[l − 1][n] is (1 + parents, k): the self-loop, then the parents in order


def compute_topic_attention(model: Here, topics: Topics, topic_indices: np.ndarray) -> TopicAttention:
    """Return the attention of these topics, which may be in any order and may repeat."""
    distinct_indices, rows = np.unique(topic_indices, return_inverse=True)
    batches = [
        _compute_batch_attention(model, build_topic_batch(topics, indices, model.settings), len(indices))
        for indices in np.split(distinct_indices, range(TOPIC_BATCH_SIZE, len(distinct_indices), TOPIC_BATCH_SIZE))
    ]
    alphas = [batch.alpha for batch in batches if batch.alpha is not None]
    gates = [[a for gates in level for a in gates] for level in zip(*(batch.gates for batch in batches), strict=True)]
    return TopicAttention(np.concatenate(alphas)[rows] if alphas else None, [[a[row] for row in rows] for a in gates])


def _compute_batch_attention(model: Here, batch: TopicBatch, topic_count: int) -> TopicAttention:
    with model.executor.contexts[0]:  # Eagerly, since a static graph cannot return an alpha that is None.
        encoded = model.encode_topics(nd, model.executor.load_to_devices([batch])[0])
    gates: list[list[np.ndarray]] = []
    rows = np.arange(topic_count)  # The topics' rows in each level, from level L back to level 0.
    for edges, level_gates in zip(batch.levels[::-1], encoded.gates[::-1], strict=True):
        offsets = edges.incoming.offsets
        a_j = level_gates.asnumpy()
        gates.insert(0, [a_j[offsets[row] : offsets[row + 1]] for row in rows])
        rows = edges.targets[offsets[rows]]
    if batch.descriptions is None or encoded.alpha is None:
        return TopicAttention(None, gates)
    weights = Ragged(encoded.alpha.asnumpy()[:, 0], batch.descriptions.offsets).take(rows)
    alpha = np.zeros((topic_count, model.settings.description_words), np.float32)
    alpha[weights.row_ids, weights.positions] = weights.values
    return TopicAttention(alpha, gates)
