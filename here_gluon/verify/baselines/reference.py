"""The baselines' equations in float64, one word and one pair at a time, with nothing factored, packed or padded.

It imports nothing of the product. `p` holds a model's parameters by attribute path, a text is the list of
its words' vectors, and c is the mean vector of a topic's name. "Reading Bn" refers to docs/paper.md.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from here_gluon.verify.here.reference import Parameters, Text, Vector, concatenate, relu, sigmoid, softmax, sum_weighted


def compute_mean(vectors: Text, k: int) -> Vector:
    """Return the mean, or 0 without vectors."""
    return sum_weighted([1 / len(vectors) for _ in vectors], vectors, k)


def apply_convolution(xs: Text, taps: Sequence[np.ndarray], b: Vector) -> list[Vector]:
    """Convolve with one (filters, input) matrix per tap. The text is zero-padded to keep its length."""
    left_padding = (len(taps) - 1) // 2
    zero = np.zeros(taps[0].shape[1])
    padded = [zero] * left_padding + list(xs) + [zero] * (len(taps) - 1 - left_padding)
    return [sum(g @ padded[i + tap] for tap, g in enumerate(taps)) + b for i in range(len(xs))]


def score_w2vm(E: Text, c: Vector, p: Parameters) -> float:
    """Return ē · c."""
    return compute_mean(E, len(c)) @ c


# Arch-I, Arch-II and Arch-III


def apply_head(z: Vector, p: Parameters) -> float:
    """Return w · relu(W z + b) + b′."""
    return (p["head.w"] @ relu(p["head.W"] @ z + p["head.b"]) + p["head.b_out"]).item()  # Reading B3


def run_lstm(xs: Text, p: Parameters) -> Vector:
    """Return the state after the last word (reading B4)."""

    def compute_gate(index: int, x: Vector, h: Vector) -> Vector:
        name = f"lstm.gates.{index}"
        W = np.hstack([p[f"{name}.{symbol}"] for symbol in "WV" if f"{name}.{symbol}" in p])
        return W @ x + p[f"{name}.U"] @ h + p[f"{name}.b"]

    h = memory = np.zeros(len(p["lstm.gates.0.b"]))
    for x in xs:
        i, f, g, o = (compute_gate(index, x, h) for index in range(4))
        memory = sigmoid(f) * memory + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(memory)
    return h


def score_arch1(E: Text, c: Vector, p: Parameters) -> float:
    """Return s for z = [ē; c]."""
    return apply_head(concatenate(compute_mean(E, len(c)), c), p)


def score_arch2(E: Text, c: Vector, p: Parameters) -> float:
    """Return s for z = [LSTM(E); c]."""
    return apply_head(concatenate(run_lstm(E, p), c), p)


def score_arch3(E: Text, c: Vector, p: Parameters) -> float:
    """Return s for z = LSTM([e_1; c] … [e_n; c])."""
    return apply_head(run_lstm([concatenate(e, c) for e in E], p), p)


# DAZER


def compute_dazer_hidden(E: Text, c: Vector, p: Parameters) -> Vector:
    """Return h."""
    filters = len(p["convolution.b"])
    pooled_count = p["relevance.W"].shape[1] // filters
    taps = p["convolution.g"].reshape(-1, filters, 3 * len(c))
    y = apply_convolution([concatenate(e, c * e, c - e) for e in E], list(taps), p["convolution.b"])
    G = sigmoid(p["relevance.W_g"] @ c + p["relevance.b_g"])
    pooled = []
    for f in range(filters):
        descending = sorted(((G * y_i)[f] for y_i in y), reverse=True)
        pooled += [*descending, *[0] * pooled_count][:pooled_count]  # Reading B5
    return np.tanh(p["relevance.W"] @ pooled + p["relevance.b"])


def score_dazer(E: Text, c: Vector, p: Parameters) -> float:
    """Return s before its tanh (reading B6)."""
    return (p["relevance.w"] @ compute_dazer_hidden(E, c, p) + p["relevance.b_out"]).item()


def compute_hinge(positive: float, negative: float) -> float:
    """Return the hinge loss of two scores before their tanh."""
    return max(0, 1 - math.tanh(positive) + math.tanh(negative))


def compute_adversary_loss(h: Vector, topic: int, seen: Sequence[int], p: Parameters) -> float:
    """Return the cross-entropy of predicting a positive pair's topic from its h."""
    probabilities = softmax([p["adversary.W_a"][j] @ h + p["adversary.b_a"][j] for j in seen])
    return -math.log(probabilities[seen.index(topic)])


def compute_dazer_l2(p: Parameters) -> float:
    """Return ½ Σ W², without the biases and the adversary."""
    return sum((p[name] ** 2).sum() for name in ("convolution.g", "relevance.W_g", "relevance.W", "relevance.w")) / 2


# ZAGCNN

ACTIVATIONS: dict[str, Callable[[Vector], Vector]] = {"relu": relu, "tanh": np.tanh}


def define_graph_convolution(
    c: Callable[[int], Vector], parents: Sequence[Sequence[int]], f: str, p: Parameters
) -> Callable[[int, int], Vector]:
    """Return the function v(topic, layer)."""
    children: list[list[int]] = [[] for _ in parents]
    for child, topic_parents in enumerate(parents):
        for parent in topic_parents:
            children[parent].append(child)

    @cache
    def compute_v(topic: int, layer: int) -> Vector:
        if layer == 0:
            return c(topic)
        W_s, W_p, W_c, b = (p[f"layers.{layer - 1}.{name}"] for name in ("W_s", "W_p", "W_c", "b"))
        parent_mean, child_mean = (
            compute_mean([compute_v(j, layer - 1) for j in linked[topic]], len(b)) for linked in (parents, children)
        )
        return ACTIVATIONS[f](W_s @ compute_v(topic, layer - 1) + W_p @ parent_mean + W_c @ child_mean + b)

    return compute_v


def score_zagcnn(E: Text, c: Vector, v: Vector, f: str, p: Parameters) -> float:
    """Return s."""
    g = p["convolution.g"]
    d = [np.tanh(y) for y in apply_convolution(E, np.hsplit(g, g.shape[1] // len(c)), p["convolution.b"])]
    m = [np.tanh(p["attention.W_d"] @ d_i + p["attention.b_d"]) for d_i in d]
    a = softmax([m_i @ c for m_i in m])
    r = sum_weighted(a, d, len(g))
    return ACTIVATIONS[f](p["attention.W_o"] @ r + p["attention.b_o"]) @ concatenate(c, v) + p["attention.b"][0]


# The n-gram match, for lower-case text whose words and runs of Chinese are separated by spaces


def count_ngrams(text: str) -> Counter[str]:
    """Count the character n-grams of `text`."""
    counts: Counter[str] = Counter()
    for word in text.split():
        piece = f" {word} " if word.isascii() else word
        sizes = (3, 4, 5) if word.isascii() else (1, 2)
        counts.update(piece[i : i + size] for size in sizes for i in range(len(piece) - size + 1))
    return counts


def compute_ngram_cosine(title: str, name: str, fitted: Sequence[str]) -> float:
    """Return the cosine of two TF-IDF vectors, with document frequencies from `fitted`."""

    def compute_idf(gram: str) -> float:
        return 1 + math.log((1 + len(fitted)) / (1 + sum(gram in count_ngrams(text) for text in fitted)))

    a, b = (
        {gram: (1 + math.log(n)) * compute_idf(gram) for gram, n in count_ngrams(text).items()}
        for text in (title, name)
    )
    return sum(a[gram] * b[gram] for gram in a if gram in b) / (math.hypot(*a.values()) * math.hypot(*b.values()))
