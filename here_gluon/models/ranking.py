"""Optional methods of a ranker. `Ranker.scores` alone is sufficient; these make ranking cheaper."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

import numpy as np

from here_gluon.dataset.inputs import Questions, Topics

if TYPE_CHECKING:
    from here_gluon.models.base import Ranker


class TopK(NamedTuple):
    """Each question's best topics, best first. Ties go to the lower topic index."""

    indices: np.ndarray  # (questions, k) topic indices, padded with NO_TOPIC.
    scores: np.ndarray  # (questions, k) float32, on the scale of `Ranker.scores`, padded with -inf.


@runtime_checkable
class TopKRanker(Protocol):
    """A ranker that retrieves its best topics without scoring every candidate."""

    def rank_top_k(self, questions: Questions, candidate_masks: Sequence[np.ndarray], k: int) -> Sequence[TopK]:
        """Return one `TopK` per (topic_count,) boolean mask. A result must not depend on the other masks."""


@runtime_checkable
class IncrementalRanker(Protocol):
    """A ranker that takes added or edited topics without encoding the others again."""

    def with_topics(self, topics: Topics, changed_indices: np.ndarray) -> Ranker:
        """Return a ranker that scores as `model.ranker(topics)` would, and leave this one unchanged.

        This ranker's topics keep their indices in `topics`, and added ones follow them. `changed_indices`, ascending,
        are the added topics and those whose text or parents may differ. Their relatives are not included.
        """
