import numpy as np
import pytest

from here_gluon.reproduce.design import ZERO_SHOT_F1
from here_gluon.reproduce.report.claims import Claim, list_published_claims
from here_gluon.reproduce.report.comparison import Comparison, PairedBootstrap
from here_gluon.reproduce.report.page import evaluate_study_claims
from here_gluon.reproduce.report.verdicts import evaluate_claims
from here_gluon.reproduce.significance import Difference


def build_masks(*stops, start=0, size=200):
    return [(np.arange(size) >= start) & (np.arange(size) < stop) for stop in stops]


def evaluate_results(results):
    claims = list_published_claims(results.design, results.statistics, {})
    return {result.claim.text: result for result in evaluate_study_claims(PairedBootstrap(results), claims)}


def get_verdicts(results):
    return {text: (result.verdict, result.detail) for text, result in evaluate_results(results).items()}


def evaluate_differences(*differences):
    names = [str(index) for index in range(len(differences))]
    claims = [Claim(name, [name], [None], ZERO_SHOT_F1) for name in names]
    return evaluate_claims(claims, {name: name for name in names}, lambda name, *_: Comparison(differences[int(name)]))


def test_the_four_verdicts(create_results):
    masks = {
        "here": build_masks(100, 101, 102),
        "w2vm": build_masks(50),
        "arch1": build_masks(150, 151, 150),
        "arch2": build_masks(195, 195, 196, start=100),
        "arch3": build_masks(10),
        "here-no-des": build_masks(10, 10),
    }
    verdicts = get_verdicts(create_results(masks, {"described": 0}))
    assert verdicts["HERE beats W2VM"] == ("holds", "HERE against W2VM")
    assert verdicts["HERE beats Arch-I"][0] == "fails"
    assert verdicts["HERE beats Arch-II"][0] == "not significant"
    assert verdicts["HERE beats Arch-III"] == ("not testable", "one seed")
    assert verdicts["HERE beats DAZER"] == ("not testable", "not run")
    assert verdicts["Descriptions help"] == ("not testable", "no descriptions")
    assert verdicts["The DAG helps"] == ("not testable", "not run: make ablations")
    assert verdicts["Attention depends on the topic"] == ("not testable", "not measured")


def test_few_questions_give_no_verdict(create_results):
    results = create_results({"here": build_masks(3, 3, size=3), "arch1": build_masks(0, 0, size=3)})
    assert get_verdicts(results)["HERE beats Arch-I"] == ("not testable", "under 20 test questions")


@pytest.mark.parametrize(
    ("stops", "expected"), [((500, 502, 800), "not significant"), ((690, 700, 710), "holds")], ids=["one", "all"]
)
def test_a_gain_must_appear_on_more_than_one_seed(create_results, stops, expected):
    masks = {"here": build_masks(*stops, size=1000), "arch1": build_masks(492, 500, 508, size=1000)}
    result = evaluate_results(create_results(masks))["HERE beats Arch-I"]
    assert result.comparison.bootstrap_p_value < 0.001 and result.verdict == expected


def test_a_gain_must_exceed_the_variation_between_questions(create_results):
    masks = {"here": build_masks(100, 100, 101), "arch1": build_masks(200, 200, 200, start=105)}
    result = evaluate_results(create_results(masks))["HERE beats Arch-I"]
    assert result.comparison.t_test_p_value < 0.001
    assert (result.verdict, result.required_trial_count) == ("not significant", None)


def test_a_claim_about_several_variants_is_decided_by_one_pair(create_results):
    stops = {"here": 100, "dazer": 150, "here-l1": 50, "here-l2": 100, "here-l3": 70, "here-l4": 20, "here-neg20": 90}
    stops |= {"w2vm": 30, "arch1": 10, "arch2": 32, "arch3": 61, "zagcnn": 60}
    verdicts = get_verdicts(create_results({name: build_masks(stop, stop) for name, stop in stops.items()}))
    assert verdicts["HERE leads on R@U"] == ("fails", "HERE against DAZER")
    assert verdicts["One or two propagations are best"] == ("holds", "HERE L = 2 against HERE L = 3")
    assert verdicts["More negatives overtake ZAGCNN"] == ("holds", "HERE 20:1 against ZAGCNN")
    assert verdicts["W2VM is the worst baseline"] == ("fails", "Arch-I against W2VM")
    assert verdicts["Interaction models beat Arch-I and II"] == ("holds", "ZAGCNN against Arch-II")
    assert verdicts["Arch-III and DAZER beat ZAGCNN"] == ("not significant", "Arch-III against ZAGCNN")


@pytest.mark.parametrize(("gain", "expected"), [(0.1, "holds"), (0, "not significant"), (-0.1, "fails")])
def test_the_attention_claim_tests_the_gain_against_zero(create_results, gain, expected):
    gains = gain + np.random.default_rng(0).normal(0, 0.05, (3, 200))
    gains[:, ::2] = np.nan
    results = create_results({"here": build_masks(100, 100, 100)}, name_gains=list(gains))
    assert get_verdicts(results)["Attention depends on the topic"] == (expected, "HERE")


def test_verdicts_are_corrected_for_the_number_of_claims():
    marginal = Difference(2.2, (), (), 1, 1)  # p = 0.028
    assert [result.verdict for result in evaluate_differences(marginal)] == ["holds"]
    first, _ = evaluate_differences(marginal, Difference(0.1, (), (), 1, 1))
    assert first.verdict == "not significant" and first.adjusted_p_value == pytest.approx(2 * first.p_value)


def test_the_required_seed_count_is_the_first_that_gives_a_verdict():
    difference = Difference(0.01, (0.008**2, 0.008**2), (3, 3), 0.002**2, 0.002**2)
    null = Difference(0, (), (), 1, 1)
    count = evaluate_differences(difference, null)[0].required_trial_count
    verdicts = [evaluate_differences(difference.with_trial_count(n), null)[0].verdict for n in (count - 1, count)]
    assert count > 3 and verdicts == ["not significant", "holds"]
