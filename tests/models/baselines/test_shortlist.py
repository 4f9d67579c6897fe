import numpy as np
import pytest

from here_gluon.metrics import select_top_k
from here_gluon.models.baselines import arch, shortlist
from here_gluon.models.nn.primitives import concatenate
from here_gluon.verify.baselines.cases import create_small_model
from here_gluon.verify.here.cases import build_questions, sample_texts, sample_topics

TOPIC_COUNT = 600
QUESTION_COUNT = 40


def compare_with_exhaustive_ranking(k=5):
    """Return the fraction of pairs that the shortlist scored exactly."""
    rng = np.random.default_rng(0)
    model = create_small_model("arch3", lstm_size=2 * shortlist.RANK + 3, hidden=20)
    ranker = model.ranker(sample_topics(rng, TOPIC_COUNT, 3, 0).encode_topics())
    questions = build_questions(sample_texts(rng, QUESTION_COUNT, 9))
    indices = np.arange(TOPIC_COUNT)
    masks = [indices > 0, indices % 4 == 1, np.isin(indices, [7, 9]), indices < 0]
    scores = ranker.scores(questions, indices)
    for mask, top in zip(masks, ranker.rank_top_k(questions, masks, k), strict=True):
        expected = select_top_k(np.where(mask, scores, -np.inf), k)
        np.testing.assert_array_equal(top.indices, expected)
        np.testing.assert_allclose(
            top.scores, np.where(expected < 0, -np.inf, np.take_along_axis(scores, expected, 1)), atol=1e-6
        )
    return ranker.rescored_pair_count / scores.size


def test_the_shortlist_gives_the_exhaustive_top_k_from_a_fraction_of_the_pairs():
    assert 0 < compare_with_exhaustive_ranking() < 0.3


def test_a_large_k_is_ranked_exhaustively():
    assert compare_with_exhaustive_ranking(k=TOPIC_COUNT + 1) == 0


def test_an_edit_that_the_first_pass_lacks_widens_the_shortlist(monkeypatch):
    monkeypatch.setattr(arch, "concatenate", lambda F, x, y: concatenate(F, y, F.abs(x)))
    assert compare_with_exhaustive_ranking() > 0.8


@pytest.mark.parametrize("value", [np.nan, 0.0])
def test_uninformative_estimates_leave_the_result_exact(value, monkeypatch):
    monkeypatch.setattr(shortlist.ShortlistRanker, "_estimate_scores", lambda *_: np.full(TOPIC_COUNT - 1, value))
    assert compare_with_exhaustive_ranking() == pytest.approx(1, abs=0.01)
