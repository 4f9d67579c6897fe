import csv
import json

import numpy as np
import pytest
from support import CHINESE, write_jsonl, write_keyword_corpus

from here_gluon.inference.cross_validation import assign_folds


def test_corrupted_labels_are_listed_first(command, tmp_path):
    corpus = write_keyword_corpus(tmp_path / "corpus", questions=300)
    rows = list(map(json.loads, (corpus / "questions.jsonl").read_text().splitlines()))
    corrupted = [row for row in rows if len(row["topics"]) == 1 and int(row["topics"][0][1:]) >= 12][:4]
    expected_missing = {(row["id"], row["topics"][0]) for row in corrupted}
    for number, row in enumerate(corrupted):
        row |= {"title": f"={row['title']}", "topics": [f"t{4 + number}"]}
    write_jsonl(corpus / "questions.jsonl", rows)

    command("audit", corpus, "--folds=2", "--output", tmp_path / "audit.csv")
    with (tmp_path / "audit.csv").open(encoding="utf-8-sig") as file:
        entries = list(csv.DictReader(file))
    wrong, missing = ([entry for entry in entries if entry["issue"] == issue][:4] for issue in ("wrong", "missing"))
    assert {(x["question_id"], x["topic_id"]) for x in wrong} == {(row["id"], row["topics"][0]) for row in corrupted}
    assert {(x["question_id"], x["topic_id"]) for x in missing} == expected_missing
    assert all(entry["title"].startswith("'=") for entry in wrong)


def test_equal_titles_share_a_fold():
    folds = assign_folds(np.tile(np.arange(10), 2), fold_count=5, seed=0)
    assert (folds[:10] == folds[10:]).all() and np.bincount(folds).tolist() == [4] * 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--output", CHINESE / "audit.csv"], "Nothing is written into a corpus"),
        (["--output=audit.xlsx"], "must end in"),
        (["--folds=1", "--set=vector_size=4", "--set=vector_epochs=1"], "must be 2 to 60"),
    ],
)
def test_invalid_options_are_reported(command, options, message):
    assert message in command.expect_error("audit", CHINESE, *options)
