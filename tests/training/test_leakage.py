"""What may reach the loss, and what may not."""

import json

import numpy as np
import pytest
from support import read_weights, write_jsonl

from here_gluon.corpus.corpus import TRAIN
from here_gluon.dataset import protocol
from here_gluon.dataset.prepare import prepare_dataset
from here_gluon.models.here.model import Here
from here_gluon.ragged import Ragged
from here_gluon.settings import DataSettings
from here_gluon.training import loop


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("negatives", [0.5, 1, 7])
def test_the_loss_gets_each_seen_training_label_once_an_epoch_and_no_unseen_topic(
    train_small_model, small_corpus, monkeypatch, negatives
):
    batches, batch = [], Here.batch
    monkeypatch.setattr(loop, "validate_ranker", lambda *_: None)  # Its batches never reach the loss.
    monkeypatch.setattr(Here, "batch", lambda *arguments: batches.append(arguments[2]) or batch(*arguments))
    train_small_model(hide_leaves=True, negatives=negatives, epochs=1, batch_size=100)
    data = prepare_dataset(small_corpus, DataSettings(hide_leaves=True))
    questions, topics, labels = map(np.concatenate, zip(*batches, strict=True))
    training = [(q, t) for q in np.flatnonzero(data.split == TRAIN) for t in data.labels[q]]
    positives = sorted((q, t) for q, t in training if not data.topics.unseen[t])
    assert len(positives) < len(training)
    assert not data.topics.unseen[topics].any() and (data.split[questions] == TRAIN).all()
    assert sorted(zip(questions[labels == 1], topics[labels == 1], strict=True)) == positives
    assert not set(zip(questions[labels == 0], topics[labels == 0], strict=True)) & set(training)
    assert (labels == 0).sum() == pytest.approx(negatives * len(positives), rel=0.3 * (negatives % 1 > 0))


def test_test_questions_and_unseen_labels_do_not_move_the_weights(train_small_model, small_corpus):
    (small_corpus / "vectors.txt").unlink()
    topics = [row | {"unseen": row["id"] in ("t14", "t15")} for row in read_rows(small_corpus / "topics.jsonl")]
    write_jsonl(small_corpus / "topics.jsonl", topics)
    rows = read_rows(small_corpus / "questions.jsonl")
    rows = [row | {"split": ("test", "valid", "train", "train")[n % 4]} for n, row in enumerate(rows)]
    write_jsonl(small_corpus / "questions.jsonl", rows)
    before = read_weights(train_small_model("before", vector_size=8, vector_epochs=2))
    for row in rows:
        if row["split"] == "test":
            row |= {"title": f"other words {row['id']}", "topics": ["t0"]}
        elif row["split"] == "train":
            row["topics"] = [*row["topics"], "t15"]
    write_jsonl(small_corpus / "questions.jsonl", rows)
    assert read_weights(train_small_model("after", vector_size=8, vector_epochs=2)) == before


@pytest.mark.parametrize("settings", [{}, {"split_seed": 5}, {"folds": 3, "fold": 1}])
def test_no_title_is_on_both_sides_of_a_sampled_split(small_corpus, settings):
    rows = read_rows(small_corpus / "questions.jsonl")
    retyped = [row | {"id": f"again {row['id']}", "title": row["title"].upper() + "？"} for row in rows]
    write_jsonl(small_corpus / "questions.jsonl", rows + retyped)
    split = protocol.read_split_corpus(small_corpus, DataSettings(**settings)).split
    assert split[:80].tolist() == split[80:].tolist() and set(split) == {0, 1, 2}


def test_what_decides_which_topics_are_unseen(small_corpus):
    def get_unseen_ids(**settings):
        graph = protocol.read_split_corpus(small_corpus, DataSettings(**settings)).corpus.graph
        return {topic.id for topic in graph.topics if topic.unseen}

    topics = [*read_rows(small_corpus / "topics.jsonl"), {"id": "idle", "name": "idle"}]
    write_jsonl(small_corpus / "topics.jsonl", topics)
    assert get_unseen_ids() == {"idle"}
    assert len(get_unseen_ids(hide_leaves=True)) == 7 and not get_unseen_ids(hide_leaves=True) & {"t0", "t1", "t2"}
    write_jsonl(small_corpus / "topics.jsonl", [row | {"unseen": row["id"] == "t0"} for row in topics])
    assert get_unseen_ids() == get_unseen_ids(hide_leaves=True) == {"t0"}


def test_titles_in_train_and_test_are_counted_once(small_corpus, caplog):
    split_names = ("train", "test", "test")
    write_jsonl(
        small_corpus / "questions.jsonl",
        [{"title": "Same", "topics": ["t0"], "split": split_name} for split_name in split_names],
    )
    assert (
        protocol.read_split_corpus(small_corpus, DataSettings()).compute_statistics()["titles_in_train_and_test"] == 1
    )
    assert caplog.text.count("in both train and test") == 1


def test_on_a_large_corpus_the_two_protocols_share_no_question():
    gold, everything = Ragged.from_rows([n % 2] for n in range(200)), np.ones(200, bool)
    zero_shot, generalized = protocol.compute_protocol_masks(
        gold, np.array([False, True]), everything, np.arange(200), True
    )
    assert zero_shot.sum() == 10 and not zero_shot[::2].any() and (zero_shot ^ generalized).all()
