import numpy as np
import pytest
from scipy import stats

from here_gluon.reproduce import simulation
from here_gluon.reproduce.significance import Difference, adjust_p_values, compute_t_test_p_value, estimate_difference

# Student's sleep data.
FIRST = np.array([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0])
SECOND = np.array([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4])


def test_the_t_tests_give_the_known_values():
    assert compute_t_test_p_value(FIRST, SECOND, paired=False) == pytest.approx(0.07919, abs=1e-5)
    assert compute_t_test_p_value(FIRST, SECOND, paired=True) == pytest.approx(0.002833, abs=1e-6)


def test_there_is_no_t_test_without_variance():
    assert compute_t_test_p_value([0.3], [0.2], False) is None
    assert compute_t_test_p_value([0.3, 0.3], [0.2], False) is None


def test_without_question_variance_the_test_is_a_t_test():
    paired = estimate_difference(FIRST, SECOND, np.zeros((20, 20)), paired=True)
    assert paired.compute_p_value() == pytest.approx(0.002833, abs=1e-6)
    one_sample = estimate_difference(SECOND, np.ones(1), np.zeros((11, 11)), paired=False)
    assert one_sample.compute_p_value() == pytest.approx(stats.ttest_1samp(SECOND, 1).pvalue)


def test_without_run_variance_the_test_is_a_z_test():
    covariance = np.kron([[0.02, 0.01], [0.01, 0.04]], np.ones((3, 3)))  # The difference has variance 0.04.
    difference = estimate_difference(np.full(3, 0.9), np.full(3, 0.5), covariance, paired=False)
    assert difference.compute_p_value() == pytest.approx(2 * stats.norm.sf(2))


@pytest.mark.parametrize("paired", [False, True])
def test_question_variance_that_runs_do_not_share_is_counted_once(paired):
    difference = estimate_difference(FIRST, SECOND, 0.5 * np.eye(20) + 0.1, paired)
    assert difference.question_variance == pytest.approx(0.1)
    assert difference.shared_question_variance == pytest.approx(0)


def test_the_benjamini_hochberg_correction():
    assert adjust_p_values([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.025, 0.05, 0.05, 0.025, 0.9])
    assert adjust_p_values([]) == []


@pytest.mark.parametrize("question_count", [300, 70_000])
@pytest.mark.parametrize("seed_count", [2, 3, 5, 10])
def test_the_false_verdict_rate_is_at_most_the_level_and_not_far_below(seed_count, question_count):
    comparison_count = 4000 if seed_count < 10 else 1500
    rng = np.random.default_rng(1)
    rates = [
        simulation.compute_false_verdict_rate(
            simulation.simulate_differences(scenario, seed_count, question_count, comparison_count, rng)
        )
        for scenario in simulation.SCENARIOS.values()
    ]
    assert max(rates) < 0.05 + 3 * np.sqrt(0.05 * 0.95 / comparison_count)
    assert min(rates) > (0.005 if seed_count == 2 else 0.015)


def test_the_simulation_applies_the_reports_correction():
    z_scores = np.random.default_rng(0).normal(0, 1.4, (300, 5))
    ones = np.ones(z_scores.size)
    actual = simulation.compute_false_verdict_rate(Difference(z_scores.ravel(), (), (), ones, ones), 5)
    assert actual == np.mean([min(adjust_p_values(list(2 * stats.norm.sf(abs(row))))) <= 0.05 for row in z_scores])


def test_binary_scores_give_the_same_guarantee():
    """The simulation assumes normal scores. Here each question is a hit or a miss, of varying difficulty."""
    rng = np.random.default_rng(0)
    probabilities = rng.beta(2, 3, (2000, 2, 1, 300)) + rng.normal(0, 0.02, (2000, 2, 3, 1))
    hits = (rng.random(probabilities.shape) < probabilities).reshape(2000, 6, 300).astype(float)
    means = hits.mean(axis=2)
    centered = hits - means[..., None]
    differences = estimate_difference(means[:, :3], means[:, 3:], centered @ centered.swapaxes(1, 2) / 300**2, False)
    assert 0.01 < simulation.compute_false_verdict_rate(differences) < 0.05


def test_the_simulation_prints_a_repeatable_table(capsys):
    tables = []
    for _ in range(2):
        simulation.print_table(simulation.CLAIM_COUNT)
        tables.append(capsys.readouterr().out)
    assert tables[0] == tables[1] and len(tables[0].splitlines()) == 18
