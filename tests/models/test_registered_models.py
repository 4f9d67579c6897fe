"""What holds for every model of the two papers: the baselines, the JMAN family and, in training, HERE."""

import json
from functools import cache

import numpy as np
import pytest
from support import write_corpus, write_keyword_corpus

from here_gluon import Tagger, UserError, train
from here_gluon.dataset.prepare import prepare_dataset
from here_gluon.models.nn.parameters import get_state_dict
from here_gluon.models.nn.static_graph import flatten_tree
from here_gluon.models.registry import get_model_class
from here_gluon.runtime import mx
from here_gluon.training.consistency import validate_ranker
from here_gluon.training.run import resolve_settings

SHORT_RUN = {"question_words": 8, "learning_rate": 0.02, "epochs": 4, "patience": 8, "batch_size": 100}
FAMILY = ["jman", "jman-s", "jman-s-tg", "jman-s-att", "han", "bigru"]
TRAINED = {
    "here": SHORT_RUN | {"c": 8, "v": 12, "u": 10},
    "arch1": SHORT_RUN | {"hidden": 64, "epochs": 8},
    "arch2": SHORT_RUN | {"hidden": 64, "lstm_size": 32, "epochs": 7},
    "arch3": SHORT_RUN | {"hidden": 16, "lstm_size": 32},
    "dazer": SHORT_RUN | {"filters": 8, "hidden": 12, "width": 3, "epochs": 2},
    "zagcnn": SHORT_RUN | {"filters": 24, "batch_size": 16, "epochs": 3},
    **{name: SHORT_RUN | {"hidden": 12, "batch_size": 32, "dropout": 0.1} for name in FAMILY},
}
TRAINED["jman"] |= {"label_vector_size": 8}
SETTINGS = TRAINED | {"w2vm": {}, "ngram": {}}
OTHERS = [name for name in SETTINGS if name != "here"]
DYNAMIC = ("boolean_mask", "nonzero", "unique", "while_loop", "_cond", "foreach")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_keyword_corpus(tmp_path_factory.mktemp("keywords"), questions=600)


@pytest.fixture(scope="module")
def get_tagger(corpus, tmp_path_factory):
    """Train each model once, save it, and load it."""
    directory = tmp_path_factory.mktemp("models")
    return cache(lambda name: Tagger.load(train(corpus, directory / name, name, **SETTINGS[name])))


def initialize_model(name, corpus, **changes):
    model_class = get_model_class(name)
    data_settings, settings = resolve_settings(model_class, SETTINGS[name] | changes)
    data = prepare_dataset(corpus, data_settings)
    model = model_class(settings, data.vectors, len(data.topics))
    model.initialize_parameters(0, [mx.cpu()])
    return model, data


def score_all_topics(tagger, questions):
    return [{tag["id"]: tag["score"] for tag in result["topics"]} for result in tagger.tag(questions, 100)]


@pytest.mark.parametrize("name", OTHERS)
def test_it_learns_the_keywords(name, get_tagger, corpus):
    metrics = get_tagger(name).evaluate(corpus)["generalized"]
    assert metrics["R@5"] > 0.8  # Chance is 5 / 16.
    assert "t9" in [tag["id"] for tag in get_tagger(name).tag("word3 name9 word7", 2)[0]["topics"]]


@pytest.mark.parametrize("name", [name for name in OTHERS if name in TRAINED])
def test_the_saved_weights_are_those_of_the_best_epoch(name, get_tagger, corpus):
    tagger = get_tagger(name)
    record = tagger.metadata["history"][tagger.metadata["best_epoch"] - 1]
    assert tagger.evaluate(corpus, split="valid")["generalized"]["F1"] == pytest.approx(record["valid_F1"])


@pytest.mark.parametrize("name", OTHERS)
def test_a_score_does_not_depend_on_the_rest_of_the_batch(name, get_tagger):
    rng = np.random.default_rng(0)
    tagger = get_tagger(name)

    def sample_text(max_length):
        return " ".join(rng.choice(["name1", "name12", "word1", "word2", "word30."], rng.integers(1, max_length)))

    questions = [{"title": sample_text(14), "body": sample_text(40) * (n % 3 > 0)} for n in range(6)]
    together = score_all_topics(tagger, questions)
    backwards = score_all_topics(tagger, questions[::-1])[::-1]
    for question, first, second in zip(questions, together, backwards, strict=True):
        (alone,) = score_all_topics(tagger, [question])
        assert len(alone) == 16
        assert first == pytest.approx(alone, abs=1e-5)
        assert second == pytest.approx(alone, abs=1e-5)


@pytest.mark.parametrize("name", ["dazer", "zagcnn", "jman", "bigru"])
def test_the_end_of_run_check_compares_the_ranker(name, corpus, monkeypatch):
    model, data = initialize_model(name, corpus)
    validate_ranker(model, data)
    monkeypatch.setattr(type(model.ranker(data.topics)), "scores", lambda _, x, y: np.ones((len(x), len(y))))
    with pytest.raises(UserError, match="disagrees with its training graph"):
        validate_ranker(model, data)


