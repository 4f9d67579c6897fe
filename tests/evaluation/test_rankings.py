import numpy as np
import pytest

from here_gluon import UserError
from here_gluon.evaluation.rankings import Rankings, rank_top_k
from here_gluon.ragged import Ragged


def pad_rows(*rows):
    return Ragged.from_rows(rows).to_padded_array(5, fill=-1)


def test_each_protocol_counts_its_own_questions_and_gold():
    rankings = Rankings(
        gold=Ragged.from_rows([[0, 2], [1]]),
        unseen_topics=np.array([False, False, True, True]),
        zero_shot=np.array([True, False]),
        generalized=np.array([True, True]),
        among_all=pad_rows([0, 1], [0, 3]),
        among_seen=pad_rows([0], [1]),
        among_unseen=pad_rows([3], [2]),
    )
    metrics = rankings.compute_metrics()
    assert metrics["zero_shot"] == {"P@5": 0, "R@5": 0, "F1": 0, "questions": 1}
    assert [metrics["generalized"][name] for name in ("R@5", "R@S", "R@U", "questions")] == [1 / 3, 1, 0, 2]
    assert rankings.select_protocol("unseen").rows.tolist() == [0]


class IndexRanker:
    """Scores each topic by `scale` times its index."""

    def __init__(self, scale=1.0):
        self.scale = scale

    def scores(self, questions, candidates):
        return np.tile(self.scale * candidates, (len(questions), 1))


def test_each_mask_gets_its_own_padded_ranking(tagger):
    questions = tagger.encode_questions(["咖啡", ""])
    masks = [np.isin(np.arange(len(tagger.graph)), indices) for indices in ([1, 4, 7], [2], [])]
    results = rank_top_k(tagger.model, IndexRanker(), questions, masks, 2)
    assert [result.indices[0].tolist() for result in results] == [[7, 4], [2, -1], [-1, -1]]
    assert results[1].scores.tolist() == [[2, -np.inf], [-np.inf, -np.inf]]
    with pytest.raises(UserError, match="NaN"):
        rank_top_k(tagger.model, IndexRanker(np.nan), questions, masks, 2)
