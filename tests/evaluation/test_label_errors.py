import numpy as np

from here_gluon.corpus.graph import Topic, TopicGraph
from here_gluon.evaluation.label_errors import find_confusions, find_missing_labels, find_wrong_labels
from here_gluon.ragged import Ragged


def test_wrong_labels_are_ordered_by_lift_and_unscored_ones_are_skipped():
    labels = Ragged.from_rows([[0], [0], [0], [0, 1], [2]])
    suspects = find_wrong_labels(labels, np.array([0.9, np.nan, 0.012, 0.9, 0.01, 0.9]))
    assert (suspects.rows.tolist(), suspects.topics.tolist()) == ([2, 3], [0, 1])


def test_an_ancestor_of_a_label_is_not_missing():
    graph = TopicGraph([Topic("a", "a"), Topic("b", "b", parents=("a",)), Topic("c", "c", parents=("b",))])
    ranked = np.array([[0, 2], [0, 2], [1, -1]])
    probabilities = np.array([[0.9, 0.8], [0.9, 0.6], [0.7, 0]])
    suspects = find_missing_labels(Ragged.from_rows([[2], [0], []]), ranked, probabilities, graph)
    assert (suspects.rows.tolist(), suspects.topics.tolist()) == ([2, 1], [1, 2])


def test_confusions_count_both_directions_and_not_cooccurrence():
    labels = Ragged.from_rows([[0], [0], [1], [2], *[[2, 3]] * 4])
    ranked = np.array([[1, 0], [1, 0], [0, 1], [0, 2], *[[3, 2]] * 4])
    assert [column.tolist() for column in find_confusions(labels, ranked, 4)] == [[0], [1], [3], [1.0]]
