"""Each test plants one fault in a baseline or in JMAN, and the check of that equation must fail."""

import pytest

from here_gluon.models.baselines import common, dazer, zagcnn
from here_gluon.models.jman import blocks, regularizers
from here_gluon.verify.baselines import checks as baseline_checks
from here_gluon.verify.faults import Fault, plant_fault
from here_gluon.verify.jman import checks as jman_checks
from here_gluon.verify.table import run_check

DAZER = "DAZER, scores, loss and adversary"
ZAGCNN = "ZAGCNN, scores and loss"
FAULTS = [
    (DAZER, Fault("adversary not reversed", dazer.reverse_gradient, "- strength *", "+ strength *")),
    (DAZER, Fault("adversary sees unseen topics", dazer.Adversary.hybrid_forward, "b_a + batch.additive_mask", "b_a")),
    (ZAGCNN, Fault("children as parents", zagcnn.GraphLayer.hybrid_forward, "graph.parents", "graph.children")),
    (ZAGCNN, Fault("edit inside the kernel's pattern", zagcnn.TopicAttention.hybrid_forward, "(r, W_o", "(2 * r, W_o")),
    ("Arch-I, ranking", Fault("ranker misorders its pairs", common.PairRanker.score_titles, "np.tile(", "np.repeat(")),
    ("L_sim", Fault("bare cosine", regularizers.Similarity.hybrid_forward, "pairs.weights", "(2 * pairs.weights - 1)")),
    ("L_sub, rounded", Fault("swapped", regularizers.Subsumption.hybrid_forward, "child, parent =", "parent, child =")),
    (
        "Bi-GRU, h_i and h_r",
        Fault("one direction twice", blocks.BidirectionalGru.hybrid_forward, "self.backwards", "self.forwards"),
    ),
]


@pytest.mark.parametrize(("name", "fault"), FAULTS, ids=[fault.description for _, fault in FAULTS])
def test_a_planted_fault_is_caught(name, fault):
    (check,) = (check for check in baseline_checks.list_checks() + jman_checks.list_checks() if check.name == name)
    with plant_fault(fault):
        outcome = run_check(check)
    assert not outcome.passed
    assert "Error" not in outcome.fault  # A numerical mismatch, not an exception.
