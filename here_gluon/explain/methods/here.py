"""HERE's three attentions: β (Eq. 11), the gates (Eq. 4) and α (Eq. 1)."""

from typing import cast

import numpy as np

from here_gluon.explain.methods.tokens import assign_weights, tokenize_text
from here_gluon.explain.statistics import compute_rank_correlations, estimate_mean
from here_gluon.explain.types import Attribution, Gate, WordMap
from here_gluon.inference.predictor import Predictor
from here_gluon.models.here.attention_maps import compute_topic_attention
from here_gluon.models.here.model import Here
from here_gluon.models.here.ranking import HereRanker, PatchedRanker

CONTROL_TOPIC_COUNT = 31


def has_topic_attention(predictor: Predictor) -> bool:
    """Whether the model is HERE or a subclass of it, whose β is computed for each question-topic pair."""
    return isinstance(predictor.model, Here)


def get_pair_ranker(predictor: Predictor) -> HereRanker | PatchedRanker:
    """Return a ranker whose `score_pairs` gives β. It is built anew if a subclass of HERE has its own ranker."""
    if isinstance(predictor.ranker, HereRanker | PatchedRanker):
        return predictor.ranker
    return HereRanker(cast(Here, predictor.model), predictor.topics)


def _build_description_map(predictor: Predictor, topic_index: int, alpha: np.ndarray) -> WordMap:
    topic = predictor.graph.topics[topic_index]
    heading = "α over the description (Eq. 1)"
    tokens = tokenize_text(predictor.vocabulary, topic.description).tokens
    if not any(token.is_known for token in tokens):
        reason = "the model knows no word of the description" if tokens else "there is no description"
        heading = f"α over the name, since {reason} (Eq. 1)"
        tokens = tokenize_text(predictor.vocabulary, topic.name).tokens
    weights = alpha[: predictor.model.settings.description_words]
    return WordMap("description", heading, [assign_weights(tokens, weights)])


def attribute_here(predictor: Predictor, title: str, topic_index: int) -> Attribution:
    """Return the maps and gates of one pair, and the correlation of its β with β for random other topics."""
    graph = predictor.graph
    titles = predictor.encode_questions([title]).titles.truncate(predictor.model.settings.question_words)
    other_topics = np.random.default_rng(0).permutation(np.delete(np.arange(len(graph)), topic_index))
    topic_indices = np.append(topic_index, other_topics[:CONTROL_TOPIC_COUNT])
    _, beta = get_pair_ranker(predictor).score_pairs(titles, np.zeros_like(topic_indices), topic_indices)
    beta = beta[:, : len(titles[0])]
    words = assign_weights(tokenize_text(predictor.vocabulary, title).tokens, beta[0])
    maps = [WordMap("question", "β over the question (Eq. 11)", [words])]

    attention = compute_topic_attention(cast(Here, predictor.model), predictor.topics, np.array([topic_index]))
    if attention.alpha is not None:
        maps.append(_build_description_map(predictor, topic_index, attention.alpha[0]))
    sources = [graph.topics[i] for i in (topic_index, *graph.parents[topic_index])]
    gates = [
        Gate(propagation, source.id, source.name, j == 0, float(a[j].mean()), a[j].tolist())
        for propagation, (a,) in enumerate(attention.gates, 1)
        for j, source in enumerate(sources)
    ]
    return Attribution(maps, gates, estimate_mean(compute_rank_correlations(beta[:1], beta[1:])).mean)
