"""Compares each block of a model with its equation, on random inputs, so that a fault shows in its own row.

Each function takes the block, with whatever weights it has, the model that holds it, and a seed for the inputs.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from here_gluon.models.batching import build_segments, pad, round_up_to_bucket
from here_gluon.models.here.dag_batch import build_edges
from here_gluon.models.here.model import Here
from here_gluon.models.here.question_encoder import build_question_batch
from here_gluon.ragged import Ragged
from here_gluon.runtime import HybridBlock
from here_gluon.verify.harness import Outcome, Values, compare_graph, merge_outcomes, sample_normal
from here_gluon.verify.here import reference
from here_gluon.verify.here.cases import QUESTIONS, TOPICS, WORD_COUNT

ROW_COUNT = 5
WORD_SCALE = 0.5  # The size of a component of a trained word vector.


def _sample_rows(seed: int, index: int, row_count: int, width: int) -> np.ndarray:
    return WORD_SCALE * sample_normal(10 * seed + index, row_count, width)


def _sample_word_vectors(seed: int, k: int) -> np.ndarray:
    return np.vstack([np.zeros((1, k), np.float32), _sample_rows(seed, 0, WORD_COUNT - 1, k)])


def _compare_block(block: HybridBlock, inputs: Sequence[Any], expected: Any, **variables: np.ndarray) -> Outcome:
    return compare_graph(block, lambda F, *tensors: block(*tensors), inputs, expected, variables)


def _compare_rows(block: HybridBlock, equation: Callable[..., Any], k: int, seed: int, scale: float = 1) -> Outcome:
    """For a block of two (rows, k) inputs, and `equation(x, y, p)` of two vectors."""
    x = scale * _sample_rows(seed, 1, ROW_COUNT, k)
    y = scale * _sample_rows(seed, 2, ROW_COUNT, k)

    def compute_expected(p: Values) -> Any:
        return [equation(x_i, y_i, p) for x_i, y_i in zip(p["x"], p["y"], strict=True)]

    return _compare_block(block, (x, y), compute_expected, x=x, y=y)


def _compare_attention(
    block: HybridBlock, equation: Callable[..., Any], texts: list[list[int]], k: int, seed: int
) -> Outcome:
    """Eqs. 1 and 11: the weighted sums and the weights."""
    t = _sample_rows(seed, 1, round_up_to_bucket(len(texts)), k)
    e = _sample_word_vectors(seed, k)

    def compute_expected(p: Values) -> tuple[Any, Any]:
        sums, weights = zip(*(equation(p["t"][row], p["e"][text], p) for row, text in enumerate(texts)), strict=True)
        return list(sums), np.concatenate(weights)[:, None]

    return _compare_block(block, (t, e, build_segments(Ragged.from_rows(texts))), compute_expected, t=t, e=e)


def check_name_mean(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """Names that are empty, and that repeat a word."""
    e = _sample_word_vectors(seed, model.k)

    def compute_expected(p: Values) -> Any:
        return [reference.compute_name_mean(list(p["e"][name]), model.k) for name in TOPICS.names]

    return _compare_block(block, (e, build_segments(Ragged.from_rows(TOPICS.names))), compute_expected, e=e)


def check_eq1(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """Descriptions of 0 to 7 words."""
    return _compare_attention(block, reference.compute_eq1, TOPICS.descriptions, model.k, seed)


def check_eq2(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """G_d reads what the model's `description_gate` says."""
    gate = model.settings.description_gate
    return _compare_rows(block, lambda t_n, t_d, p: reference.compute_eq2(t_n, t_d, p, gate), model.k, seed)


