"""The poster's equations in float64, for one document at a time, with loops and full Sim and Sub matrices."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from here_gluon.verify.here.reference import sigmoid

type Weights = Mapping[str, np.ndarray]
type Words = Sequence[int]

FEATURES = {
    "jman": ("c_t", "c_ta", "c_a"),
    "jman-s": ("c_t", "c_ta", "c_a"),
    "jman-s-tg": ("c_t", "c_a"),
    "jman-s-att": ("c_t", "c_ta"),
    "han": ("c_a",),
}


class Document(NamedTuple):
    title: Words
    sentences: Sequence[Words]


class Limits(NamedTuple):
    title: int
    sentences: int
    words: int


def select_block(p: Weights, block: str) -> Weights:
    """Return the parameters of `block`, without its prefix."""
    return {name.removeprefix(f"{block}."): x for name, x in p.items() if name.startswith(f"{block}.")}


def run_gru(xs: np.ndarray, p: Weights) -> np.ndarray:
    """Return every state of one direction."""
    size = p["U"].shape[1]
    W_r, W_z, W_h = np.split(p["W"], 3)
    U_r, U_z, U_h = np.split(p["U"], 3)
    b_r, b_z, b_h = np.split(p["b"], 3)
    h = np.zeros(size)
    states = np.zeros((len(xs), size))
    for i, x in enumerate(xs):
        r = sigmoid(W_r @ x + U_r @ h + b_r)
        z = sigmoid(W_z @ x + U_z @ h + b_z)
        h_tilde = np.tanh(W_h @ x + r * (U_h @ h) + b_h)
        states[i] = h = (1 - z) * h + z * h_tilde
    return states


def run_bi_gru(xs: np.ndarray, p: Weights) -> np.ndarray:
    """Return [forward state; backward state] at every position."""
    return np.hstack([run_gru(xs, select_block(p, "forwards")), run_gru(xs[::-1], select_block(p, "backwards"))[::-1]])


def apply_attention(h: np.ndarray, query: np.ndarray, p: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Return c and α."""
    exponentials = np.array([np.exp(query @ np.tanh(p["W"] @ h_i + p["b"])) for h_i in h])
    alpha = exponentials / exponentials.sum()
    return alpha @ h, alpha


def encode_words(xs: np.ndarray, p: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Return c_t or c_s, and α."""
    return apply_attention(
        run_bi_gru(xs, select_block(p, "gru")), p["attention.context"][0], select_block(p, "attention")
    )


def truncate_document(name: str, document: Document, limits: Limits) -> Document:
    """Return the words that the model `name` reads."""
    title = list(document.title[: limits.title])
    sentences = list(document.sentences)
    if name == "bigru":
        return Document(
            [*title, *(w for sentence in sentences for w in sentence)][: limits.sentences * limits.words], []
        )
    if len(sentences) == 1:
        sentences = [sentences[0][i : i + limits.words] for i in range(0, len(sentences[0]), limits.words)]
    if name == "han":
        sentences = [title, *sentences]
        title = []
    return Document(title, [sentence[: limits.words] for sentence in sentences if sentence][: limits.sentences])


def compute_features(name: str, document: Document, p: Weights) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return c_d, and the α of each of its vectors and, concatenated, of the sentences' words ("c_s")."""
    e = p["words.table"]
    if name == "bigru":
        h = run_bi_gru(e[list(document.title)], select_block(p, "gru"))
        size = h.shape[1] // 2
        return np.append(h[-1, :size], h[0, size:]) if len(h) else np.zeros(2 * size), {}

    pooled = {}
    body = select_block(p, "body_attention")
    sentences = [
        encode_words(e[list(sentence)], select_block(p, "sentence_encoder")) for sentence in document.sentences
    ]
    h = run_bi_gru(np.array([c_s for c_s, _ in sentences]), select_block(p, "body_gru"))
    if "c_t" in FEATURES[name]:
        pooled["c_t"] = encode_words(e[list(document.title)], select_block(p, "title_encoder"))
    if "c_ta" in FEATURES[name]:
        pooled["c_ta"] = apply_attention(h, pooled["c_t"][0], body)
    if "c_a" in FEATURES[name]:
        pooled["c_a"] = apply_attention(h, body["context"][0], body)
    alphas = {symbol: alpha for symbol, (_, alpha) in pooled.items()}
    alphas["c_s"] = np.array([weight for _, alpha in sentences for weight in alpha])
    return np.concatenate([pooled[symbol][0] for symbol in FEATURES[name]]), alphas


def compute_logits(c_d: np.ndarray, p: Weights) -> np.ndarray:
    """Return W c_d + b."""
    return p["output.W"] @ c_d + p["output.b"]


def compute_cross_entropy(s: np.ndarray, label_sets: Sequence[Words], seen: Words) -> float:
    """Return L_CE over the seen topics."""
    return -sum(np.log(s[d, j] if j in y else 1 - s[d, j]) for d, y in enumerate(label_sets) for j in seen)


def compute_sim_matrix(vectors: np.ndarray) -> np.ndarray:
    """Return Sim_jk = (1 + cosine) / 2."""
    return np.array([[(1 + u @ v / np.sqrt((u @ u) * (v @ v))) / 2 for v in vectors] for u in vectors])


def compute_sub_matrix(parents: Sequence[Words]) -> np.ndarray:
    """Return Sub_jk = 1 where j is a child of k."""
    return np.array([[float(k in topic_parents) for k in range(len(parents))] for topic_parents in parents])


def compute_l_sim(s: np.ndarray, label_sets: Sequence[Words], Sim: np.ndarray) -> float:
    """Return L_sim."""
    return sum(Sim[j, k] * abs(s[d, j] - s[d, k]) ** 2 for d, y in enumerate(label_sets) for j in y for k in y) / 2


def compute_l_sub(s: np.ndarray, label_sets: Sequence[Words], Sub: np.ndarray, is_rounded: bool) -> float:
    """Return L_sub."""
    R = np.round(s) if is_rounded else s
    return sum(Sub[j, k] * R[d, j] * (1 - R[d, k]) for d, y in enumerate(label_sets) for j in y for k in y) / 2


def compute_l2(p: Weights) -> float:
    """Return ½ Σ θ²."""
    return sum((x**2).sum() for x in p.values()) / 2
