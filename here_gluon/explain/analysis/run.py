"""Runs every measurement on one split of a corpus."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from here_gluon.dataset.inputs import unpack_strings
from here_gluon.errors import UserError
from here_gluon.explain.analysis.errors import aggregate_errors, bin_frequencies, find_errors
from here_gluon.explain.analysis.faithfulness import compute_faithfulness, count_scored_tokens
from here_gluon.explain.analysis.gates import aggregate_gates, collect_gates
from here_gluon.explain.analysis.probes import create_probe
from here_gluon.explain.analysis.result import Analysis
from here_gluon.explain.analysis.sampling import sample_pairs
from here_gluon.explain.analysis.topic_dependence import compute_topic_dependence
from here_gluon.explain.hierarchy import compute_depths
from here_gluon.explain.statistics import estimate_mean
from here_gluon.inference.evaluation_data import load_evaluation_data
from here_gluon.inference.predictor import Predictor
from here_gluon.metrics import TOP_K
from here_gluon.models.here.model import Here

DEFAULT_MAX_QUESTION_COUNT = 5000
DELETION_TOKEN_BUDGET = 1_000_000  # Leave-one-out is quadratic in a question's length.


def analyze_corpus(
    predictor: Predictor,
    data: str | Path,
    split: str = "test",
    max_questions: int | None = None,
    seed: int = 0,
    **reading_options: Any,
) -> Analysis:
    """Analyze `split` (test, valid or all) of the corpus `data`. `reading_options` go to `load_evaluation_data`.

    Errors are counted on the whole split. Attention is measured on a sample drawn with `seed`: `max_questions`
    questions, or by default DEFAULT_MAX_QUESTION_COUNT, with deletions on as many as fit DELETION_TOKEN_BUDGET.
    """
    if max_questions is not None and max_questions < 1:
        raise UserError(f"`max_questions` must be at least 1, not {max_questions}.")
    if seed < 0:
        raise UserError(f"`seed` must be at least 0, not {seed}.")
    loaded = load_evaluation_data(predictor, data, split, **reading_options)
    predictor = loaded.predictor
    evaluation_set = loaded.evaluation_set
    questions = evaluation_set.questions.take(evaluation_set.rows)
    depths = compute_depths(predictor.graph)
    tables: dict[str, pd.DataFrame] = {}
    samples: dict[str, np.ndarray] = {}

    with predictor.lock:
        rankings = loaded.compute_rankings(TOP_K)
        if (probe := create_probe(predictor, questions)) is not None:
            rng = np.random.default_rng(seed)
            sample = sample_pairs(probe.tokens.lengths, rankings.gold, predictor.select_candidates(), rng)
            sample = sample.take_first(max_questions or DEFAULT_MAX_QUESTION_COUNT)
            samples |= compute_topic_dependence(probe, sample, predictor.topics.names).get_measures()
            token_counts = count_scored_tokens(probe.tokens.lengths[sample.question_indices])
            deletion_count = max_questions or max(np.count_nonzero(token_counts.cumsum() <= DELETION_TOKEN_BUDGET), 1)
            faithfulness = compute_faithfulness(probe, sample.take_first(deletion_count), rng)
            samples |= faithfulness.get_measures()
            tables["measures"] = pd.DataFrame(
                [(name, *estimate_mean(values)) for name, values in samples.items()],
                columns=["measure", "mean", "low", "high", "questions"],
            ).astype(dict.fromkeys(("mean", "low", "high"), float))
            if len(faithfulness.correlations):
                tables["deletion"] = faithfulness.build_deletion_table()
        if isinstance(predictor.model, Here) and len(gates := collect_gates(predictor.model, predictor.topics)):
            tables["gates_by_depth"] = aggregate_gates(gates, "depth", depths)
            statuses = np.where(predictor.topics.unseen, "unseen", "seen")
            tables["gates_by_status"] = aggregate_gates(gates, "status", statuses)

    frequencies = bin_frequencies(np.where(predictor.topics.unseen, 0, loaded.train_label_counts))
    tables["errors_by_frequency"] = aggregate_errors(rankings, "training_questions", frequencies)
    tables["errors_by_depth"] = aggregate_errors(rankings, "depth", depths)
    topic_ids = [topic.id for topic in predictor.graph.topics]
    return Analysis(
        model=predictor.metadata["model"],
        split=split,
        question_count=len(questions),
        tables=tables,
        samples=samples,
        errors=find_errors(rankings, topic_ids, *map(unpack_strings, (questions.title_text, questions.body_text))),
        notice=predictor.metadata["notice"],
    )
