"""The JMAN family against its float64 reference."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from here_gluon.models.batching import Segments, build_segments
from here_gluon.models.jman.blocks import Attention, BidirectionalGru, WordEncoder
from here_gluon.models.jman.family import SetModel
from here_gluon.models.jman.model import Jman
from here_gluon.models.jman.regularizers import Similarity, Subsumption, list_similar_pairs, list_subsumed_pairs
from here_gluon.models.jman.schedule import reduce_learning_rate_on_plateau
from here_gluon.models.jman.settings import FamilySettings
from here_gluon.ragged import Ragged
from here_gluon.runtime import Ops, Tensor
from here_gluon.verify.harness import (
    Check,
    Outcome,
    Values,
    compare_arrays,
    compare_graph,
    compare_scores,
    get_float64_weights,
    merge_outcomes,
    randomize_parameters,
    sample_normal,
)
from here_gluon.verify.here.reference import sigmoid
from here_gluon.verify.jman import reference
from here_gluon.verify.jman.cases import (
    DOCUMENTS,
    HIDDEN_SIZE,
    LABEL_SETS,
    LIMITS,
    MODELS,
    PARENTS,
    PENALTIES,
    SEEN,
    SEQUENCES,
    K,
    build_questions,
    create_label_vectors,
    create_small_model,
    create_topics,
)


def _build_sequences() -> Segments:
    return build_segments(Ragged.from_rows(SEQUENCES), len(SEQUENCES))


def _stack_outputs(results: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Convert each sequence's c and α to the blocks' layout."""
    return np.array([c for c, _ in results]), np.concatenate([alpha for _, alpha in results])[:, None]


def check_gru() -> Outcome:
    """Compare every state. The size exceeds one vector of the CPU kernel."""
    table = sample_normal(0, 6, K)
    block = randomize_parameters(BidirectionalGru(K, 18))
    return compare_graph(
        block,
        lambda F, table, sequences: block(table, sequences),
        (table, _build_sequences()),
        lambda p: np.vstack([reference.run_bi_gru(p["x"][rows], p) for rows in SEQUENCES]),
        variables={"x": table},
    )


def check_word_attention() -> Outcome:
    """Compare c and α of a WordEncoder."""
    table = sample_normal(0, 6, K)
    block = randomize_parameters(WordEncoder(K, HIDDEN_SIZE))
    return compare_graph(
        block,
        lambda F, table, sequences: tuple(block(table, sequences)),
        (table, _build_sequences()),
        lambda p: _stack_outputs([reference.encode_words(p["x"][rows], p) for rows in SEQUENCES]),
        variables={"x": table},
    )


def check_sentence_attention(is_guided: bool) -> Outcome:
    """Compare c and α, with c_t or the context vector as the query."""
    block = randomize_parameters(Attention(4 * HIDDEN_SIZE, 2 * HIDDEN_SIZE, has_context=not is_guided))
    states = sample_normal(0, 6, 4 * HIDDEN_SIZE)
    c_t = sample_normal(1, len(SEQUENCES), 2 * HIDDEN_SIZE)

    def run_forward(F: Ops, states: Tensor, c_t: Tensor, sequences: Segments) -> tuple[Tensor, ...]:
        h = F.take(states, sequences.members)
        operands = F, h, block.compute_keys(F, h), sequences
        return tuple(block.pool_by_query(*operands, c_t) if is_guided else block.pool_by_context(*operands))

    def compute_expected(p: Values) -> tuple[np.ndarray, np.ndarray]:
        queries = p["c_t"] if is_guided else [p["context"][0]] * len(SEQUENCES)
        return _stack_outputs(
            [reference.apply_attention(p["h"][rows], q, p) for rows, q in zip(SEQUENCES, queries, strict=True)]
        )

    variables = {"h": states} | ({"c_t": c_t} if is_guided else {})
    return compare_graph(block, run_forward, (states, c_t, _build_sequences()), compute_expected, variables)


def check_similarity() -> Outcome:
    """Compare L_sim."""
    logits = sample_normal(0, len(LABEL_SETS), len(PARENTS))
    block = Similarity()
    Sim = reference.compute_sim_matrix(create_label_vectors())
    return compare_graph(
        block,
        lambda F, logits, pairs: block(logits, pairs),
        (logits, list_similar_pairs(Ragged.from_rows(LABEL_SETS), create_label_vectors())),
        lambda p: reference.compute_l_sim(sigmoid(p["logits"]), LABEL_SETS, Sim),
        variables={"logits": logits},
    )


def check_subsumption(is_rounded: bool) -> Outcome:
    """Compare L_sub on several samples: the rounded form is a small count, which a fault can leave unchanged."""
    block = Subsumption(is_rounded)
    Sub = reference.compute_sub_matrix(PARENTS)

    def compare_sample(seed: int) -> Outcome:
        logits = sample_normal(seed, len(LABEL_SETS), len(PARENTS))
        return compare_graph(
            block,
            lambda F, logits, pairs: block(logits, pairs),
            (logits, list_subsumed_pairs(Ragged.from_rows(LABEL_SETS), Ragged.from_rows(PARENTS))),
            lambda p: reference.compute_l_sub(sigmoid(p["logits"]), LABEL_SETS, Sub, is_rounded),
            variables={"logits": logits},
        )

    return merge_outcomes(*map(compare_sample, range(5)))


