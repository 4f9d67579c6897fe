import numpy as np
import pytest
from support import write_corpus

from here_gluon import Tagger, train
from here_gluon.dataset.prepare import prepare_dataset
from here_gluon.models.jman.model import Jman
from here_gluon.models.jman.regularizers import (
    Subsumption,
    list_similar_pairs,
    list_subsumed_pairs,
    train_label_vectors,
)
from here_gluon.models.nn.parameters import get_state_dict
from here_gluon.models.nn.static_graph import to_device, unflatten_tree
from here_gluon.models.sampling import Rows
from here_gluon.ragged import Ragged
from here_gluon.runtime import autograd, mx, nd
from here_gluon.training.run import resolve_settings

SMALL = {"vector_size": 8, "hidden": 4, "label_vector_size": 8, "epochs": 1, "batch_size": 8}
PARENTS = {"food": [], "bread": ["food"], "rye": ["bread"], "music": [], "jazz": ["music"]}
SETS = [["rye", "bread", "food"], ["rye", "food"], ["jazz", "music"], ["jazz", "bread"]]
# No closure, so not rye under food; and only among a question's own labels.
PAIRS = [{("rye", "bread"), ("bread", "food")}, set(), {("jazz", "music")}, set()]


def write_label_corpus(directory, with_dag):
    questions = [{"title": f"{' '.join(SETS[n % 4])} number{n}", "topics": SETS[n % 4]} for n in range(40)]
    topics = [{"name": name, "parents": parents} for name, parents in PARENTS.items()]
    return write_corpus(directory, questions, topics if with_dag else None)


@pytest.mark.parametrize("source", ["dag", "csv", "knowledge base"])
def test_l_sub_takes_its_pairs_from_a_dag_or_a_csv(source, tmp_path):
    links = "bread,food\nrye,bread\njazz,music\n"
    base = links.replace("\n", ",true\n") + "jazz,bread,false\nrye,rye,true\nrye,cereal,true\n"
    (tmp_path / "links.csv").write_text(f"child,parent\n{links}" if source == "csv" else base)
    hierarchy = {} if source == "dag" else {"hierarchy": str(tmp_path / "links.csv")}
    data_settings, settings = resolve_settings(Jman, SMALL | hierarchy)
    data = prepare_dataset(write_label_corpus(tmp_path / "corpus", source == "dag"), data_settings)
    model = Jman(settings, data.vectors, len(data.topics))

    pairs = model.batch(data, Rows(np.arange(4)), np.random.default_rng(0)).subsumed
    names = [topic.name for topic in data.topics.graph.topics]
    actual = [set() for _ in SETS]
    for j, k in zip(pairs.j[pairs.weights == 1], pairs.k[pairs.weights == 1], strict=True):
        assert j // 5 == k // 5
        actual[j // 5].add((names[j % 5], names[k % 5]))
    assert actual == PAIRS


def compute_value_and_gradient(is_rounded):
    """A child that is predicted, under a parent that is not."""
    pairs = list_subsumed_pairs(Ragged.from_rows([[0, 1]]), Ragged.from_rows([[], [0], [0]]))
    logits = nd.array([[-1, 2, 3]])
    logits.attach_grad()
    with autograd.record():
        L_sub = Subsumption(is_rounded)(logits, unflatten_tree(pairs, (to_device(x, mx.cpu()) for x in pairs)))
    L_sub.backward()
    return L_sub.asscalar(), logits.grad.asnumpy()[0]


def test_the_rounded_form_counts_violations_and_has_no_gradient():
    value, gradient = compute_value_and_gradient(is_rounded=True)
    assert value == 0.5
    assert not gradient.any()


def test_the_differentiable_form_raises_the_parent_and_lowers_the_child():
    value, gradient = compute_value_and_gradient(is_rounded=False)
    assert value == pytest.approx(0.8808 * 0.7311 / 2, abs=1e-4)
    assert np.sign(gradient).tolist() == [-1, 1, 0]


def test_only_l_sim_and_the_differentiable_l_sub_change_the_weights(tmp_path):
    corpus = write_label_corpus(tmp_path / "corpus", True)

    def train_output_weights(name, **changes):
        settings = SMALL | {"lambda_sim": 0, "lambda_sub": 0} | changes
        return get_state_dict(Tagger.load(train(corpus, tmp_path / name, "jman", **settings)).model)["output.W"]

    unregularized = train_output_weights("plain")
    np.testing.assert_array_equal(train_output_weights("rounded", lambda_sub=5), unregularized)
    assert (
        np.abs(train_output_weights("differentiable", lambda_sub=5, subsumption="differentiable") - unregularized).max()
        > 1e-3
    )
    assert np.abs(train_output_weights("similar", lambda_sim=5) - unregularized).max() > 1e-3


def test_labels_that_occur_together_are_more_similar():
    rng = np.random.default_rng(0)
    sets = Ragged.from_rows([(20 * (n % 2) + rng.choice(20, 4, replace=False)).tolist() for n in range(400)])
    vectors = train_label_vectors(sets, 41, 16, seed=0)
    cosines = vectors @ vectors.T
    assert cosines[:20, :20].min() > cosines[:20, 20:40].max()
    assert not vectors[40].any()  # It is in no set.


def test_the_pairs_grow_with_a_question_s_labels_and_not_with_the_topics():
    topics = 100_000
    labels = Ragged.from_rows([[5, 99_999, 70], [8]])
    similar = list_similar_pairs(labels, np.ones((topics, 1), np.float32))
    subsumed = list_subsumed_pairs(labels, Ragged.from_rows([[]] * (topics - 1) + [[5]]))
    assert (similar.weights.sum(), subsumed.weights.sum()) == (6, 1)
    assert len(similar.j) == len(subsumed.j) == 8
