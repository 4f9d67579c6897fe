"""HERE as the paper prints it: float64, one word and one pair at a time, nothing factored, batched or padded.

It imports nothing of the product. `p` holds the parameters under the paper's symbols, as the npz export names them.
A text is the list of its words' vectors. "Reading n" refers to docs/paper.md.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

Vector = np.ndarray
Text = Sequence[Vector]
Parameters = Mapping[str, np.ndarray]


def relu(x: Vector) -> Vector:
    """σ of Eqs. 1, 6, 7, 9, 11 and 13."""
    return np.maximum(x, 0)


def sigmoid(x: Any) -> Any:
    """σ of Eqs. 2 and 4."""
    return 1 / (1 + np.exp(-x))


def concatenate(*parts: Vector) -> Vector:
    """⊕"""
    return np.concatenate(parts)


def softmax(x: Sequence[float]) -> Vector:
    """exp(x_j) / Σ_i exp(x_i)"""
    return np.exp(x) / np.exp(x).sum()


def sum_weighted(weights: Any, vectors: Text, k: int) -> Vector:
    """Σ_j weight_j * vector_j. An empty sum is zero (reading 7)."""
    return sum((weight * vector for weight, vector in zip(weights, vectors, strict=True)), np.zeros(k))


# Section 3.2: topic information fusion


def compute_name_mean(E_n: Text, k: int) -> Vector:
    """Return tⁿ."""
    return sum_weighted([1 / len(E_n) for _ in E_n], E_n, k)


def compute_eq1(t_n: Vector, E_d: Text, p: Parameters) -> tuple[Vector, Vector]:
    """Return tᵈ and α."""
    h = [relu(p["W1"] @ concatenate(t_n, e_j) + p["b1"]) for e_j in E_d]
    d = [(p["W2"] @ h_j + p["b2"]).item() for h_j in h]
    alpha = softmax(d)
    t_d = sum_weighted(alpha, E_d, len(t_n))
    return t_d, alpha


def compute_eq2(t_n: Vector, t_d: Vector, p: Parameters, description_gate: str = "name") -> Vector:
    """Return t."""
    G_n = sigmoid(p["W3"] @ t_n + p["b3"])
    G_d = sigmoid(p["W4"] @ (t_n if description_gate == "name" else t_d) + p["b4"])  # Reading 1
    return G_n * t_n + G_d * t_d


# Section 3.3: information propagation


def compute_eq3(t: Vector, t_j: Vector) -> Vector:
    """Return h_j."""
    return concatenate(t, t_j, t - t_j, t * t_j)


def compute_eq4(h: Sequence[Vector], t_f: Sequence[Vector], W: np.ndarray, b: Vector) -> tuple[Vector, list[Vector]]:
    """Return t_l and each a_j, from each edge's h_j and source t_j."""
    a = [sigmoid(W @ h_j + b) for h_j in h]
    t_l = sum_weighted(a, t_f, len(b))
    return t_l, a


def compute_eq5(t: Vector, t_L: Vector) -> Vector:
    """Return t′."""
    return t + t_L


# Section 3.4: question encoder


def compute_eq6(E_q: Text, g: np.ndarray, c: Vector) -> list[Vector]:
    """Return one convolution's output for each word."""
    k, o, _ = g.shape
    left = (o - 1) // 2  # Reading 4
    padded = [np.zeros(k)] * left + list(E_q) + [np.zeros(k)] * (o - 1 - left)
    return [relu(sum(g[:, x, :] @ padded[i + x] for x in range(o)) + c) for i in range(len(E_q))]


def compute_eq7(e: Vector, levels: Sequence[Vector], p: Parameters) -> Vector:
    """Return ẽ of one word."""
    return relu(p["W5"] @ concatenate(e, *levels) + p["b5"])


def compute_eq8(pos: int, k: int) -> Vector:
    """Return p of one position."""
    encoding = []
    for j in range(math.ceil(k / 2)):
        encoding += [math.sin(pos / 10000 ** (2 * j / k)), math.cos(pos / 10000 ** (2 * j / k))]
    return np.array(encoding[:k])


def compute_eq9(e_tilde: Vector, position: Vector, p: Parameters) -> Vector:
    """Return ẽ′ of one word."""
    return relu(p["W6"] @ (e_tilde + position) + p["b6"])


def compute_eq10(e_tilde_prime: Vector, e: Vector, p: Parameters) -> Vector:
    """Return e′ of one word."""
    x = e_tilde_prime + e
    return p["gain"] * (x - x.mean()) / math.sqrt(x.var() + 1e-5) + p["shift"]  # Reading 5


def encode_question(E_q: Text, m: int, p: Parameters) -> list[Vector]:
    """Eqs. 6 to 10: return e′ of each word."""
    levels = [compute_eq6(E_q, p[f"g{j}"], p[f"c{j}"]) for j in range(1, m + 1)]
    encoded = []
    for i, e in enumerate(E_q):  # Positions count from 0 (reading 5).
        e_tilde = compute_eq7(e, [level[i] for level in levels], p)
        encoded.append(compute_eq10(compute_eq9(e_tilde, compute_eq8(i, len(e)), p), e, p))
    return encoded


