"""The whole model with random weights: the training graph, ranking, both back ends, and the default settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from here_gluon.models.here.model import Here, build_pair_batch
from here_gluon.models.here.ranking import HereRanker
from here_gluon.models.here.settings import HereSettings
from here_gluon.models.here.topic_encoder import TopicEncoder
from here_gluon.models.nn.embedding import WordEmbedding
from here_gluon.models.nn.lowering import disable_kernels, lower_primitives
from here_gluon.models.sampling import Pairs
from here_gluon.ragged import Ragged
from here_gluon.runtime import mx
from here_gluon.settings import DataSettings
from here_gluon.training.optimizer import Optimizer
from here_gluon.verify.harness import (
    Check,
    Outcome,
    Values,
    compare_graph,
    compare_scores,
    merge_outcomes,
    randomize_parameters,
)
from here_gluon.verify.here.cases import (
    QUESTIONS,
    TOPICS,
    TopicFixture,
    build_questions,
    create_embedding,
    create_small_model,
    sample_texts,
    sample_topics,
)
from here_gluon.verify.here.reference import ReferenceModel, compute_eq14
from here_gluon.verify.here.scores import create_reference

# Topics 0, 1 and 7 reach the batch only as ancestors, and topic 8 not at all.
TOPICS_BY_QUESTION = {3: [6, 2], 0: [4, 3, 5], 1: [3, 6], 2: [2], 4: [5, 4]}

SECTION_4_3_DEFAULTS = {
    "vector_size": 256,
    "question_words": 30,
    "name_words": 5,
    "description_words": 50,
    "optimizer": "Adam",
    "learning_rate": 0.001,
    "batch_size": 500,  # Dataset III's 1,000 is a setting of that experiment.
    "widths": (2, 3, 4),
    "c": 256,
    "v": 256,
    "u": 256,
    "negatives": 1,
}
UNSTATED_DEFAULTS = {
    "layers": 1,
    "description_gate": "name",
    "descriptions": True,
    "highway": True,
    "dag": True,
    "shortcut": True,
    "tune_vectors": False,
    "clip_norm": None,
}


def _build_batch(model: Here, topics: TopicFixture, questions: list[list[int]]) -> tuple[Any, np.ndarray]:
    rows, topic_indices = np.array([(row, topic) for row, listed in TOPICS_BY_QUESTION.items() for topic in listed]).T
    labels = (np.arange(len(rows)) % 3 == 0).astype(np.float32)
    pairs = Pairs(rows, topic_indices, labels)
    return build_pair_batch(Ragged.from_rows(questions), topics.encode_topics(), pairs, model.settings), labels


def _compute_pair_scores(reference: ReferenceModel, questions: list[list[int]]) -> list[float]:
    return [s for row, listed in TOPICS_BY_QUESTION.items() for s in reference.compute_scores(questions[row], listed)]


def _compare_ranking(model: Here, topics: TopicFixture, questions: list[list[int]], candidates: Any) -> Outcome:
    """All the candidates are ranked. Of a long list, the reference scores an even sample."""
    candidates = np.array(candidates)
    sample = np.unique(np.linspace(0, len(candidates) - 1, 50).astype(int))
    reference = create_reference(model, *topics)
    encoded_topics = topics.encode_topics()
    return compare_scores(
        model,
        lambda: HereRanker(model, encoded_topics).scores(build_questions(questions), candidates)[:, sample],
        [reference.compute_scores(question, candidates[sample]) for question in questions],
    )


def check_training(**changes: Any) -> Outcome:
    """Each pair's s, and the loss that the optimizer minimizes."""
    model = create_small_model(**changes)
    batch, labels = _build_batch(model, TOPICS, QUESTIONS)

    def compute_expected(weights: Values) -> tuple[Any, float]:
        s = _compute_pair_scores(create_reference(model, *TOPICS, weights), QUESTIONS)
        return s, compute_eq14(s, labels)

    return compare_graph(
        model, lambda F, batch: (model.score_pairs(F, batch).s, model.compute_loss(F, batch)), [batch], compute_expected
    )


