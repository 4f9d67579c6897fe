"""Ranked topics of test questions, in the manner of the paper's Tables 6 to 8. The questions are sampled at random."""

from typing import NamedTuple

import numpy as np

from here_gluon.evaluation.protocols import ProtocolName
from here_gluon.metrics import NO_TOPIC, compute_hit_mask
from here_gluon.reproduce.design import HERE_DESIGN, JMAN_DESIGN
from here_gluon.reproduce.report.results import StudyResults

PREFERRED_BASELINES = ("dazer", "zagcnn", "arch3", "han", "bigru")  # The paper's choice, and the poster's baselines.
MAX_MODEL_COUNT = 4


class ExampleSpec(NamedTuple):
    title: str
    protocol: ProtocolName
    success_count: int
    failure_count: int


EXAMPLE_SPECS = {
    HERE_DESIGN: (
        ExampleSpec("As Table 6: zero-shot successes", "zero_shot", 4, 0),
        ExampleSpec("As Table 7: zero-shot failures", "zero_shot", 0, 2),
        ExampleSpec("As Table 8: generalized, three successes and a failure", "generalized", 3, 1),
    ),
    JMAN_DESIGN: (ExampleSpec("Three successes and two failures", "generalized", 3, 2),),
}


class RankedTopic(NamedTuple):
    name: str
    is_correct: bool
    is_unseen: bool


class Example(NamedTuple):
    question: str
    topic_lists: list[list[RankedTopic]]  # One for each model, then the gold topics.


class ExampleTable(NamedTuple):
    title: str
    note: str
    model_labels: list[str]
    examples: list[Example]


def sample_indices(mask: np.ndarray, count: int) -> np.ndarray:
    """Return up to `count` random indices at which `mask` is true; always the same ones."""
    return np.random.default_rng(0).permutation(np.flatnonzero(mask))[:count]


def _build_example_table(results: StudyResults, spec: ExampleSpec) -> ExampleTable | None:
    reference = results.reference
    trial_index, reference_run = next(iter(reference.runs.items()))
    texts = results.load_texts(reference_run.test_set_key)
    reference_rankings = results.load_rankings(reference_run.key)
    if (selection := reference_rankings.select_protocol(spec.protocol)) is None:
        return None
    rows, reference_ranked, gold = selection
    ranked_by_label: dict[str, np.ndarray] = {}
    for variant in [reference, *results.select_by_name(PREFERRED_BASELINES), *results.select_main_variants()]:
        run = variant.runs.get(trial_index)
        if run and run.test_set_key == reference_run.test_set_key and len(ranked_by_label) < MAX_MODEL_COUNT:
            other = results.load_rankings(run.key).select_protocol(spec.protocol)
            if other and np.array_equal(other.rows, rows):
                ranked_by_label[variant.label] = other.ranked
    success_mask = compute_hit_mask(reference_ranked, gold).any(axis=1)
    marked_mask = reference_rankings.unseen_topics & (spec.protocol == "generalized")

    def build_example(index: int) -> Example:
        topic_lists = [
            [RankedTopic(texts.topic_names[t], t in gold[index], marked_mask[t]) for t in topics[topics != NO_TOPIC]]
            for topics in (*(ranked[index] for ranked in ranked_by_label.values()), gold[index])
        ]
        return Example(texts.titles[rows[index]], topic_lists)

    indices = (*sample_indices(success_mask, spec.success_count), *sample_indices(~success_mask, spec.failure_count))
    note = f"{reference.label}'s top five have a correct topic for {success_mask.sum():,} of {len(rows):,} questions."
    return ExampleTable(spec.title, note, list(ranked_by_label), list(map(build_example, indices))) if indices else None


def sample_ranking_examples(results: StudyResults) -> list[ExampleTable]:
    """Return the design's example tables that have a question to show."""
    return [table for spec in EXAMPLE_SPECS[results.design] if (table := _build_example_table(results, spec))]
