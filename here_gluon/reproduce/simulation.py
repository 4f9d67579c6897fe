"""A seeded simulation of the significance test: `python -m here_gluon.reproduce.simulation` prints its table.

A run's score on a question is the sum of normal effects: of the run, of the model on that question, and of the run on
that question. The runs' means and covariance are drawn from their exact sampling distributions, so that the cost does
not depend on the number of questions.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from here_gluon.reproduce.significance import SIGNIFICANCE_LEVEL, Difference, estimate_difference

SEED_COUNTS = (2, 3, 5, 10)
QUESTION_COUNTS = (300, 3_000, 20_000, 70_000)
CLAIM_COUNT = 17  # The HERE paper's claims.
COMPARISON_COUNT = 3_000 * CLAIM_COUNT
POWER = 0.8
RUN_QUESTION_SD = 0.1


class Scenario(NamedTuple):
    """Two models with equal expected scores. A seed sd of None makes the second model deterministic."""

    first_seed_sd: float
    second_seed_sd: float | None
    model_question_sd: float
    paired: bool = False


SCENARIOS = {
    "same model": Scenario(0.008, 0.008, 0),
    "unequal sd": Scenario(0.008, 0.002, 0.1),
    "untrained rival": Scenario(0.008, None, 0.1),
    "paired folds": Scenario(0.008, 0.008, 0.1, paired=True),
}
POWER_SCENARIO = Scenario(0.008, 0.008, 0.1)


def _sample_covariances(cholesky: np.ndarray, sample_size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `count` sample covariance matrices by Bartlett's decomposition. SciPy's sampler is not vectorized."""
    size = len(cholesky)
    factors = np.tril(rng.standard_normal((count, size, size)), -1)
    factors[:, range(size), range(size)] = np.sqrt(rng.chisquare(sample_size - 1 - np.arange(size), (count, size)))
    factors = cholesky @ factors
    return factors @ factors.swapaxes(1, 2) / (sample_size - 1)


def simulate_differences(
    scenario: Scenario, seed_count: int, question_count: int, comparison_count: int, rng: np.random.Generator
) -> Difference:
    """Return `comparison_count` independent comparisons whose true difference is zero."""
    seed_sds: list[float] = []
    blocks = []
    for seed_sd in (scenario.first_seed_sd, scenario.second_seed_sd):
        run_count = 1 if seed_sd is None else seed_count
        seed_sds += [seed_sd or 0] * run_count
        blocks.append(scenario.model_question_sd**2 + RUN_QUESTION_SD**2 * np.eye(run_count))
    cholesky = np.linalg.cholesky(linalg.block_diag(*blocks) / question_count)
    run_noise, question_noise = rng.standard_normal((2, comparison_count, len(seed_sds)))
    metrics = run_noise * seed_sds + question_noise @ cholesky.T
    covariances = _sample_covariances(cholesky, question_count, comparison_count, rng)
    return estimate_difference(metrics[:, :seed_count], metrics[:, seed_count:], covariances, scenario.paired)


def compute_false_verdict_rate(differences: Difference, claim_count: int = 1) -> float:
    """Return the share of groups of `claim_count` comparisons that get any verdict after the correction."""
    has_verdict = np.zeros(len(differences.mean) // claim_count, bool)
    indices = np.arange(len(differences.mean))
    # Benjamini-Hochberg rejects if, for some rank, that many p-values are below rank / claim_count of the level.
    for rank in range(claim_count, 0, -1):
        candidates = Difference(
            differences.mean[indices],
            tuple(variances[indices] for variances in differences.run_variances),
            differences.run_counts,
            differences.shared_question_variance[indices],
            differences.question_variance[indices],
        )
        indices = indices[np.abs(candidates.mean) > candidates.compute_margin(SIGNIFICANCE_LEVEL * rank / claim_count)]
        has_verdict |= np.bincount(indices // claim_count, minlength=len(has_verdict)) >= rank
    return float(has_verdict.mean())


def compute_detectable_gain(differences: Difference, claim_count: int = 1) -> float:
    """Return the true gain at which a claim holds with probability POWER, if the other claims have no effect."""
    return float(np.quantile(differences.compute_margin(SIGNIFICANCE_LEVEL / claim_count) - differences.mean, POWER))


def _simulate_table_row(seed_count: int, question_count: int, comparison_count: int) -> list[str]:
    rng = np.random.default_rng([seed_count, question_count])
    *null_differences, power_differences = (
        simulate_differences(scenario, seed_count, question_count, comparison_count, rng)
        for scenario in (*SCENARIOS.values(), POWER_SCENARIO)
    )
    same_model = null_differences[0]
    question_margin = -special.ndtri(SIGNIFICANCE_LEVEL / 2) * np.sqrt(same_model.question_variance)
    rates = [
        np.mean(np.abs(same_model.mean) > question_margin),
        *map(compute_false_verdict_rate, null_differences),
        np.mean([compute_false_verdict_rate(differences, CLAIM_COUNT) for differences in null_differences]),
    ]
    gains = [compute_detectable_gain(power_differences, claim_count) for claim_count in (1, CLAIM_COUNT)]
    return [str(seed_count), f"{question_count:,}", *(f"{rate:.1%}" for rate in rates), *(f"{x:.3f}" for x in gains)]


def print_table(comparison_count: int = COMPARISON_COUNT) -> None:
    """Print the false verdict rates and the detectable gains as a Markdown table."""
    header = ["seeds", "questions", "bootstrap alone", *SCENARIOS, f"any of {CLAIM_COUNT}"]
    header += ["gain, 1 claim", f"gain, {CLAIM_COUNT} claims"]
    print("|", " | ".join(header), "|")
    print("|---" * len(header) + "|")
    for seed_count, question_count in product(SEED_COUNTS, QUESTION_COUNTS):
        print("|", " | ".join(_simulate_table_row(seed_count, question_count, comparison_count)), "|", flush=True)


if __name__ == "__main__":
    print_table()
