"""From comparisons to verdicts, corrected for the number of claims."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from here_gluon.reproduce.design import Metric
from here_gluon.reproduce.report.claims import Claim
from here_gluon.reproduce.report.comparison import Comparison, UntestableError
from here_gluon.reproduce.significance import MAX_TRIAL_COUNT, SIGNIFICANCE_LEVEL, Difference, adjust_p_values
from here_gluon.reproduce.variants import HERE_VARIANTS

HOLDS = "holds"
FAILS = "fails"
NOT_SIGNIFICANT = "not significant"
NOT_TESTABLE = "not testable"
VERDICTS = (HOLDS, FAILS, NOT_SIGNIFICANT, NOT_TESTABLE)

type CompareFunction = Callable[[str, str | None, Metric], Comparison]  # Of a winner's and a loser's name.
type DifferenceMatrix = Sequence[Sequence[Difference]]  # [winner][loser]


@dataclass(frozen=True)
class ClaimResult:
    """A claim's verdict. `comparison` is that of the pair which decides the claim."""

    claim: Claim
    verdict: str
    detail: str  # That pair, or why there is no test.
    comparison: Comparison | None = None
    p_value: float | None = None
    adjusted_p_value: float | None = None
    required_trial_count: int | None = None  # For a claim that is not significant; None if no count suffices.
    differences: DifferenceMatrix = ()


def _combine_pairs(claim: Claim, differences: DifferenceMatrix) -> tuple[str, float, int, int]:
    """Return the verdict that the evidence favours, its two-sided p-value, and the deciding winner and loser index.

    That all of several pairs hold is as significant as the weakest pair (an intersection-union test). That any of them
    does is as significant as the strongest, times their number (Bonferroni).
    """
    tails = np.array([[difference.compute_p_value() / 2 for difference in row] for row in differences])
    is_positive = np.array([[difference.mean > 0 for difference in row] for row in differences])
    holds_p = np.where(is_positive, tails, 1 - tails)
    fails_p = np.where(is_positive, 1 - tails, tails)
    means = np.array([[difference.mean for difference in row] for row in differences])
    # Each winner's weakest pair; the mean breaks ties between p-values at the floor.
    loser_indices = np.lexsort((means, -holds_p, fails_p))[:, 0]
    holds_p = holds_p.max(axis=1)
    fails_p = fails_p.min(axis=1) * len(claim.losers)
    if claim.one_winner_suffices:
        candidates = [(holds_p.min() * len(holds_p), HOLDS, holds_p.argmin()), (fails_p.max(), FAILS, fails_p.argmax())]
    else:
        candidates = [(holds_p.max(), HOLDS, holds_p.argmax()), (fails_p.min() * len(fails_p), FAILS, fails_p.argmin())]
    one_sided_p, verdict, winner_index = min(candidates)
    return verdict, min(1.0, 2 * float(one_sided_p)), int(winner_index), int(loser_indices[winner_index])


def _evaluate_claim(claim: Claim, labels: Mapping[str, str], compare: CompareFunction) -> ClaimResult:
    """Return the result with the verdict that the evidence favours, before its significance is decided."""
    if claim.untestable_reason:
        return ClaimResult(claim, NOT_TESTABLE, claim.untestable_reason)
    if missing_names := [name for name in (*claim.winners, *claim.losers) if name and name not in labels]:
        variant = HERE_VARIANTS.get(missing_names[0])
        return ClaimResult(claim, NOT_TESTABLE, f"not run: make {variant.study}" if variant else "not run")
    try:
        comparisons = [[compare(winner, loser, claim.metric) for loser in claim.losers] for winner in claim.winners]
    except UntestableError as error:
        is_single_pair = len(claim.winners) * len(claim.losers) == 1
        return ClaimResult(claim, NOT_TESTABLE, str(error), error.comparison if is_single_pair else None)
    differences = [[comparison.difference for comparison in row] for row in comparisons]
    verdict, p_value, winner_index, loser_index = _combine_pairs(claim, differences)
    loser = claim.losers[loser_index]
    detail = labels[claim.winners[winner_index]] + (f" against {labels[loser]}" if loser else "")
    return ClaimResult(claim, verdict, detail, comparisons[winner_index][loser_index], p_value, differences=differences)


def _count_required_trials(result: ClaimResult, level: float) -> int | None:
    """Return the fewest trials at which the observed differences and variances would be significant at `level`."""

    def is_significant(trial_count: int) -> bool:
        projected = [[difference.with_trial_count(trial_count) for difference in row] for row in result.differences]
        return _combine_pairs(result.claim, projected)[1] <= level

    current_count = min((count for row in result.differences for d in row for count in d.run_counts), default=None)
    if current_count is None or not is_significant(MAX_TRIAL_COUNT):
        return None
    trial_counts = range(min(current_count + 1, MAX_TRIAL_COUNT), MAX_TRIAL_COUNT + 1)
    return trial_counts[bisect_left(trial_counts, True, key=is_significant)]


def evaluate_claims(claims: Sequence[Claim], labels: Mapping[str, str], compare: CompareFunction) -> list[ClaimResult]:
    """Decide `claims` as one family. `labels` maps the name of each variant that has run to its label."""
    results = [_evaluate_claim(claim, labels, compare) for claim in claims]
    p_values = {index: result.p_value for index, result in enumerate(results) if result.p_value is not None}
    adjusted_p_values = adjust_p_values(list(p_values.values()))
    # The p-value that one more claim would need in order to get a verdict.
    verdict_count = sum(p_value <= SIGNIFICANCE_LEVEL for p_value in adjusted_p_values)
    level = SIGNIFICANCE_LEVEL * (verdict_count + 1) / max(len(p_values), 1)
    for index, adjusted_p_value in zip(p_values, adjusted_p_values, strict=True):
        result = replace(results[index], adjusted_p_value=adjusted_p_value)
        if adjusted_p_value > SIGNIFICANCE_LEVEL:
            result = replace(
                result, verdict=NOT_SIGNIFICANT, required_trial_count=_count_required_trials(result, level)
            )
        results[index] = result
    return results
