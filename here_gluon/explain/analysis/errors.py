"""Ranking errors: rates by group of topics, and the misranked questions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from here_gluon.evaluation.rankings import Rankings
from here_gluon.metrics import NO_TOPIC, TOP_K, compute_hit_mask

FREQUENCY_EDGES = (0, 1, 5, 20, 100, 1000, np.inf)
FREQUENCY_LABELS = ("0", "1-4", "5-19", "20-99", "100-999", "1000+")


class RankingError(NamedTuple):
    """A question whose top-ranked topic is not gold. Topics are given by id."""

    title: str
    body: str
    gold: list[str]
    predicted: list[str]


def bin_frequencies(train_label_counts: np.ndarray) -> pd.Categorical:
    """Return each topic's bin of training questions."""
    return pd.cut(train_label_counts, FREQUENCY_EDGES, right=False, labels=FREQUENCY_LABELS)


def aggregate_errors(rankings: Rankings, name: str, groups: np.ndarray | pd.Categorical) -> pd.DataFrame:
    """Count the generalized top five by the column `name`, whose value for topic i is `groups[i]`."""
    counts = rankings.count_by_topic()
    table = pd.DataFrame(
        {name: groups, "topics": 1, "labels": counts["questions"], "predictions": counts["ranked"]}
        | {"hits": counts["hits"]}
    )
    table = table.groupby(name, observed=True).sum().reset_index()
    return table.assign(
        misses=table["labels"] - table["hits"],
        recall=table["hits"] / table["labels"],
        precision=table["hits"] / table["predictions"],
    )


def find_errors(
    rankings: Rankings, topic_ids: Sequence[str], titles: Sequence[str], bodies: Sequence[str] | None = None
) -> list[RankingError]:
    """List the generalized protocol's questions that have a top-ranked topic, and for which it is not gold."""
    ranked = rankings.among_all[:, :TOP_K]
    is_error = rankings.generalized & (ranked[:, 0] != NO_TOPIC) & ~compute_hit_mask(ranked, rankings.gold)[:, 0]
    return [
        RankingError(
            titles[row],
            bodies[row] if bodies else "",
            [topic_ids[index] for index in rankings.gold[row]],
            [topic_ids[index] for index in ranked[row] if index != NO_TOPIC],
        )
        for row in np.flatnonzero(is_error)
    ]
