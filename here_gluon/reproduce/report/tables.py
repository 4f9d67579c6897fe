"""The tables of the report. None has corpus text or a path, so all can be published."""

from collections.abc import Iterator, Sequence
from typing import Any

from here_gluon.reproduce import paper
from here_gluon.reproduce.design import (
    GENERALIZED_F1,
    HERE_DESIGN,
    JMAN_DESIGN,
    THRESHOLD_F1,
    ZERO_SHOT_F1,
    Metric,
    StudyDesign,
)
from here_gluon.reproduce.report.comparison import Comparison, PairedBootstrap, UntestableError
from here_gluon.reproduce.report.results import MeanSd, StudyResults, VariantResults
from here_gluon.reproduce.report.table import Column, Table
from here_gluon.reproduce.report.verdicts import NOT_SIGNIFICANT, ClaimResult
from here_gluon.reproduce.variants import LABELS, LAYER_SWEEP, NEGATIVE_SWEEP
from here_gluon.system.hashing import compute_fingerprint

# Labels and column names are CSV keys that users' scripts read.
STATISTIC_LABELS = {
    "questions": "Questions",
    "topics": "Topics",
    "edges": "DAG edges",
    "seen": "Seen topics",
    "unseen": "Unseen topics",
    "described": "Topics with a description",
    "topics_per_question": "Topics a question",
    "parents_per_topic": "Parents a topic",
    "words_per_question": "Words a question",
    "train": "Training questions",
    "valid": "Validation questions",
    "test": "Test questions",
    "seen_without_training_question": "Seen topics with no training question",
}
RUN_COLUMNS = {
    "best_epoch": "best_epoch",
    "train_seconds": "train_seconds",
    "ranking_seconds": "ranking_seconds",
    "threads": "thread_count",
    "device": "device",
    "commit": "commit",
}
METRIC_NAMES = paper.METRIC_NAMES | {"threshold": ("accuracy", "precision", "recall", "F1", "hamming")}
EXTERNAL_MARK = "†"
OUTDATED_MARK = "‡"
MORE_QUESTIONS = "more questions"


def format_corpus_name(results: StudyResults) -> str:
    """Return the study's title, marked if the corpus is a sample or only approximates the paper's."""
    title = results.plan.title
    if results.plan.paper_dataset and not results.matches_paper_dataset:
        return f"{title} (an approximation)"
    return f"{title} (a sample)" if results.plan.is_sample and "sample" not in title.lower() else title


def format_marked_label(variant: VariantResults) -> str:
    """Return the variant's label with its footnote marks."""
    return variant.label + f" {EXTERNAL_MARK}" * variant.is_external + f" {OUTDATED_MARK}" * variant.is_outdated


def _count_questions(variant: VariantResults, group: str) -> int | None:
    summary = variant.compute_mean("generalized" if group == "threshold" else group, "questions")
    return summary and round(summary.mean)


def build_statistics_table(results: StudyResults) -> Table:
    """Return Table 1."""
    design = results.design
    statistics = results.statistics
    table = Table(
        "table1",
        "Table 1: the corpus" if design is HERE_DESIGN else "The corpus",
        format_corpus_name(results),
        [Column("Statistic", "text"), Column("This corpus", digits=2)],
        [[label, statistics[name]] for name, label in STATISTIC_LABELS.items()],
        [f"Counts are those of the first {design.trial_unit}."] * results.plan.has_paired_trials,
    )
    if dataset := results.plan.paper_dataset:
        column = Column(f"Paper, Dataset {dataset}", digits=2, is_printed=True)
        table.add_column(column, map(paper.get_printed_statistics(dataset).get, STATISTIC_LABELS))
    return table


def _compare_with_base(
    bootstrap: PairedBootstrap, variant: VariantResults, metric: Metric
) -> tuple[Comparison | None, float | None]:
    """Return the comparison, and its p-value if the trials suffice."""
    if (base := bootstrap.results.find_base(variant)) is None:
        return None, None
    try:
        comparison = bootstrap.compare_variants(variant, base, metric)
    except UntestableError as error:
        return error.comparison, None
    return comparison, comparison.difference.compute_p_value()


def _add_p_values(table: Table, bootstrap: PairedBootstrap, variants: Sequence[VariantResults], metric: Metric) -> None:
    results = bootstrap.results
    tests = [_compare_with_base(bootstrap, variant, metric) for variant in variants]
    if not any(comparison for comparison, _ in tests):
        return
    table.add_column(Column("t-test", "p", "p of F1"), [test and test.t_test_p_value for test, _ in tests])
    bootstrap_column = Column("bootstrap", "p", "p of F1", is_csv_only=True)
    table.add_column(bootstrap_column, [test and test.bootstrap_p_value for test, _ in tests])
    table.add_column(Column("combined", "p", "p of F1"), [p_value for _, p_value in tests])
    labels = {base.label for variant in variants if (base := results.find_base(variant))}
    against = labels.pop() if len(labels) == 1 else f"{results.reference.label}, or a variant's unmodified model"
    table.notes.append(
        f"p is against {against}, uncorrected: the t-test covers {results.design.trial_unit}s, "
        "and the combined test also covers the choice of questions."
    )