@pytest.mark.parametrize("name", OTHERS)
def test_an_empty_question_gets_a_reason_and_no_tags(name, get_tagger):
    empty, nonempty = get_tagger(name).tag(["", "name1"])
    assert (empty["topics"], empty["reason"]) == ([], "the text is empty")
    assert len(nonempty["topics"]) == 5


@pytest.mark.parametrize("name", [name for name in OTHERS if name not in FAMILY])
def test_a_baseline_ranks_an_added_topic_by_its_name(name, get_tagger):
    tagger = get_tagger(name).with_topics([{"id": "new", "name": "name1"}])
    (actual,) = score_all_topics(tagger, ["word5 name1 word6"])
    if name == "zagcnn":  # The added topic has neither parents nor children, so its v differs.
        assert actual["new"] > np.median(list(actual.values()))
    else:
        assert actual["new"] == pytest.approx(actual["t1"], abs=1e-5)


def write_with_unseen_topics(corpus, directory, name, tags):
    """Two more topics of this name, unseen and linked to nothing. Every question gets `tags` too."""
    questions, topics = (
        list(map(json.loads, (corpus / f"{table}.jsonl").read_text().splitlines())) for table in ("questions", "topics")
    )
    unseen = [{"id": id, "name": name, "unseen": True} for id in ("u0", "u1")]
    write_corpus(
        directory, [q | {"topics": q["topics"] + tags} for q in questions[:100]], [unseen[0], *topics, unseen[1]]
    )
    (directory / "vectors.txt").write_bytes((corpus / "vectors.txt").read_bytes())
    return directory


@pytest.fixture(scope="module")
def paired_corpora(corpus, tmp_path_factory):
    """Two corpora that differ only in the names and the questions of their unseen topics."""
    variants = [("word1", []), ("name2 word9", ["u0", "u1"])]
    return [write_with_unseen_topics(corpus, tmp_path_factory.mktemp("twin"), *variant) for variant in variants]


@pytest.mark.parametrize(
    ("name", "changes"),
    [("arch1", {}), ("arch3", {}), ("dazer", {}), ("dazer", {"loss": "hinge"}), ("zagcnn", {}), ("jman", {})],
)
def test_unseen_topics_do_not_affect_the_weights(name, changes, paired_corpora, tmp_path):
    settings = SETTINGS[name] | changes | {"epochs": 1}
    first, second = (
        get_state_dict(Tagger.load(train(variant, tmp_path / variant.name, name, **settings)).model)
        for variant in paired_corpora
    )
    for parameter in first:
        np.testing.assert_array_equal(first[parameter], second[parameter], parameter)


@pytest.mark.parametrize(("name", "layer"), [("dazer", "adversary.W_a"), ("jman", "output.W")])
def test_unseen_topics_are_no_negatives_of_a_layer_over_all_topics(name, layer, paired_corpora, tmp_path):
    model, data = initialize_model(name, paired_corpora[1])
    after = Tagger.load(train(paired_corpora[1], tmp_path / "model", name, **SETTINGS[name] | {"epochs": 1, "l2": 0}))
    is_updated = (get_state_dict(after.model)[layer] != get_state_dict(model)[layer]).any(axis=1)
    assert data.topics.unseen.sum() == 2
    np.testing.assert_array_equal(is_updated, ~data.topics.unseen)


def find_dynamic_nodes(model, data):
    """The dynamic operators in the hybridized training graph, and its tensors whose shapes cannot be inferred."""
    rng = np.random.default_rng(0)
    model.fit_before_training(data, rng)
    (batch,) = model.executor.load_to_devices(
        [model.batch(data, model.create_batch_sampler(data, rng).sample_batch(0, rng), rng)]
    )
    graph = model.executor.get_graph(model.compute_loss)
    graph.run(batch).wait_to_read()
    assert dict(graph._flags) == {"static_alloc": True, "static_shape": True}
    inputs, loss = graph._cached_graph
    operators = {node["op"] for node in json.loads(loss.tojson())["nodes"]}
    input_shapes = {symbol.name: array.shape for symbol, array in zip(inputs, flatten_tree(batch), strict=True)}
    tensors = loss.get_internals()
    shapes = tensors.infer_shape_partial(
        **{name: input_shapes[name] for name in input_shapes.keys() & loss.list_inputs()}
    )[1]
    unknown = [name for name, shape in zip(tensors.list_outputs(), shapes, strict=True) if min(shape or [0]) <= 0]
    return [operator for operator in operators if any(word in operator.lower() for word in DYNAMIC)], unknown


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        *((name, {}) for name in TRAINED),
        ("here", {"layers": 2, "tune_vectors": True}),
        ("dazer", {"loss": "hinge"}),
        ("jman", {"subsumption": "differentiable"}),
    ],
)
def test_the_training_graph_is_static(name, changes, corpus):
    assert find_dynamic_nodes(*initialize_model(name, corpus, **changes)) == ([], [])


def test_a_dynamic_operator_is_detected(corpus):
    model, data = initialize_model("arch1", corpus)
    model.hybrid_forward = lambda F, batch: F.sum(F.contrib.boolean_mask(model.score_pairs(F, batch), batch.mask))
    operators, unknown = find_dynamic_nodes(model, data)
    assert operators == ["_contrib_boolean_mask"]
    assert unknown
