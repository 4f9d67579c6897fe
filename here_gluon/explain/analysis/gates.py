"""Eq. 4's gates, aggregated over topics."""

from collections.abc import Sequence
from itertools import batched

import numpy as np
import pandas as pd

from here_gluon.dataset.inputs import Topics
from here_gluon.models.here.attention_maps import compute_topic_attention
from here_gluon.models.here.model import Here

TOPIC_BATCH_SIZE = 1024
SATURATION_MARGIN = 0.1


def summarize_topic_gates(a: np.ndarray) -> tuple[float, float, float]:
    """Reduce one topic's (1 + parents, k) gates to the self-loop's mean, the parents' mean and the saturated share.

    The parents' mean is NaN for a root. A gate is saturated within SATURATION_MARGIN of 0 or 1.
    """
    parent_mean = float(a[1:].mean()) if len(a) > 1 else np.nan
    return float(a[0].mean()), parent_mean, float((np.minimum(a, 1 - a) < SATURATION_MARGIN).mean())


def collect_gates(model: Here, topics: Topics) -> pd.DataFrame:
    """Return one row for each topic and propagation."""
    rows = [
        (propagation, topic_index, *summarize_topic_gates(a))
        for batch in batched(range(len(topics)), TOPIC_BATCH_SIZE)
        for propagation, gates in enumerate(compute_topic_attention(model, topics, np.array(batch)).gates, 1)
        for topic_index, a in zip(batch, gates, strict=True)
    ]
    return pd.DataFrame(rows, columns=["propagation", "topic_index", "self_gate", "parent_gate", "saturated"])


def aggregate_gates(gates: pd.DataFrame, name: str, groups: Sequence[object] | np.ndarray) -> pd.DataFrame:
    """Average `collect_gates` by propagation and by the column `name`, whose value for topic i is `groups[i]`."""
    grouped = gates.assign(**{name: np.asarray(groups)[gates["topic_index"]]}).groupby(["propagation", name])
    means = {column: (column, "mean") for column in ("self_gate", "parent_gate", "saturated")}
    return grouped.agg(topics=("topic_index", "size"), **means).reset_index()
