"""The finished, current runs of a study, by variant."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from here_gluon.errors import UserError
from here_gluon.evaluation.rankings import Rankings
from here_gluon.reproduce import paper
from here_gluon.reproduce.design import Metric
from here_gluon.reproduce.records import RunResult, TestSetTexts
from here_gluon.reproduce.store import Store
from here_gluon.reproduce.variants import ABLATIONS, LAYER_SWEEP, NEGATIVE_SWEEP, ModelVariant

PUBLISHED_VARIANTS = (*paper.BASELINES, *ABLATIONS, "here", *LAYER_SWEEP, *NEGATIVE_SWEEP, *paper.JMAN_FAMILY)


class MeanSd(NamedTuple):
    """A mean with its sample standard deviation, which is None for one value."""

    mean: float
    sd: float | None = None

    @classmethod
    def from_values(cls, values: Iterable[float]) -> Self | None:
        """Summarize `values`; None if there are none."""
        if not (sample := list(values)):
            return None
        return cls(float(np.mean(sample)), float(np.std(sample, ddof=1)) if len(sample) > 1 else None)


@dataclass(frozen=True, eq=False)
class VariantResults:
    """A variant, with the results of its finished runs by trial index."""

    name: str
    variant: ModelVariant
    runs: dict[int, RunResult]
    is_outdated: bool  # Its code has changed since it ran.

    @property
    def label(self) -> str:
        """The variant's name in the report."""
        return self.variant.label

    @property
    def is_external(self) -> bool:
        """Whether the variant is in neither publication."""
        return self.name not in PUBLISHED_VARIANTS

    @property
    def first_run(self) -> RunResult:
        """The finished run with the lowest trial index."""
        return next(iter(self.runs.values()))

    def get_values(self, group: str, name: str) -> dict[int, float]:
        """Return `metrics[group][name]` by trial index, for the runs that have it."""
        values = {index: (run.metrics.get(group) or {}).get(name) for index, run in self.runs.items()}
        return {index: value for index, value in values.items() if value is not None}

    def has_metric(self, metric: Metric) -> bool:
        """Return whether any run has a value of `metric`."""
        return bool(self.get_values(metric.group, metric.name))

    def compute_mean(self, group: str, name: str) -> MeanSd | None:
        """Summarize `metrics[group][name]` over the runs."""
        return MeanSd.from_values(self.get_values(group, name).values())

    def compute_mean_train_seconds(self) -> MeanSd | None:
        """Summarize the training time over the runs."""
        return MeanSd.from_values(run.train_seconds for run in self.runs.values() if run.train_seconds is not None)


class StudyResults:
    """A snapshot of a stored study. `variants` has the published ones in the publications' order, then the others."""

    def __init__(self, store: Store, include_outdated: bool = False) -> None:
        if (plan := store.load_plan()) is None:
            raise UserError(f"{store.directory} holds no study. Run `make reproduce` first, or name one with OUT=.")
        self.store = store
        self.plan = plan
        self.design = plan.design
        self.load_rankings = cache(store.load_rankings)
        self.load_texts = cache(store.load_texts)
        self.variants: dict[str, VariantResults] = {}
        self.outdated_labels: list[str] = []
        self.unfinished_labels: list[str] = []
        for name in dict.fromkeys([*(name for name in PUBLISHED_VARIANTS if name in plan.variants), *plan.variants]):
            entry = plan.variants[name]
            if entry.outdated_by == "settings" or (entry.outdated_by and not include_outdated):
                self.outdated_labels.append(entry.variant.label)
                continue
            runs = {index: store.load_result(key) for index, key in enumerate(entry.run_keys) if store.is_finished(key)}
            if runs:
                self.variants[name] = VariantResults(name, entry.variant, runs, bool(entry.outdated_by))
            if len(runs) < len(entry.run_keys):
                self.unfinished_labels.append(f"{entry.variant.label} ({len(runs)} of {len(entry.run_keys)})")

    @property
    def reference(self) -> VariantResults:
        """The design's reference model or, without it, the first variant that was trained here."""
        return self.variants.get(self.design.reference_model) or min(
            self.variants.values(), key=lambda variant: variant.first_run.settings is None
        )

    @property
    def statistics(self) -> dict[str, Any]:
        """Table 1's statistics of the reference's corpus."""
        counts = self.reference.first_run.data["statistics"]
        return counts | {
            "topics_per_question": counts["labels"] / counts["questions"],
            "parents_per_topic": counts["edges"] / counts["topics"],
        }

    @property
    def matches_paper_dataset(self) -> bool:
        """Whether the corpus matches the paper's Table 1."""
        return self.plan.paper_dataset is not None and paper.matches_dataset(self.plan.paper_dataset, self.statistics)

    def select_by_study(self, *studies: str) -> list[VariantResults]:
        """Return the variants of `studies`."""
        return [results for results in self.variants.values() if results.variant.study in studies]

    def select_main_variants(self) -> list[VariantResults]:
        """Return the variants that are neither ablations nor sweeps."""
        return self.select_by_study("reproduce", "jman")

    def select_by_name(self, names: Iterable[str]) -> list[VariantResults]:
        """Return those of `names` that have a finished run."""
        return [self.variants[name] for name in names if name in self.variants]

    def find_base(self, results: VariantResults) -> VariantResults | None:
        """Return what a variant is compared with: its unmodified model, or else the design's reference model."""
        base = self.variants.get(results.variant.model) if results.name != results.variant.model else None
        base = base or self.variants.get(self.design.reference_model)
        # A sweep's default, such as L = 1, shares the runs of its base.
        return None if base is None or base.first_run.key == results.first_run.key else base


def load_run(
    directory: str | Path, variant_name: str | None = None, trial_index: int = 0
) -> tuple[Path, Rankings, TestSetTexts]:
    """Return a finished run's model directory, rankings and test set. The default variant is the reference."""
    results = StudyResults(Store(Path(directory).expanduser()), include_outdated=True)
    variant = (
        results.reference if variant_name is None and results.variants else results.variants.get(variant_name or "")
    )
    if variant is None or trial_index not in variant.runs:
        choices = ", ".join(f"{name} {list(other.runs)}" for name, other in results.variants.items()) or "none"
        raise UserError(
            f"{directory} has no finished run {trial_index} of {variant_name or 'the reference'}. It has: {choices}."
        )
    run = variant.runs[trial_index]
    return (
        results.store.get_model_directory(run.key),
        results.load_rankings(run.key),
        results.load_texts(run.test_set_key),
    )