def check_eq3(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """Random pairs of a topic and a source."""
    return _compare_rows(block, lambda t, t_j, p: reference.compute_eq3(t, t_j), model.k, seed)


def check_eq4(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """On the edges that DAG batching builds, so a missing self-loop shows here."""
    edges, _ = build_edges(Ragged.from_rows(TOPICS.parents), np.arange(len(TOPICS.parents)))
    t = _sample_rows(seed, 1, len(TOPICS.parents), model.k)
    sources = Ragged.from_rows([topic, *parents] for topic, parents in enumerate(TOPICS.parents))
    h = _sample_rows(seed, 2, len(edges.targets), 4 * model.k)

    def compute_expected(p: Values) -> tuple[Any, Any]:
        h_by_topic = [list(rows) for rows in np.split(p["h"], sources.offsets[1:])]
        t_by_topic = [list(p["t"][rows]) for rows in sources]
        outputs = [reference.compute_eq4(*x, p["W"], p["b"]) for x in zip(h_by_topic, t_by_topic, strict=False)]
        return [t_l for t_l, _ in outputs], [a_j for _, a in outputs for a_j in a]

    def run_block(F: Any, h: Any, t: Any, incoming: Any) -> Any:
        return block(h, F.take(t, incoming.members), incoming)

    return compare_graph(block, run_block, (h, t, edges.incoming), compute_expected, {"h": h, "t": t})


def check_eq5(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """Random t and t_L."""
    return _compare_rows(block, lambda t, t_L, p: reference.compute_eq5(t, t_L), model.k, seed)


def check_eq6(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """Questions that are shorter and longer than the filters."""
    e = _sample_word_vectors(seed, model.k)
    batch = build_question_batch(Ragged.from_rows(QUESTIONS), [block.g.shape[1]])

    def compute_expected(p: Values) -> Any:
        return [word for question in QUESTIONS for word in reference.compute_eq6(list(e[question]), p["g"], p["c"])]

    return _compare_block(block, (e[batch.vectors.ids], batch.windows[0]), compute_expected)


def check_eq7(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """One level for each of the model's widths."""
    e = _sample_rows(seed, 0, ROW_COUNT, model.k)
    levels = {f"level {j}": _sample_rows(seed, j, ROW_COUNT, model.k) for j in range(1, len(model.settings.widths) + 1)}

    def compute_expected(p: Values) -> Any:
        return [reference.compute_eq7(p["e"][i], [p[level][i] for level in levels], p) for i in range(ROW_COUNT)]

    return _compare_block(block, (e, list(levels.values())), compute_expected, e=e, **levels)


def check_eq8(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """Every position up to `question_words`."""
    positions = np.arange(model.settings.question_words)
    return _compare_block(block, (positions,), lambda p: [reference.compute_eq8(pos, model.k) for pos in positions])


def check_eq9(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """Random ẽ and p."""
    return _compare_rows(block, reference.compute_eq9, model.k, seed)


def check_eq10(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """Also on small inputs, where ε matters."""
    return merge_outcomes(*(_compare_rows(block, reference.compute_eq10, model.k, seed, x) for x in (1, 0.005)))


def check_eq11(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """Questions of 0 to 8 words, each in two pairs."""
    return _compare_attention(block, reference.compute_eq11, QUESTIONS * 2, model.k, seed)


def check_eq12(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """Random q and t′."""
    return _compare_rows(block, lambda q, t_prime, p: reference.compute_eq12(q, t_prime), model.k, seed)


def check_eq13(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """Random q_inter."""
    x = _sample_rows(seed, 1, ROW_COUNT, 4 * model.k)
    return _compare_block(block, (x,), lambda p: [reference.compute_eq13(row, p) for row in p["q_inter"]], q_inter=x)


def check_eq14(block: HybridBlock, model: Here, seed: int) -> Outcome:
    """With padding, which the mask must exclude."""
    y = np.array([1.0, 0, 0, 1, 1, 0, 1, 0, 0, 1])
    s = 4 * sample_normal(seed, round_up_to_bucket(len(y)))
    inputs = (s, pad(y), pad(np.ones(len(y))))
    return _compare_block(block, inputs, lambda p: reference.compute_eq14(p["s"][: len(y)], y), s=s)