# Section 3.5: interaction module


def compute_eq11(t_prime: Vector, E_prime: Text, p: Parameters) -> tuple[Vector, Vector]:
    """Return q and β."""
    h = [relu(p["W7"] @ concatenate(t_prime, e_i) + p["b7"]) for e_i in E_prime]
    r = [(p["W8"] @ h_i + p["b8"]).item() for h_i in h]
    beta = softmax(r)
    q = sum_weighted(beta, E_prime, len(t_prime))
    return q, beta


def compute_eq12(q: Vector, t_prime: Vector) -> Vector:
    """Return q_inter."""
    return concatenate(q, t_prime, q - t_prime, q * t_prime)


def compute_eq13(q_inter: Vector, p: Parameters) -> float:
    """Return s."""
    h_q = relu(p["W9"] @ q_inter + p["b9"])
    return (p["W10"] @ h_q + p["b10"]).item()


# Section 3.6: loss


def compute_eq14(s: Any, y: Any) -> float:
    """Return the loss."""
    probabilities = [sigmoid(s_i) for s_i in s]  # Reading 6
    return -sum(y_i * math.log(s_i) + (1 - y_i) * math.log(1 - s_i) for s_i, y_i in zip(probabilities, y, strict=True))


# Section 4.2: metrics, under reading 16


def compute_eq15(rankings: Sequence[Sequence[Any]], gold: Sequence[set[Any]]) -> float:
    """Return P@5."""
    total = 0.0
    for pos in (1, 2, 3, 4, 5):
        is_correct = [
            len(ranked) >= pos and ranked[pos - 1] in topics for ranked, topics in zip(rankings, gold, strict=True)
        ]
        precision_at_pos = sum(is_correct) / len(is_correct)
        total += precision_at_pos / math.log(pos + 1)
    return total


def compute_recall(rankings: Sequence[Sequence[Any]], gold: Sequence[set[Any]]) -> float:
    """Return R@5."""
    retrieved = sum(len(set(ranked[:5]) & topics) for ranked, topics in zip(rankings, gold, strict=True))
    return retrieved / sum(len(topics) for topics in gold)


def compute_eq16(P: float, R: float) -> float:
    """Return F1."""
    return P * R / (P + R)


class ReferenceModel:
    """The whole model of Fig. 2. Texts are lists of rows of p["embedding"], and topics are numbered."""

    def __init__(self, p: Parameters, settings: Mapping[str, Any], names: Any, descriptions: Any, parents: Any) -> None:
        self.p = p
        self.settings = settings
        self.k = p["embedding"].shape[1]
        self.names = names
        self.descriptions = descriptions
        self.parents = parents
        self._t_l_cache: dict[tuple[int, int], Vector] = {}

    def embed_words(self, words: Sequence[int], limit: str) -> list[Vector]:
        """Return the vectors of a text, truncated to the setting named `limit`."""
        return [self.p["embedding"][word].astype(np.float64) for word in words[: self.settings[limit]]]

    def fuse_topic(self, topic: int) -> Vector:
        """Eqs. 1 and 2: return t."""
        t_n = compute_name_mean(self.embed_words(self.names[topic], "name_words"), self.k)
        if not self.settings["descriptions"]:  # w/o des (reading 3)
            return t_n
        description = self.descriptions[topic] or self.names[topic]  # Section 4.3
        t_d, _ = compute_eq1(t_n, self.embed_words(description, "description_words"), self.p)
        if not self.settings["highway"]:  # w/o HN
            return t_n + t_d
        return compute_eq2(t_n, t_d, self.p, self.settings["description_gate"])

    def compute_t_l(self, topic: int, layer: int) -> Vector:
        """Return t_l, with t_0 = t (reading 2)."""
        if (topic, layer) not in self._t_l_cache:
            if layer == 0:
                t_l = self.fuse_topic(topic)
            else:
                t_f = [self.compute_t_l(source, layer - 1) for source in (topic, *self.parents[topic])]
                h = [compute_eq3(t_f[0], t_j) for t_j in t_f]  # j = 0 is the self-loop.
                t_l, _ = compute_eq4(h, t_f, self.p[f"Wp{layer}"], self.p[f"bp{layer}"])
            self._t_l_cache[topic, layer] = t_l
        return self._t_l_cache[topic, layer]

    def compute_t_prime(self, topic: int) -> Vector:
        """Eqs. 1 to 5: return t′."""
        if not self.settings["dag"]:  # w/o dag
            return self.compute_t_l(topic, 0)
        t_L = self.compute_t_l(topic, self.settings["layers"])
        return compute_eq5(self.compute_t_l(topic, 0), t_L) if self.settings["shortcut"] else t_L  # or w/o short-cut

    def compute_scores(self, question: Sequence[int], topics: Any) -> list[float]:
        """Return s for each pair of this question and a topic."""
        E_prime = encode_question(self.embed_words(question, "question_words"), len(self.settings["widths"]), self.p)
        s = []
        for topic in topics:
            t_prime = self.compute_t_prime(topic)
            q, _ = compute_eq11(t_prime, E_prime, self.p)
            s.append(compute_eq13(compute_eq12(q, t_prime), self.p))
        return s
