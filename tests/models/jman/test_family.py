"""What is particular to the JMAN family. test_registered_models.py trains all six."""

import numpy as np
import pytest
from support import write_corpus, write_jsonl

from here_gluon import Tagger, UserError, cli, train
from here_gluon.models.nn.parameters import load_state_dict
from here_gluon.verify.harness import get_float64_weights
from here_gluon.verify.jman.cases import (
    DOCUMENTS,
    HIDDEN_SIZE,
    LIMITS,
    MODELS,
    build_questions,
    create_small_model,
    create_topics,
)
from here_gluon.verify.jman.reference import Document, truncate_document

SMALL = {"vector_size": 16, "hidden": 8, "label_vector_size": 8, "batch_size": 16, "dropout": 0.1, "epochs": 8}
BODIES = ["flour oven yeast", "guitar chord string", "goal referee pitch"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Titles are uninformative, and the body's last sentence determines the topic. Every tenth body is empty."""
    rng = np.random.default_rng(0)
    questions = [
        {
            "title": " ".join(rng.choice(["help", "please", "what", "now", "why", "this"], 6)),
            "body": f"Hello all! I wonder. About {BODIES[n % 3]}." * (n % 10 > 0),
            "topics": [f"t{n % 3}", *["hidden"] * (n % 2)],
        }
        for n in range(150)
    ]
    topics = [{"name": name, "unseen": name == "hidden"} for name in ("t0", "hidden", "t1", "t2")]
    return write_corpus(tmp_path_factory.mktemp("bodies"), questions, topics)


@pytest.fixture(scope="module")
def model_directory(corpus, tmp_path_factory):
    return train(corpus, tmp_path_factory.mktemp("jman") / "model", "jman", **SMALL)


def test_the_body_decides_where_the_title_cannot(model_directory):
    results = Tagger.load(model_directory).tag(
        [{"title": "help please", "body": f"About {body}."} for body in BODIES], min_score=0.5
    )
    assert [[tag["id"] for tag in result["topics"]] for result in results] == [["t0"], ["t1"], ["t2"]]


def test_a_missing_blank_or_unknown_body_is_an_empty_one(model_directory):
    bodies = [{}, {"body": ""}, {"body": None}, {"body": " \n。"}, {"body": "zzz qqq."}]
    results = [Tagger.load(model_directory).tag({"title": "help please"} | body)[0]["topics"] for body in bodies]
    assert len(results[0]) == 3
    assert all(result == results[0] for result in results)


def test_a_body_without_a_title_is_tagged(model_directory):
    assert Tagger.load(model_directory).tag({"title": "", "body": f"About {BODIES[1]}."})[0]["topics"][0]["id"] == "t1"


def test_an_empty_body_gives_zero_content_vectors():
    model = create_small_model("jman")
    empty = build_questions(DOCUMENTS[1:2])
    p = get_float64_weights(model)
    before = model.ranker(create_topics()).scores(empty, np.arange(6))
    p["output.W"][:, 2 * HIDDEN_SIZE :] += 100  # The columns of c_ta and c_a.
    load_state_dict(model, p)
    np.testing.assert_array_equal(model.ranker(create_topics()).scores(empty, np.arange(6)), before)


def test_evaluate_gives_set_metrics_and_no_zero_shot_metrics(model_directory, corpus):
    metrics = Tagger.load(model_directory).evaluate(corpus)
    assert metrics["zero_shot"] is None
    assert metrics["generalized"]["R@U"] is None
    assert metrics["generalized"]["R@S"] == 1
    assert set(metrics["threshold"]) == {"accuracy", "precision", "recall", "F1", "hamming"}
    assert metrics["threshold"]["precision"] > 0.7


def test_no_model_of_the_family_claims_to_rank_unseen_topics():
    assert not any(model_class.ranks_unseen for model_class in MODELS.values())


def test_unseen_topics_are_rejected_and_never_returned(model_directory):
    tagger = Tagger.load(model_directory)
    assert {tag["id"] for tag in tagger.tag("help", 10)[0]["topics"]} == {"t0", "t1", "t2"}
    for options in ({"among": "unseen"}, {"topics": [{"name": "oven"}]}):
        with pytest.raises(UserError, match="jman .* cannot rank unseen, new or edited topics"):
            tagger.tag("help", **options)


def test_the_command_rejects_unseen_topics(model_directory, tmp_path, capsys):
    added = write_jsonl(tmp_path / "topics.jsonl", [{"name": "oven"}])
    for options in (["--among", "unseen"], ["--topics", str(added)]):
        assert cli.main(["tag", str(model_directory), "help", *options]) == 1
        printed = capsys.readouterr()
        assert printed.out == ""
        assert "cannot rank unseen, new or edited topics. Train here-plus or here" in printed.err


@pytest.mark.parametrize("name", ["jman", "han", "bigru"])
def test_the_truncated_mask_covers_titles_and_bodies(name):
    rng = np.random.default_rng(0)

    def sample_words(max_length):
        return rng.integers(1, 12, rng.integers(max_length + 1)).tolist()

    def count_words(document):
        return len(document.title) + sum(map(len, document.sentences))

    documents = [Document(sample_words(5), [sample_words(4) for _ in range(rng.integers(5))]) for _ in range(200)]
    expected = [count_words(truncate_document(name, x, LIMITS)) < count_words(x) for x in documents]
    assert 20 < sum(expected) < 180
    assert create_small_model(name).compute_truncated_mask(build_questions(documents)).tolist() == expected
