"""JSON Lines and JSON arrays."""

import json

import pytest

from here_gluon.corpus.limits import MAX_LINE_LENGTH
from here_gluon.corpus.read import read_corpus
from here_gluon.errors import UserError


def test_numbers_keep_every_digit(write_files, get_tags):
    corpus = read_corpus(
        write_files({"q.jsonl": '{"id": -7135802359405653535, "title": 1.10, "tags": [9007199254740993]}'})
    )
    assert (corpus.ids, corpus.titles, get_tags(corpus)) == (["-7135802359405653535"], ["1.10"], [["9007199254740993"]])


@pytest.mark.parametrize("indent", [None, 0, 1, 4, "\t"])
@pytest.mark.parametrize("is_array", [True, False])
def test_any_indentation_gives_the_same_records_and_line_numbers(write_files, indent, is_array):
    def serialize_items(items):
        return json.dumps(items, indent=indent) if is_array else "\n".join(json.dumps(i, indent=indent) for i in items)

    items = [{"text": f"q{number} ]}}", "labels": ["a", "b"]} for number in range(70)]
    assert read_corpus(write_files({"q.json": serialize_items(items)})).titles == [item["text"] for item in items]
    text = serialize_items([*items, {"split": "typo", **items[0]}])
    line_number = text.count("\n", 0, text.rindex("{")) + 1
    with pytest.raises(UserError, match=f"line {line_number}: .*'typo'"):
        read_corpus(write_files({"q.json": text}))


def test_array_on_one_line_may_exceed_the_line_limit(write_files):
    items = [{"title": "a", "body": "b" * 100_000, "tags": ["x"]}] * (MAX_LINE_LENGTH // 100_000 + 5)
    assert len(read_corpus(write_files({"q.json": json.dumps(items)}))) == len(items)


def test_label_studio_full_export(write_files, get_tags):
    results = [{"value": {"choices": ["eggs"]}}, {"value": {"taxonomy": [["Tools", "Pans"]]}}]
    cancelled = {"was_cancelled": True, "result": [{"value": {"choices": ["bread"]}}]}
    task = {"id": 7, "data": {"text": "a"}, "annotations": [{"result": results}, cancelled]}
    corpus = read_corpus(write_files({"export.json": json.dumps([task])}))
    assert (corpus.ids, corpus.titles, get_tags(corpus)) == (["7"], ["a"], [["eggs", "Pans"]])
