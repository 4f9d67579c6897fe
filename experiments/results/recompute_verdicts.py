"""Recomputes each published study's claims.csv: `python experiments/results/recompute_verdicts.py`.

The rankings of these studies were not kept. runs.csv has each run's metrics, and bootstrap.csv has the 95% intervals of
the question bootstrap for some pairs of variants. The question variance of a pair is taken as follows:

1. With a stored interval: the variance of a normal distribution with that interval. All of it counts as shared between
   the runs, although the runs' sample variance contains a part of it.
2. With stored intervals of both variants against a third: the square of the sum of the two standard errors, which is an
   upper bound.
3. Otherwise: the square of twice the largest stored standard error of that metric.

Each overstates the variance (the third is expected to), so the script also prints the verdicts that would differ with
no question variance at all.
"""

import csv
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

from here_gluon.reproduce.design import HERE_DESIGN, JMAN_DESIGN, Metric, StudyDesign
from here_gluon.reproduce.report.claims import list_published_claims
from here_gluon.reproduce.report.comparison import Comparison, UntestableError
from here_gluon.reproduce.report.table import Table
from here_gluon.reproduce.report.tables import build_claims_table
from here_gluon.reproduce.report.verdicts import ClaimResult, evaluate_claims
from here_gluon.reproduce.significance import compute_t_test_p_value, estimate_difference
from here_gluon.reproduce.variants import HERE_VARIANTS, LABELS

RESULTS_DIRECTORY = Path(__file__).parent
# Directory -> the design, and whether the corpus has descriptions and edges.
STUDIES = {
    "zhihu": (HERE_DESIGN, {"described": False, "edges": True}),
    "biotools": (HERE_DESIGN, {"described": True, "edges": True}),
    "jman-cooking": (JMAN_DESIGN, {}),
    "jman-cwe": (JMAN_DESIGN, {}),
}


def _read_csv(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


class PublishedStudy:
    """The stored metrics and intervals of one study."""

    def __init__(self, directory: Path, design: StudyDesign, statistics: dict[str, bool]) -> None:
        self.design = design
        self.claims = list_published_claims(design, statistics, {})
        self.runs = _read_csv(directory / "runs.csv")
        self.intervals = _read_csv(directory / "bootstrap.csv")
        labels = LABELS | {name: variant.label for name, variant in HERE_VARIANTS.items()}
        self.labels = {name: label for name, label in labels.items() if any(run["row"] == label for run in self.runs)}

    def _estimate_standard_error(self, first: str, second: str, metric: Metric) -> float:
        errors = {
            frozenset((row["first"], row["second"])): (float(row["high"]) - float(row["low"]))
            / (2 * stats.norm.isf(0.025))
            for row in self.intervals
            if row["metric"] == metric.label
        }
        if (pair := frozenset((first, second))) in errors:
            return errors[pair]
        paths = [(frozenset((first, third)), frozenset((second, third))) for third in self.labels.values()]
        bounds = [errors[a] + errors[b] for a, b in paths if a in errors and b in errors]
        return min(bounds, default=2 * max(errors.values()))

    def _compare_variants(self, variance_scale: float, winner: str, loser: str | None, metric: Metric) -> Comparison:
        if loser is None:
            raise UntestableError("not measured")
        pair = self.labels[winner], self.labels[loser]
        first, second = (
            [float(run[f"{metric.group} {metric.name}"]) for run in self.runs if run["row"] == label] for label in pair
        )
        covariance = np.zeros((len(first) + len(second),) * 2)
        covariance[: len(first), : len(first)] = variance_scale * self._estimate_standard_error(*pair, metric) ** 2
        p_values = {(row["first"], row["second"], row["metric"]): float(row["p"]) for row in self.intervals}
        return Comparison(
            estimate_difference(np.array(first), np.array(second), covariance, self.design.uses_folds),
            p_values.get((*pair, metric.label)),
            compute_t_test_p_value(first, second, self.design.uses_folds),
        )

    def evaluate_claims(self, variance_scale: float = 1) -> list[ClaimResult]:
        """Decide the claims, with each question variance multiplied by `variance_scale`."""
        return evaluate_claims(self.claims, self.labels, partial(self._compare_variants, variance_scale))

    def build_table(self) -> Table:
        """Return the table of claims.csv."""
        return build_claims_table("claims", "", self.runs[0]["corpus"], self.design, self.evaluate_claims())


if __name__ == "__main__":
    for name, (design, statistics) in STUDIES.items():
        study = PublishedStudy(RESULTS_DIRECTORY / name, design, statistics)
        (RESULTS_DIRECTORY / name / "claims.csv").write_text(study.build_table().to_csv(), "utf-8")
        for result, bound in zip(study.evaluate_claims(), study.evaluate_claims(variance_scale=0), strict=True):
            if result.verdict != bound.verdict:
                print(f"{name}: {result.claim.text}: {result.verdict}; with no question variance: {bound.verdict}")
