"""How much the attention over a question changes between a gold topic and a random one."""

from typing import NamedTuple

import numpy as np

from here_gluon.dataset.inputs import Questions
from here_gluon.errors import UserError
from here_gluon.explain.analysis.probes import AttentionProbe, create_probe
from here_gluon.explain.analysis.sampling import PairSample, sample_pairs
from here_gluon.explain.statistics import compute_rank_correlations, estimate_mean
from here_gluon.inference.predictor import Predictor
from here_gluon.ragged import Ragged


class TopicDependence(NamedTuple):
    """One value per sampled question, NaN where it is undefined."""

    rows: np.ndarray  # The sampled questions' indices.
    correlations: np.ndarray  # Spearman's. 1 for topic-blind attention.
    distances: np.ndarray  # Total variation: the share of the weight that moves. 0 for topic-blind attention.
    top_word_matches: np.ndarray  # 1 if both topics attend most to the same word.
    name_weights: np.ndarray  # The gold topic's weight on the words of its name, if the question has any.
    name_gains: np.ndarray  # `name_weights` minus the random topic's weight on the same words.

    def get_measures(self) -> dict[str, np.ndarray]:
        """Return the per-question values by JSON key."""
        return {
            "topic_correlation": self.correlations,
            "topic_distance": self.distances,
            "top_word_agreement": self.top_word_matches,
            "name_weight": self.name_weights,
            "name_gain": self.name_gains,
        }

    def to_dict(self) -> dict[str, float | None]:
        """Return the means by JSON key."""
        return {key: estimate_mean(values).mean for key, values in self.get_measures().items()}


def compute_topic_dependence(probe: AttentionProbe, sample: PairSample, topic_names: Ragged) -> TopicDependence:
    """Compare the weights under each pair of topics in `sample`. `topic_names` are word ids."""
    rows = sample.question_indices
    if not len(rows):
        return TopicDependence(rows, *np.zeros((5, 0)))
    weights = probe.compute_weights(np.repeat(rows, 2), np.column_stack(sample[1:]).ravel()).astype(np.float64)
    gold_weights = weights[0::2]
    random_weights = weights[1::2]
    is_name_word = np.zeros(gold_weights.shape, bool)
    for mask, row, topic in zip(is_name_word, rows, sample.gold_topics, strict=True):
        mask[: len(probe.tokens[row])] = np.isin(probe.tokens[row], topic_names[topic])

    def sum_name_words(values: np.ndarray) -> np.ndarray:
        return np.where(is_name_word.any(axis=1), values.sum(axis=1, where=is_name_word), np.nan)

    return TopicDependence(
        rows=rows,
        correlations=compute_rank_correlations(gold_weights, random_weights),
        distances=np.nansum(np.abs(gold_weights - random_weights), axis=1) / 2,
        top_word_matches=(np.nanargmax(gold_weights, axis=1) == np.nanargmax(random_weights, axis=1)).astype(float),
        name_weights=sum_name_words(gold_weights),
        name_gains=sum_name_words(gold_weights - random_weights),
    )


def measure_topic_dependence(
    predictor: Predictor, questions: Questions, gold: Ragged, seed: int = 0, max_question_count: int | None = 2000
) -> TopicDependence:
    """Measure on a seeded sample of `questions`. Row i of `gold` holds the topic indices of question i."""
    probe = create_probe(predictor, questions)
    if probe is None:
        raise UserError(f"The model {predictor.metadata['model']} has no attention over a question's words.")
    sample = sample_pairs(probe.tokens.lengths, gold, predictor.select_candidates(), np.random.default_rng(seed))
    with predictor.lock:
        return compute_topic_dependence(probe, sample.take_first(max_question_count), predictor.topics.names)
