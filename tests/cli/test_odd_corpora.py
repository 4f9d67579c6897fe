"""Corpora at the edges of what is sensible go through train, evaluate and tag."""

import pytest
from support import format_flags, write_corpus

from here_gluon import Tagger

SETTINGS = format_flags({"vector_size": 6, "vector_epochs": 1, "c": 4, "v": 5, "u": 3, "epochs": 1})


def build_topics(count, parents=lambda n: ()):
    return [{"id": f"t{n}", "name": f"name{n % 50}", "parents": [f"t{p}" for p in parents(n)]} for n in range(count)]


def build_questions(last, tags=1, count=20):
    """About the `last` topic and up to nineteen before it."""
    gold = [[last - (n + more) % min(last + 1, 20) for more in range(tags)] for n in range(count)]
    return [{"title": f"word{n} name{row[0] % 50}", "topics": [f"t{t}" for t in row]} for n, row in enumerate(gold)]


CORPORA = {
    "20 rows and no topics table": (build_questions(7), None),
    "no edges or descriptions": (build_questions(7), build_topics(8)),
    "one topic": (build_questions(0), build_topics(1)),
    "three topics": (build_questions(2), build_topics(3, lambda n: [0] * (n > 0))),
    "a topic without a word": (build_questions(5), [*build_topics(5), {"id": "t5", "name": "？？", "parents": ["t0"]}]),
    "19 tags a question": (build_questions(19, tags=19), build_topics(20)),
    "empty and endless titles": (
        [{"title": x, "topics": ["t0"]} for x in ("", "？", "a " * 30_000)] + build_questions(7),
        None,
    ),
    "2,000 deep": (build_questions(1999), build_topics(2000, lambda n: [n - 1] * (n > 0))),
    "500 parents": (build_questions(500), build_topics(501, lambda n: range(500 * (n == 500)))),
}


@pytest.mark.parametrize(
    "model_options", [["--model=here"], ["--model=here-plus", "--set=head_steps=20"]], ids=lambda x: x[0]
)
@pytest.mark.parametrize("name", CORPORA)
def test_train_evaluate_and_tag(command, tmp_path, name, model_options):
    corpus = write_corpus(tmp_path / "corpus", *CORPORA[name])
    model = tmp_path / "model"
    count = command.run_json("inspect", corpus)[0]["topics"]
    command("train", corpus, "--out", model, *SETTINGS, *model_options)
    generalized = command.run_json("evaluate", model, corpus)[0]["generalized"]
    assert generalized["questions"] == 2
    # `evaluate` must count exactly the hits of `tag`. With at most five topics, every label is one.
    rows = CORPORA[name][0]
    results = Tagger.load(model).tag([row["title"] for row in rows])
    hit_count = sum(tag["id"] in row["topics"] for row, x in zip(rows, results, strict=True) for tag in x["topics"])
    max_hit_count = sum(min(len(row["topics"]), 5) for row, x in zip(rows, results, strict=True) if x["topics"])
    recall = command.run_json("evaluate", model, corpus, "--split=all")[0]["generalized"]["R@5"]
    assert recall == pytest.approx(hit_count / sum(len(row["topics"]) for row in rows))
    assert all(len(result["topics"]) == min(count, 5) for result in results[-20:])
    assert count > 5 or hit_count == max_hit_count
    tags = command.run_json("tag", model, "name0 word1 word2", "--paths")[0]["topics"]
    assert len({tag["id"] for tag in tags}) == min(count, 5) and all(0 < tag["score"] < 1 for tag in tags)


def test_the_order_of_rows_changes_no_split_or_unseen_topic(command, tmp_path):
    rows = build_questions(11, count=60)
    table = build_topics(12, lambda n: [n // 4] * (n > 3))
    first = write_corpus(tmp_path / "a", rows, table)
    second = write_corpus(tmp_path / "b", rows[::-1], table[::-1])
    assert command.run_json("inspect", first, "--hide-leaves") == command.run_json("inspect", second, "--hide-leaves")
    command("train", first, "--out", tmp_path / "model", "--hide-leaves", *SETTINGS)
    (expected,), (actual,) = (command.run_json("evaluate", tmp_path / "model", corpus) for corpus in (first, second))
    assert actual == {name: metrics and pytest.approx(metrics) for name, metrics in expected.items()}


def test_one_question_trains_and_no_training_question_is_refused(command, tmp_path):
    (row,) = build_questions(1, count=1)
    command("train", write_corpus(tmp_path / "a", [row], build_topics(2)), "--out", tmp_path / "model", *SETTINGS)
    assert (
        "no validation" in command.stderr
        and len(command.run_json("tag", tmp_path / "model", "word0")[0]["topics"]) == 2
    )
    corpus = write_corpus(tmp_path / "b", [row | {"split": "test"}], build_topics(2))
    assert "No training question" in command.expect_error("train", corpus, "--out", tmp_path / "none", *SETTINGS)