def check_paper_sizes() -> Outcome:
    """The training graph and ranking, with k = 256 and texts up to their limits."""
    rng = np.random.default_rng(0)
    topics = sample_topics(rng, 9, 7, 70)
    questions = [QUESTIONS[0] * 5, *sample_texts(rng, 4, 30)]
    model = randomize_parameters(Here(HereSettings.model_validate({}), create_embedding(256) / 2, 9))
    batch, labels = _build_batch(model, topics, questions)
    training = compare_scores(
        model,
        lambda: model.executor.run_graph(model.score_pairs, batch)[0].asnumpy()[: len(labels)],
        _compute_pair_scores(create_reference(model, *topics), questions),
    )
    return merge_outcomes(training, _compare_ranking(model, topics, questions[:2], range(9)))


def check_ranking() -> Outcome:
    """Also with more topics, and more questions, than the ranker takes in one batch."""
    rng = np.random.default_rng(0)
    many_topics = sample_topics(rng, 2501, 4, 7)
    model = create_small_model(layers=2)
    return merge_outcomes(
        _compare_ranking(model, TOPICS, QUESTIONS, range(len(TOPICS.names))),
        _compare_ranking(model, many_topics, QUESTIONS[:2], range(len(many_topics.names))),
        _compare_ranking(model, TOPICS, sample_texts(rng, 140, 3), [3, 6]),
    )


def check_without_kernels(check: Callable[[], Outcome]) -> Outcome:
    """Run `check` on the Gluon operators that a GPU uses in place of the compiled kernels."""
    with disable_kernels():
        return check()


def check_defaults(expected: dict[str, Any]) -> Outcome:
    """The settings' defaults, and the optimizer that training creates."""
    optimizer = Optimizer(create_small_model(), 0, {}).trainer.optimizer
    actual = DataSettings.model_validate({}).model_dump() | HereSettings.model_validate({}).model_dump()
    actual["optimizer"] = "Adam" if type(optimizer) is mx.optimizer.Adam else type(optimizer).__name__
    actual["learning_rate"] = optimizer.learning_rate
    mismatches = (f"{name} is {actual[name]}, not {value}" for name, value in expected.items() if actual[name] != value)
    return Outcome(fault="; ".join(mismatches))


def build_checks() -> list[Check]:
    """Return the rows of this section."""

    def build_variant(name: str, reading: str, code: Any, **changes: Any) -> Check:
        return Check(name, reading, code, partial(check_training, **changes))

    readings = "readings 2, 4-7"
    return [
        build_variant("Whole model and its loss", readings, Here),
        build_variant("L = 3", "reading 2", TopicEncoder, layers=3),
        build_variant("w/o des", "reading 3", TopicEncoder, descriptions=False),
        build_variant("w/o HN", "reading 3", TopicEncoder, highway=False),
        build_variant("w/o dag", "reading 3", TopicEncoder, dag=False),
        build_variant("w/o short-cut", "reading 3", TopicEncoder, shortcut=False),
        build_variant("G_d from the description", "reading 1", TopicEncoder, description_gate="description"),
        build_variant("Tuned word vectors", "reading 8", WordEmbedding, tune_vectors=True),
        Check("At the paper's sizes", readings, Here, check_paper_sizes),
        Check("Training, Gluon graph", readings, lower_primitives, partial(check_without_kernels, check_training)),
        Check("Ranking, Gluon graph", readings, lower_primitives, partial(check_without_kernels, check_ranking)),
        Check("Ranking, compiled kernel", readings, HereRanker, check_ranking),
        Check("Defaults of section 4.3", "as printed", HereSettings, partial(check_defaults, SECTION_4_3_DEFAULTS)),
        Check("Other defaults", "readings 1-3, 8, 17", HereSettings, partial(check_defaults, UNSTATED_DEFAULTS)),
    ]
