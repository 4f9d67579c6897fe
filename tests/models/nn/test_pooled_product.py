import numpy as np
import pytest
from here_support import WORD_COUNT, build_questions, compute_training_scores, sample_texts, sample_topics

from here_gluon.models.here.model import Here
from here_gluon.verify.harness import randomize_parameters


@pytest.mark.parametrize(("k", "u"), [(1, 1), (16, 64), (83, 17), (130, 150)])
def test_any_width_gives_the_training_graphs_scores(k, u):
    rng = np.random.default_rng(k)
    vectors = (rng.normal(size=(WORD_COUNT, k)) * (np.arange(WORD_COUNT) > 0)[:, None]).astype(np.float32)
    model = randomize_parameters(Here(Here.Settings(c=3, v=k + 1, u=u), vectors, 0))
    titles = sample_texts(rng, 5, 7)
    topics = sample_topics(rng, 21)  # 105 pairs: two full blocks and a remainder.
    ranker = model.ranker(topics)
    assert ranker._is_fused
    expected = compute_training_scores(model, titles, topics, *np.indices((5, 21)).reshape(2, -1))
    np.testing.assert_allclose(ranker.scores(build_questions(titles), np.arange(21)).ravel(), expected, atol=1e-4)
