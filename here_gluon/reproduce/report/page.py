"""Writes report.html, and its tables as CSV and LaTeX."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from here_gluon.corpus.layout import NOTICE_FILE
from here_gluon.reproduce.design import NAME_ATTENTION_GAIN, Metric
from here_gluon.reproduce.paper import BIBTEX
from here_gluon.reproduce.report import tables
from here_gluon.reproduce.report.attention import load_attention_examples
from here_gluon.reproduce.report.claims import Claim, list_external_claims, list_published_claims
from here_gluon.reproduce.report.comparison import Comparison, PairedBootstrap
from here_gluon.reproduce.report.examples import sample_ranking_examples
from here_gluon.reproduce.report.plots import render_plots
from here_gluon.reproduce.report.results import StudyResults, VariantResults
from here_gluon.reproduce.report.verdicts import VERDICTS, ClaimResult, evaluate_claims
from here_gluon.system.atomic_io import write_text

CSV_ONLY_TABLES = ("results", "runs")  # Too wide for a page.
TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def _collect_provenance(variant: VariantResults) -> dict[str, Any]:
    run = variant.first_run
    return {
        "label": tables.format_marked_label(variant),
        "runs": variant.runs,
        "commands": list(dict.fromkeys(run.command for run in variant.runs.values())),
        "seconds": sum(run.total_seconds for run in variant.runs.values()),
        "facts": {
            "Model settings": run.settings,
            "Data settings": run.data["settings"],
            "Data (SHA-256)": run.data["hashes"],
            "Rankings (SHA-256)": run.file_hashes,
            "Versions": run.versions,
        },
    }


def evaluate_study_claims(bootstrap: PairedBootstrap, claims: Sequence[Claim]) -> list[ClaimResult]:
    """Decide `claims`, as one family, on the runs of the bootstrap's study."""
    variants = bootstrap.results.variants

    def compare_names(winner: str, loser: str | None, metric: Metric) -> Comparison:
        return bootstrap.compare_variants(variants[winner], variants[loser] if loser else None, metric)

    return evaluate_claims(claims, {name: variant.label for name, variant in variants.items()}, compare_names)


def write_report(results: StudyResults) -> list[Path]:
    """Write the report's files, and return their paths."""
    design = results.design
    reference_run = results.reference.first_run
    corpus = tables.format_corpus_name(results)
    bootstrap = PairedBootstrap(results)
    published_claims = list_published_claims(design, results.statistics, reference_run.settings or {})
    claim_results = evaluate_study_claims(bootstrap, published_claims)
    here = results.variants.get("here")
    if correlation := here and here.compute_mean(NAME_ATTENTION_GAIN.group, "correlation"):
        # A significant gain can be tiny, so the verdict is never shown without this measure of its size.
        claim_results = [
            replace(result, detail=f"{result.detail}; correlation {correlation.mean:.2f} with a random topic's β")
            if result.claim.metric == NAME_ATTENTION_GAIN and result.p_value is not None
            else result
            for result in claim_results
        ]
    external_results = evaluate_study_claims(bootstrap, list_external_claims(results))
    publication = design.publication_type
    all_tables = [
        tables.build_claims_table(
            "claims", f"The {publication}'s claims on this corpus", corpus, design, claim_results
        ),
        tables.build_claims_table(
            "comparisons", f"Rows that are not in the {publication}", corpus, design, external_results
        ),
        tables.build_statistics_table(results),
        *tables.METRIC_TABLE_BUILDERS[design](bootstrap),
        tables.build_results_table(results),
        tables.build_runs_table(results),
    ]
    if results.unfinished_labels:
        all_tables = [replace(table, title=f"{table.title} (partial)") for table in all_tables]
    filled_tables = {table.name: table for table in all_tables if table.rows}
    files = {f"{name}.csv": table.to_csv() for name, table in filled_tables.items()}
    files |= {f"{name}.tex": table.to_latex() for name, table in filled_tables.items() if name not in CSV_ONLY_TABLES}
    if reference_run.notice:
        files[NOTICE_FILE] = reference_run.notice + "\n"

    verdict_counts = Counter(result.verdict for result in claim_results)
    files["report.html"] = TEMPLATES.get_template("report.html.j2").render(
        results=results,
        plan=results.plan,
        design=design,
        corpus=corpus,
        counts=results.statistics,
        has_trained_vectors=reference_run.data["vectors"] == "trained",
        verdict_counts={verdict: verdict_counts[verdict] for verdict in VERDICTS if verdict_counts[verdict]},
        has_one_trial=any(result.detail == f"one {design.trial_unit}" for result in claim_results),
        attention_correlation=correlation,
        tables=filled_tables,
        plots=render_plots(results),
        attention=here and load_attention_examples(results.store, here.first_run.key),
        examples=sample_ranking_examples(results),
        provenance=list(map(_collect_provenance, results.variants.values())),
        notice=reference_run.notice,
        bibtex=BIBTEX,
    )
    for name, text in files.items():
        write_text(results.store.directory / name, text)
    return [results.store.directory / name for name in files]
