"""The fields of an analysis, and the definitions of its measures and tables by JSON key."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from here_gluon.explain.analysis.errors import RankingError

MEASURE_DESCRIPTIONS = {
    "topic_correlation": "Spearman correlation of the weights for a gold topic with those for a random topic",
    "topic_distance": "Share of the weight that moves between the two topics (total variation)",
    "top_word_agreement": "Share of questions in which both topics attend most to the same word",
    "name_weight": "The gold topic's weight on the words of its own name, in questions that contain one",
    "name_gain": "The same, minus the random topic's weight on those words",
    "leave_one_out_correlation": "Spearman correlation of the weights with the leave-one-out score drops",
    "leave_one_out_magnitude_correlation": "The same, with the drops' absolute values",
    "deletion_drop_attention": "Drop in the gold topic's logit when the most attended 10 to 50% of words are deleted",
    "deletion_drop_random": "The same, for random words",
    "deletion_drop_leave_one_out": "The same, for the words with the largest leave-one-out drops",
    "deletion_gain": "The drop for the most attended words, minus that for random words",
}
TABLE_TITLES = {
    "measures": "Attention: means over questions, with 95% confidence intervals",
    "deletion": "Drop in the gold topic's logit, by the order and fraction of the words deleted",
    "gates_by_depth": "Gates of Eq. 4, by distance from a root",
    "gates_by_status": "Gates of Eq. 4, for seen and unseen topics",
    "errors_by_frequency": "The top five among all topics, by the topic's training questions",
    "errors_by_depth": "The top five among all topics, by distance from a root",
}


def convert_to_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows of `table` as JSON values, with None for NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


@dataclass(frozen=True, eq=False)
class AnalysisData:
    """The input of the renderers."""

    model: str
    split: str
    question_count: int
    tables: dict[str, pd.DataFrame]  # Only those that apply to the model.
    samples: dict[str, np.ndarray]  # Measure -> its value for each sampled question, NaN where undefined.
    errors: list[RankingError]
    notice: str

    @property
    def means(self) -> dict[str, float | None]:
        """The mean of each measure, or None where it does not apply."""
        means = dict.fromkeys(MEASURE_DESCRIPTIONS)
        if "measures" in self.tables:
            means |= {row["measure"]: row["mean"] for row in convert_to_records(self.tables["measures"])}
        return means
