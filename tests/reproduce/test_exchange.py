import json

import pytest
from support import ROOT, write_jsonl

from here_gluon import Tagger
from here_gluon.errors import UserError

pytestmark = pytest.mark.usefixtures("no_plots")


def read_exported(study, name):
    return [
        json.loads(line)
        for line in (study.output_directory / "split" / f"{name}.jsonl").read_text("utf-8").splitlines()
    ]


def get_metrics(study, label):
    names = ("setting", "questions", "P@5", "R@5", "F1", "R@S", "R@U")
    return [[row[name] for name in names] for row in study.read_table("results") if row["row"] == label]


def test_a_model_from_outside_the_package_is_a_row(finished_study, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    finished_study.run_target("reproduce", models="here,examples.my_model:Bilinear")
    assert [row["Model"] for row in finished_study.read_table("table2")] == [
        "W2VM",
        "HERE",
        "examples.my_model:Bilinear †",
    ]
    assert finished_study.read_table("comparisons")[0]["Claim"] == "examples.my_model:Bilinear beats HERE"


def test_the_export_is_the_studys_split_without_unseen_training_labels(finished_study):
    finished_study.run_target("export-split")
    store = finished_study.store
    (key,) = finished_study.get_run_keys()["here"]
    texts = store.load_texts(store.load_result(key).test_set_key)
    rankings = store.load_rankings(key)
    unseen = {texts.topic_ids[topic] for topic in rankings.unseen_topics.nonzero()[0]}
    candidates = json.loads((finished_study.output_directory / "split" / "candidates.json").read_text())
    assert set(candidates["zero_shot"]) == unseen and candidates["generalized"] == texts.topic_ids
    train = read_exported(finished_study, "train")
    test = read_exported(finished_study, "test")
    assert [(q["id"], q["zero_shot"]) for q in test] == list(zip(texts.question_ids, rankings.zero_shot, strict=True))
    assert train and unseen and not any(unseen & set(q["topics"]) or q["id"] in texts.question_ids for q in train)


def test_rankings_of_the_exported_questions_score_as_the_model_that_made_them(finished_study, tmp_path):
    finished_study.run_target("export-split")
    test = read_exported(finished_study, "test")
    tagger = Tagger.load(finished_study.store.get_model_directory(finished_study.get_run_keys()["here"][0]))
    answers = tagger.tag([question["title"] for question in test], top_k=24)
    rows = [{"id": q["id"], "topics": a["topics"]} for q, a in zip(test, answers, strict=True)]
    finished_study.run_target("report", rankings=f"Mine={write_jsonl(tmp_path / 'a, b.jsonl', rows[::-1])}")
    assert get_metrics(finished_study, "Mine") == get_metrics(finished_study, "HERE") != []
    finished_study.run_target("reproduce", models="w2vm")
    assert "Mine †" in [row["Model"] for row in finished_study.read_table("table2")]


def test_a_short_ranking_gets_no_zero_shot_metric(finished_study, tmp_path, caplog):
    finished_study.run_target("export-split")
    rows = [{"id": question["id"], "topics": question["topics"]} for question in read_exported(finished_study, "test")]
    finished_study.run_target("report", rankings=f"Gold={write_jsonl(tmp_path / 'gold.jsonl', rows)}")
    ((setting, _, _, recall, *_),) = get_metrics(finished_study, "Gold")
    assert (setting, recall) == ("generalized", "1") and "best 5 unseen" in caplog.text


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda rows: rows[1:], "lacks 1 of the"),
        (lambda rows: [rows[0], *rows], "2.*ranked twice"),
        (lambda rows: [{"id": "other", "topics": []}], "1.*not a test question"),
        (lambda rows: [rows[0] | {"topics": ["t99"]}], "1.*no topic with the id"),
        (lambda rows: [rows[0] | {"topics": ["t1", "t1"]}], "1.*a topic is ranked twice"),
        (lambda rows: [rows[0] | {"unseen": ["t0"]}], "1.*not unseen"),
    ],
)
def test_wrong_rankings_are_refused_by_file_and_line(finished_study, tmp_path, corrupt, message):
    finished_study.run_target("export-split")
    rows = [{"id": q["id"], "topics": ["t0"]} for q in read_exported(finished_study, "test")]
    before = finished_study.get_modification_times()
    with pytest.raises(UserError, match=f"mine.jsonl.*{message}"):
        finished_study.run_target("report", rankings=f"Mine={write_jsonl(tmp_path / 'mine.jsonl', corrupt(rows))}")
    assert finished_study.get_modification_times() == before