def _add_printed_metrics(table: Table, results: StudyResults, variants: Sequence[VariantResults], group: str) -> None:
    if group == "threshold":
        for corpus, printed in () if results.plan.is_sample else paper.POSTER_METRICS.items():
            cells = [MeanSd(*printed[variant.name][2]) if variant.name in printed else None for variant in variants]
            table.add_column(Column(corpus, "mean", "Poster's F1, on its data", is_printed=True), cells)
        return
    dataset = results.plan.paper_dataset
    printed_rows = [paper.get_printed_metrics(dataset, group, variant.name) for variant in variants] if dataset else []
    if not any(printed_rows):
        return
    for name in METRIC_NAMES[group]:
        column = Column(name, group=f"Paper, Dataset {dataset}", is_printed=True)
        table.add_column(column, [row.get(name) for row in printed_rows])
    if results.matches_paper_dataset:
        means = [variant.compute_mean(group, "F1") for variant in variants]
        gaps = [f1.mean - row["F1"] if row and f1 else None for f1, row in zip(means, printed_rows, strict=True)]
        table.add_column(Column("F1", "signed", "Ours − paper"), gaps)
    else:
        table.notes.append(f"This corpus is not the paper's Dataset {dataset}, so the two results do not compare.")


def _build_metrics_table(
    bootstrap: PairedBootstrap, name: str, title: str, variants: Sequence[VariantResults], metric: Metric
) -> Table:
    """Return each variant's metrics in the group of `metric`, its test against its base, and any printed results."""
    results = bootstrap.results
    variants = [variant for variant in variants if variant.has_metric(metric)]
    columns = [Column("Model", "text"), Column(f"{results.design.trial_unit.title()}s")]
    rows: list[list[Any]] = [[format_marked_label(variant), len(variant.runs)] for variant in variants]
    table = Table(name, title, format_corpus_name(results), columns, rows)
    if variants and (question_count := _count_questions(variants[0], metric.group)):
        table.notes.append(f"{question_count:,} test questions.")
    if any(variant.is_external for variant in variants):
        table.notes.append(f"{EXTERNAL_MARK} Not in the {results.design.publication_type}.")
    if any(variant.is_outdated for variant in variants):
        table.notes.append(f"{OUTDATED_MARK} Run with older code.")
    for metric_name in METRIC_NAMES[metric.group]:
        column = Column(metric_name, "mean", "Measured", best="lowest" if metric_name == "hamming" else "highest")
        table.add_column(column, [variant.compute_mean(metric.group, metric_name) for variant in variants])
    if metric == THRESHOLD_F1:
        column = Column("seconds a fold", "mean", "Measured", digits=0)
        table.add_column(column, [variant.compute_mean_train_seconds() for variant in variants])
    _add_p_values(table, bootstrap, variants, metric)
    _add_printed_metrics(table, results, variants, metric.group)
    return table


def _build_here_tables(bootstrap: PairedBootstrap) -> Iterator[Table]:
    results = bootstrap.results
    main_variants = results.select_by_study("reproduce")
    ablations = results.select_by_study("ablations")
    ablations = [
        variant
        for model in dict.fromkeys(ablation.variant.model for ablation in ablations)
        for variant in [*ablations, *results.select_by_name([model])]
        if variant.variant.model == model
    ]
    ratios = results.select_by_name(NEGATIVE_SWEEP)
    ratios += results.select_by_name(["zagcnn"] if ratios else [])
    external_sweeps = [variant for variant in results.select_by_study("sweeps") if variant.is_external]
    for arguments in (
        ("table2", "Table 2: zero-shot", main_variants, ZERO_SHOT_F1),
        ("table4", "Table 4: generalized zero-shot", main_variants, GENERALIZED_F1),
        ("table3", "Table 3: ablations, zero-shot", ablations, ZERO_SHOT_F1),
        ("table3-generalized", "Ablations, generalized", ablations, GENERALIZED_F1),
        ("fig5", "Fig. 5: propagations, zero-shot", results.select_by_name(LAYER_SWEEP), ZERO_SHOT_F1),
        ("fig6", "Fig. 6: negatives for each positive, generalized", ratios, GENERALIZED_F1),
        ("sweeps", "Other sweeps, zero-shot", external_sweeps, ZERO_SHOT_F1),
    ):
        yield _build_metrics_table(bootstrap, *arguments)