def _encode_documents(name: str, p: Values) -> list[tuple[np.ndarray, dict[str, np.ndarray]]]:
    return [reference.compute_features(name, reference.truncate_document(name, x, LIMITS), p) for x in DOCUMENTS]


def check_loss(name: str, **changes: Any) -> Outcome:
    """Compare the whole loss and its gradients, with dropout."""
    model = create_small_model(name, **changes)
    dropout_mask = 2 * (sample_normal(4, len(DOCUMENTS), model.feature_count) > 0).astype(np.float32)
    Sim = reference.compute_sim_matrix(create_label_vectors())
    Sub = reference.compute_sub_matrix(PARENTS)

    def compute_expected(p: Values) -> float:
        features = np.array([c_d for c_d, _ in _encode_documents(name, p)]) * dropout_mask
        s = sigmoid(np.array([reference.compute_logits(c_d, p) for c_d in features]))
        total = reference.compute_cross_entropy(s, LABEL_SETS, SEEN)
        total += PENALTIES["l2"] * len(DOCUMENTS) * reference.compute_l2(p)
        if name == "jman":
            total += PENALTIES["lambda_sim"] * reference.compute_l_sim(s, LABEL_SETS, Sim)
            total += PENALTIES["lambda_sub"] * reference.compute_l_sub(s, LABEL_SETS, Sub, "subsumption" not in changes)
        return total

    batch = model.build_labelled_batch(
        build_questions(DOCUMENTS), Ragged.from_rows(LABEL_SETS), create_topics(), dropout_mask
    )
    return compare_graph(model, model.compute_loss, (batch,), compute_expected)


def check_model(name: str) -> Outcome:
    """Compare the loss and the ranker's scores."""
    model = create_small_model(name)
    candidates = np.array([0, 2, 3, 5])
    p = get_float64_weights(model)
    expected = [reference.compute_logits(c_d, p)[candidates] for c_d, _ in _encode_documents(name, p)]
    ranking = compare_scores(
        model, lambda: model.ranker(create_topics()).scores(build_questions(DOCUMENTS), candidates), expected
    )
    return merge_outcomes(check_loss(name), ranking)


def check_attention_weights() -> Outcome:
    """Compare each document's four attentions, computed in one batch."""
    model = create_small_model("jman")
    actual = model.compute_attention_batch(build_questions(DOCUMENTS))
    outcomes = []
    for weights, (_, alphas) in zip(actual, _encode_documents("jman", get_float64_weights(model)), strict=True):
        arrays: list[Any] = [
            weights.title_weights,
            *(weights.word_weights or []),
            weights.sentence_weights,
            weights.guided_weights,
        ]
        if len(expected := np.concatenate([alphas[symbol] for symbol in ("c_t", "c_s", "c_a", "c_ta")])):
            outcomes.append(compare_arrays(np.concatenate(arrays), expected))
    return merge_outcomes(*outcomes)


def check_schedule() -> Outcome:
    """With a loss that rises at every second epoch, the ninth halving takes 0.01 below 2e-5."""
    history = [{"loss": 0.0, "valid_loss": float(epoch % 2)} for epoch in range(18)]
    decisions = [reduce_learning_rate_on_plateau(history[:count], FamilySettings()) for count in range(1, 19)]
    return merge_outcomes(
        compare_arrays([0.01 / x.learning_rate for x in decisions], [2 ** (count // 2) for count in range(1, 19)]),
        compare_arrays([x.should_stop for x in decisions], [False] * 17 + [True]),
    )


def list_checks() -> list[Check]:
    """Return the JMAN family's rows of the table."""
    differentiable = partial(check_loss, "jman", subsumption="differentiable")
    readings = {"jman": "readings J3-J5, J7, J8", "han": "readings J3-J6", "bigru": "readings J4-J6"}
    return [
        Check("Bi-GRU, h_i and h_r", "reading J1", BidirectionalGru, check_gru),
        Check("Word attention, c_t and c_s", "reading J2", WordEncoder, check_word_attention),
        Check(
            "Sentence attention, c_a",
            "readings J2, J3",
            Attention.pool_by_context,
            partial(check_sentence_attention, False),
        ),
        Check(
            "Title-guided attention, c_ta",
            "readings J2, J3",
            Attention.pool_by_query,
            partial(check_sentence_attention, True),
        ),
        Check("L_sim", "reading J7", Similarity, check_similarity),
        Check("L_sub, rounded", "reading J8", Subsumption, partial(check_subsumption, True)),
        Check("L_sub, differentiable", "reading J8", Subsumption, partial(check_subsumption, False)),
        *(
            Check(
                f"{name}, loss and scores",
                readings.get(name, "readings J3-J5"),
                model_class,
                partial(check_model, name),
            )
            for name, model_class in MODELS.items()
        ),
        Check("jman, loss with differentiable L_sub", "reading J8", Jman.compute_label_loss, differentiable),
        Check("Attention that explain shows", "as printed", SetModel.compute_attention_batch, check_attention_weights),
        Check("Halving of the learning rate", "reading J9", reduce_learning_rate_on_plateau, check_schedule),
    ]
