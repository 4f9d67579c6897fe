"""Example questions for the page and the OpenAPI document. A model stores no training text, so topics supply them."""

from itertools import compress, islice

import numpy as np

from here_gluon.inference.predictor import Predictor

EXAMPLE_COUNT = 3
SAMPLE_SIZE = 32
MAX_EXAMPLE_LENGTH = 160  # Characters.


def build_examples(predictor: Predictor) -> list[str]:
    """Return the descriptions, or else the names, of a few topics, preferring seen leaves with in-vocabulary words."""
    topics = predictor.topics
    order = np.random.default_rng(0).permutation(len(topics))
    is_preferred = (predictor.graph.leaves, ~topics.unseen, topics.descriptions.lengths > 0)
    indices = order[np.lexsort([~mask[order] for mask in is_preferred])][:SAMPLE_SIZE]
    sample = [predictor.graph.topics[index] for index in indices]
    texts = [topic.description if 0 < len(topic.description) <= MAX_EXAMPLE_LENGTH else topic.name for topic in sample]
    is_scorable = predictor.model.compute_scorable_mask(predictor.encode_questions(texts))
    return list(islice(dict.fromkeys(compress(texts, is_scorable)), EXAMPLE_COUNT)) or texts[:1]