def _build_jman_tables(bootstrap: PairedBootstrap) -> Iterator[Table]:
    variants = list(bootstrap.results.variants.values())
    title = "Example-based measures of the tags that score above 0.5"
    yield _build_metrics_table(bootstrap, "jman", title, variants, THRESHOLD_F1)
    title = "The Cup's metrics, as in HERE's Table 4"
    yield _build_metrics_table(bootstrap, "jman-cup", title, variants, GENERALIZED_F1)
    columns = [Column("Model", "text")] + [
        Column(name, "mean", f"Poster, {corpus}", 0 if "seconds" in name else 3, is_printed=True)
        for corpus in paper.POSTER_METRICS
        for name in ("precision", "recall", "F1", "seconds a fold")
    ]
    rows = [
        [LABELS[name], *(MeanSd(*pair) for printed in paper.POSTER_METRICS.values() for pair in printed[name])]
        for name in paper.JMAN_FAMILY
    ]
    yield Table("poster", "As printed on the poster, not measured here", "the poster's own", columns, rows)


METRIC_TABLE_BUILDERS = {HERE_DESIGN: _build_here_tables, JMAN_DESIGN: _build_jman_tables}


def _build_claim_row(result: ClaimResult) -> list[Any]:
    interval: list[float | None] = [None] * 3
    single_source_p_values: list[float | None] = [None] * 2
    if comparison := result.comparison:
        mean = float(comparison.difference.mean)
        margin = float(comparison.difference.compute_margin())
        # With one trial, an interval would omit the variance between runs.
        interval = [mean, None, None] if result.p_value is None else [mean, mean - margin, mean + margin]
        single_source_p_values = [comparison.bootstrap_p_value, comparison.t_test_p_value]
    requirement = (result.required_trial_count or MORE_QUESTIONS) if result.verdict == NOT_SIGNIFICANT else None
    cells = [result.claim.text, result.verdict, result.claim.metric.label, result.detail, *interval]
    return [*cells, *single_source_p_values, result.p_value, result.adjusted_p_value, requirement]


def build_claims_table(
    name: str, title: str, corpus: str, design: StudyDesign, results: Sequence[ClaimResult]
) -> Table:
    """Return a table with a row for each claim."""
    columns = [
        Column("Claim", "text"),
        Column("Verdict", "verdict"),
        Column("Measure", "text"),
        Column("Basis", "text"),
        *(Column(name, "signed", "Difference, 95% interval") for name in ("mean", "low", "high")),
        *(Column(name, "p", "p", is_csv_only=True) for name in ("bootstrap", "t-test")),
        *(Column(name, "p", "p") for name in ("combined", "adjusted")),
        Column(f"{design.trial_unit.title()}s needed"),
    ]
    return Table(name, title, corpus, columns, list(map(_build_claim_row, results)))


def build_results_table(results: StudyResults) -> Table:
    """Return every metric of every variant, with a row for each metric group."""
    groups = [*paper.METRIC_NAMES, *(metric.group for metric in results.design.main_metrics)]
    metric_names = list(dict.fromkeys(name for group in groups for name in METRIC_NAMES[group]))
    columns = [Column(name, "text") for name in ("study", "row", "model", "setting", "runs", "questions")]
    columns += [Column(name, "mean") for name in (*metric_names, "train seconds")]
    columns += [Column(name, "text") for name in ("in the paper", "commit", "older code")]
    rows = [
        [
            variant.variant.study,
            variant.label,
            variant.variant.model,
            group,
            len(variant.runs),
            _count_questions(variant, group),
            *(variant.compute_mean(group, name) for name in metric_names),
            variant.compute_mean_train_seconds(),
            "no" if variant.is_external else "yes",
            " ".join(sorted({run.commit for run in variant.runs.values() if run.commit})),
            "yes" if variant.is_outdated else "no",
        ]
        for variant in results.variants.values()
        for group in METRIC_NAMES
        if variant.get_values(group, "F1")
    ]
    return Table("results", "All results", format_corpus_name(results), columns, rows)


def build_runs_table(results: StudyResults) -> Table:
    """Return a table with a row for each run of each variant."""
    variants = results.variants.values()
    metric_keys = [(group, name) for group, names in METRIC_NAMES.items() for name in names]
    metric_keys = [key for key in metric_keys if any(variant.get_values(*key) for variant in variants)]
    names = ["row", results.design.trial_unit, "run", *map(" ".join, metric_keys), "epochs", *RUN_COLUMNS, "data"]
    rows = [
        [
            variant.label,
            trial_index,
            run.key,
            *(variant.get_values(*key).get(trial_index) for key in metric_keys),
            len(run.history),
            *(getattr(run, attribute) for attribute in RUN_COLUMNS.values()),
            compute_fingerprint(run.data["hashes"]),
        ]
        for variant in variants
        for trial_index, run in variant.runs.items()
    ]
    return Table("runs", "All runs", format_corpus_name(results), [Column(name) for name in names], rows)
