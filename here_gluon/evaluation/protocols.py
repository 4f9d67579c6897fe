"""The evaluation protocols (section 4.2): the questions, candidate topics and gold labels of each."""

from typing import Literal, NamedTuple

import numpy as np

from here_gluon.ragged import Ragged

type ProtocolName = Literal["zero_shot", "generalized", "seen", "unseen"]


class Protocol(NamedTuple):
    """Only a question's gold topics that are candidates count, and a question without one is excluded."""

    question_set: Literal["zero_shot", "generalized"]  # A mask of `dataset.protocol.compute_protocol_masks`.
    candidate_set: Literal["all", "seen", "unseen"]


PROTOCOLS: dict[ProtocolName, Protocol] = {
    "zero_shot": Protocol("zero_shot", "unseen"),
    "generalized": Protocol("generalized", "all"),
    "seen": Protocol("generalized", "seen"),  # R@S
    "unseen": Protocol("generalized", "unseen"),  # R@U
}


class ProtocolRankings(NamedTuple):
    """What one protocol scores. Row i of `ranked` and `gold` belongs to question `rows[i]` of the evaluation set."""

    rows: np.ndarray
    ranked: np.ndarray  # (len(rows), k)
    gold: Ragged


def compute_candidate_mask(candidate_set: str, unseen_mask: np.ndarray) -> np.ndarray:
    """Return the mask of the topics in `candidate_set`: all, seen or unseen."""
    if candidate_set == "all":
        return np.ones_like(unseen_mask)
    return unseen_mask == (candidate_set == "unseen")


def select_gold(name: ProtocolName, gold: Ragged, unseen_mask: np.ndarray) -> Ragged:
    """Return each question's gold topics that are candidates under protocol `name`."""
    return gold.filter_values(compute_candidate_mask(PROTOCOLS[name].candidate_set, unseen_mask[gold.values]))
