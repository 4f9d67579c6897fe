"""Each baseline against its float64 reference: the training graph with its gradients, and the ranker."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from here_gluon.corpus.graph import Topic, TopicGraph
from here_gluon.dataset.inputs import Topics, pack_strings
from here_gluon.models.baselines.arch import Arch1, Arch2, Arch3
from here_gluon.models.baselines.common import Baseline, PairRanker
from here_gluon.models.baselines.dazer import Dazer, sample_negative_questions
from here_gluon.models.baselines.dazer_ranking import DazerRanker
from here_gluon.models.baselines.ngram import NgramRanker
from here_gluon.models.baselines.w2vm import W2vmRanker
from here_gluon.models.baselines.zagcnn import GraphLayer, Zagcnn, ZagcnnRanker
from here_gluon.models.sampling import Pairs, Rows
from here_gluon.text.vocabulary import Vocabulary
from here_gluon.verify.baselines import reference
from here_gluon.verify.baselines.cases import (
    GOLD,
    SEEN,
    TITLES,
    InMemoryDataset,
    ReferenceScorer,
    create_small_model,
    create_training_set,
    sample_large_dag,
)
from here_gluon.verify.harness import (
    Check,
    Outcome,
    Values,
    compare_arrays,
    compare_graph,
    compare_scores,
    get_float64_weights,
    merge_outcomes,
)
from here_gluon.verify.here.cases import TOPICS, TopicFixture, build_questions, sample_texts
from here_gluon.verify.here.reference import compute_eq14

# (question, topic), in no order. Among the topics are one whose name is too long and one with no known word.
PAIRS = [(3, 5), (3, 2), (0, 3), (0, 4), (0, 7), (1, 0), (1, 3), (2, 2), (4, 2), (4, 1), (4, 4), (5, 3), (5, 0)]
LABELS = [float(topic in GOLD[question]) for question, topic in PAIRS]
POSITIVES = [pair for pair, label in zip(PAIRS, LABELS, strict=True) if label]


def _create_rng() -> np.random.Generator:
    return np.random.default_rng(0)


def _build_pair_batch(model: Any) -> Any:
    questions, topics = np.array(PAIRS).T
    return model.batch(create_training_set(), Pairs(questions, topics, np.array(LABELS, np.float32)), _create_rng())


def _score_pairs(scorer: ReferenceScorer, pairs: Sequence[tuple[int, int]]) -> list[float]:
    return [scorer.score_pair(scorer.embed_title(TITLES[question]), topic) for question, topic in pairs]


def check_arch_training(name: str, **changes: Any) -> Outcome:
    """Compare the scores, the loss and its gradients."""
    model = create_small_model(name, **changes)

    def compute_expected(p: Values) -> tuple[Any, float]:
        s = _score_pairs(ReferenceScorer(name, model.settings, TOPICS, p), PAIRS)
        return s, compute_eq14(s, LABELS)

    batch = _build_pair_batch(model)
    return compare_graph(
        model, lambda F, batch: (model.score_pairs(F, batch), model.compute_loss(F, batch)), [batch], compute_expected
    )


def check_dazer_training(**changes: Any) -> Outcome:
    """The adversary descends on A and the rest on −λA, so no one function has the loss's gradient and its form.

    The reference has its gradient and value at the `initial` weights: each side varies with the other fixed.
    """
    model = create_small_model("dazer", **changes)
    settings = model.settings
    initial = get_float64_weights(model)
    pairs = PAIRS
    fault = ""
    if settings.loss == "hinge":
        topics = [topic for _, topic in POSITIVES]
        negatives = list(
            zip(
                sample_negative_questions(create_training_set(), np.array(topics), _create_rng())[0],
                topics,
                strict=True,
            )
        )
        pairs = POSITIVES + negatives
        fault = "a negative question has the topic" if any(topic in GOLD[q] for q, topic in negatives) else ""

    def compute_hidden(p: Values) -> list[np.ndarray]:
        scorer = ReferenceScorer("dazer", settings, TOPICS, p)
        return [
            reference.compute_dazer_hidden(scorer.embed_title(TITLES[q]), scorer.compute_c(topic), p)
            for q, topic in POSITIVES
        ]

    def compute_A(h: list[np.ndarray], p: Values) -> float:
        return sum(
            reference.compute_adversary_loss(h_i, topic, SEEN, p) for h_i, (_, topic) in zip(h, POSITIVES, strict=True)
        )

    initial_h = compute_hidden(initial)

    def compute_expected(p: Values) -> tuple[Any, float]:
        s = _score_pairs(ReferenceScorer("dazer", settings, TOPICS, p), pairs)
        label_loss = (
            sum(map(reference.compute_hinge, s, s[len(POSITIVES) :]))
            if settings.loss == "hinge"
            else compute_eq14(s, LABELS)
        )
        adversarial_loss = compute_A(initial_h, p) - settings.adversary * (
            compute_A(compute_hidden(p), initial) - compute_A(initial_h, initial)
        )
        return s, label_loss + adversarial_loss + settings.l2 * len(PAIRS) * reference.compute_dazer_l2(p)

    def run_forward(F: Any, batch: Any) -> tuple[Any, Any]:
        return model.score_pairs(F, batch.pairs), model.compute_loss(F, batch)

    return merge_outcomes(
        compare_graph(model, run_forward, [_build_pair_batch(model)], compute_expected), Outcome(fault=fault)
    )


def check_zagcnn_training(**changes: Any) -> Outcome:
    """Compare a batch that is not full. The reference takes only the dropout mask from the product."""
    model = create_small_model("zagcnn", **changes)
    rows = [3, 0, 1, 5, 2, 4]
    batch = model.batch(create_training_set(), Rows(np.array(rows)), _create_rng())
    labels = [float(topic in GOLD[row]) for row in rows for topic in SEEN]

    def compute_expected(p: Values) -> tuple[Any, float]:
        scorer = ReferenceScorer("zagcnn", model.settings, TOPICS, p)
        retained = iter(batch.dropout_mask[1:] > 0)
        dropped = [
            [e * next(retained) / (1 - model.settings.dropout) for e in scorer.embed_title(TITLES[row])] for row in rows
        ]
        s = [[scorer.score_pair(E, topic) for topic in SEEN] for E in dropped]
        return s, compute_eq14(np.ravel(s), labels)

    return compare_graph(
        model, lambda F, batch: (model.score_seen(F, batch), model.compute_loss(F, batch)), [batch], compute_expected
    )


def check_tuned_vectors() -> Outcome:
    """Compare every trained baseline with a gradient for the word vectors."""
    archs = (check_arch_training(name, tune_vectors=True) for name in ("arch1", "arch2", "arch3"))
    return merge_outcomes(*archs, check_dazer_training(tune_vectors=True), check_zagcnn_training(tune_vectors=True))


def _sample_evenly(count: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, 20).astype(int))


def _compare_ranker(
    name: str, model: Any, fixture: TopicFixture, titles: list[list[int]], candidates: Sequence[int]
) -> Outcome:
    """Rank everything. Of a long list of questions or candidates, the reference scores an even sample."""
    scorer = ReferenceScorer(name, model.settings, fixture, get_float64_weights(model))
    topics = fixture.encode_topics()
    rows = _sample_evenly(len(titles))
    columns = _sample_evenly(len(candidates))
    return compare_scores(
        model,
        lambda: model.ranker(topics).scores(build_questions(titles), np.array(candidates))[np.ix_(rows, columns)],
        [
            [scorer.score_pair(scorer.embed_title(titles[row]), candidates[column]) for column in columns]
            for row in rows
        ],
    )


def check_ranking(name: str, **changes: Any) -> Outcome:
    """Compare the ranker, also with more topics and more questions than its batches hold."""
    model = create_small_model(name, **changes)
    large_dag = sample_large_dag()
    return merge_outcomes(
        _compare_ranker(name, model, TOPICS, TITLES, range(len(TOPICS.names))),
        _compare_ranker(name, model, large_dag, TITLES[3:5], range(len(large_dag.names))),
        _compare_ranker(name, model, TOPICS, sample_texts(_create_rng(), 270, 2), [3, 6]),
    )


def check_ngram_ranking() -> Outcome:
    """Compare the cosines. The last name is added after fitting, and has n-grams that no fitted text has."""
    trained = ["how to run a race", "怎么 开始 跑步", "run run run"]
    names = ["running", "跑步 比赛", "race cars", "zebra"]
    titles = ["a running race is a race", "马拉松 跑步 跑步", "zebras run"]

    def encode_topics(count: int) -> Topics:
        return Topics.encode(Vocabulary([""]), TopicGraph([Topic(name, name, "", (), False) for name in names[:count]]))

    model = create_small_model("ngram")
    training_questions, queries = (
        replace(build_questions([[]] * 3), title_text=pack_strings(texts)) for texts in (trained, titles)
    )
    model.fit_before_training(InMemoryDataset(training_questions, [[0], [1], [2]], encode_topics(3)), _create_rng())
    return compare_arrays(
        model.ranker(encode_topics(4)).scores(queries, np.arange(4)),
        [[reference.compute_ngram_cosine(title, name, trained + names[:3]) for name in names] for title in titles],
    )


def check_zagcnn_with_relu() -> Outcome:
    """Compare training and ranking with f = ReLU."""
    return merge_outcomes(check_zagcnn_training(activation="relu"), check_ranking("zagcnn", activation="relu"))


def list_checks() -> list[Check]:
    """Return the baselines' rows of the table."""
    return [
        Check("W2VM, ranking", "reading B2", W2vmRanker, partial(check_ranking, "w2vm")),
        Check("Arch-I, scores and loss", "readings B1-B3", Arch1, partial(check_arch_training, "arch1")),
        Check("Arch-I, ranking", "readings B2, B3", PairRanker, partial(check_ranking, "arch1")),
        Check("Arch-II, scores and loss", "readings B1-B4", Arch2, partial(check_arch_training, "arch2")),
        Check("Arch-II, ranking", "readings B2-B4", PairRanker, partial(check_ranking, "arch2")),
        Check("Arch-III, scores and loss", "readings B1-B4", Arch3, partial(check_arch_training, "arch3")),
        Check("Arch-III, ranking", "readings B2-B4", PairRanker, partial(check_ranking, "arch3")),
        Check("DAZER, scores, loss and adversary", "readings B1, B2, B5, B6", Dazer, check_dazer_training),
        Check(
            "DAZER, with the hinge",
            "reading B6",
            sample_negative_questions,
            partial(check_dazer_training, loss="hinge"),
        ),
        Check("DAZER, ranking", "readings B2, B5", DazerRanker, partial(check_ranking, "dazer")),
        Check("ZAGCNN, scores and loss", "readings B2, B7, B8", Zagcnn, check_zagcnn_training),
        Check("ZAGCNN, ranking", "readings B2, B7", ZagcnnRanker, partial(check_ranking, "zagcnn")),
        Check("ZAGCNN, with ReLU", "reading B7", GraphLayer, check_zagcnn_with_relu),
        Check("Baselines with tuned vectors", "reading 8", Baseline.mean, check_tuned_vectors),
        Check("N-gram match, ranking", "not in the paper", NgramRanker, check_ngram_ranking),
    ]
