"""Each command through `cli.main`. Those with tests of their own elsewhere are only shown to be wired up."""

import json
import math
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import CHINESE, write_jsonl, write_keyword_corpus

from here_gluon import Tagger, __version__, cli

ROWS = [json.loads(line) for line in (CHINESE / "questions.jsonl").read_text("utf-8").splitlines()]


def test_help_and_version(command):
    assert command("--version").strip() == __version__
    for name, module in cli.COMMANDS.items():
        assert module.HELP in " ".join(command(name, "--help").split())
    assert "COMMAND" in command.expect_error(exit_code=2)


def test_the_command_starts_without_mxnet():
    code = "import sys; from here_gluon import cli; cli.main(['inspect', sys.argv[1]]); print('mxnet' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, CHINESE], text=True).endswith("False\n")


def test_inspect(command):
    (counts,) = command.run_json("inspect", CHINESE, "--hide-leaves")
    expected = {"questions": 60, "topics": 26, "seen": 19, "unseen": 7, "edges": 28, "described": 26, "labels": 83}
    assert counts.items() >= (expected | {"unknown_tags": 0, "train": 48, "valid": 6, "test": 6}).items()
    assert command.run_json("inspect", CHINESE, '--set=roots=["美食"]')[0]["topics"] == 3
    assert command("inspect", CHINESE, "--encoding=utf-8").split()[:2] == ["questions", "60"]


def test_train_passes_its_options_on(command, tmp_path):
    corpus = write_keyword_corpus(tmp_path / "语料 1", questions=30)
    out = tmp_path / "new directory" / "模型"
    vectors = (corpus / "vectors.txt").rename(tmp_path / "mine.txt")
    before = sorted(corpus.iterdir())
    options = "--seed=7", "--epochs=1", "--vectors", vectors, "--hide-leaves", "--encoding=utf-8", "--set=layers=2"
    assert command("train", corpus, "--out", out, *options) == "" and "epoch 1: loss" in command.stderr
    tagger = Tagger.load(out)
    metadata = tagger.metadata
    assert (metadata["model"], metadata["seed"], len(metadata["history"]), metadata["settings"]["layers"]) == (
        "here",
        7,
        1,
        2,
    )
    assert tagger.model.k == 24 and tagger.topics.unseen.sum() == 6 and sorted(corpus.iterdir()) == before
    command("train", corpus, "--out", out, *options)
    assert "already contains" in command.stderr
    command("train", corpus, "--out", out, "--vectors", vectors, "--model=W2VM", "--epochs=3", "--refit", "--overwrite")
    assert Tagger.load(out).metadata["model"] == "w2vm" and not (out / "log.csv").exists()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--model=her", "Unknown model 'her'. Valid names: here"),
        ("--model=absent_package:Model", "cannot be imported"),
        ("--seed=-1", "seed must be"),
        ("--set=layers", "name=value"),
        ("--set=layer=2", "no setting 'layer'"),
        ("--set=layers=0", "Invalid setting layers = 0"),
        ("--vectors=absent.txt", "absent.txt does not exist"),
        ("--encoding=utf-9", "Unknown encoding"),
    ],
)
def test_train_rejects_invalid_options(command, tmp_path, option, message):
    assert message in command.expect_error("train", CHINESE, "--out", tmp_path / "model", option)
    assert not (tmp_path / "model").exists()


def test_evaluate_prints_the_promised_keys(command, model):
    (metrics,) = command.run_json("evaluate", model, CHINESE)
    assert {name: set(values) for name, values in metrics.items()} == {
        "zero_shot": {"P@5", "R@5", "F1", "questions"},
        "generalized": {"P@5", "R@5", "F1", "R@S", "R@U", "questions"},
        "standard": {f"{name}@{k}" for name in ("P", "R", "nDCG", "PSP") for k in (1, 3, 5)},
    }
    assert metrics["generalized"]["questions"] == 6 and not command.stderr
    assert command.run_json("evaluate", model, CHINESE, "--split=valid") != [metrics]
    text = command("evaluate", model, CHINESE, "--ndcg=3", "--by-topic")
    assert (
        f"{metrics['generalized']['F1']:.4f}" in text and "nDCG@3" in text and "PSP@k" in text and "precision" in text
    )
    assert "1 to 1,000" in command.expect_error("evaluate", model, CHINESE, "--ndcg=1001")


def test_evaluate_agrees_with_a_count_over_what_tag_prints(command, model, tmp_path):
    corpus = shutil.copytree(CHINESE, tmp_path / "corpus")
    rows = [*ROWS[:30], {"title": "zzzz", "topics": ["python"]}]  # It gets no tags, which is a miss.
    path = write_jsonl(corpus / "questions.jsonl", rows)
    (metrics,) = command.run_json("evaluate", model, corpus, "--split=all", "--ndcg=8", "--by-topic")
    for protocol, among in (("zero_shot", "unseen"), ("generalized", "all")):
        results = command.run_json("tag", model, "--input", path, "--top-k=26", "--among", among)
        candidates = {tag["id"] for tag in results[0]["topics"]}
        counted = []
        for row, result in zip(rows, results, strict=True):
            if gold := candidates.intersection(row["topics"]):
                counted.append(
                    (len(gold), [position for position, tag in enumerate(result["topics"], 1) if tag["id"] in gold])
                )
        p = np.mean([sum(1 / math.log(position + 1) for position in hits if position <= 5) for _, hits in counted])
        r = sum(position <= 5 for _, hits in counted for position in hits) / sum(size for size, _ in counted)
        gains = [sum(1 / math.log2(position + 1) for position in hits if position <= 8) for _, hits in counted]
        ideals = [sum(1 / math.log2(position + 2) for position in range(size)) for size, _ in counted]
        expected = {"P@5": p, "R@5": r, "F1": p * r / (p + r), "nDCG@8": np.divide(gains, ideals).mean()}
        assert {name: metrics[protocol][name] for name in expected} == pytest.approx(expected)
        assert metrics[protocol]["questions"] == len(counted)

    hit_counts = [sum(position <= 3 for position in hits) for _, hits in counted]
    assert metrics["standard"]["P@3"] == pytest.approx(np.mean(hit_counts) / 3)
    assert metrics["standard"]["R@3"] == pytest.approx(np.divide(hit_counts, [size for size, _ in counted]).mean())

    tops = [[tag["id"] for tag in result["topics"][:5]] for result in results]
    for topic in metrics["topics"]:
        is_gold = np.array([topic["id"] in row["topics"] for row in rows])
        is_ranked = [topic["id"] in top for top in tops]
        assert [topic[key] for key in ("questions", "ranked", "hits")] == [
            sum(is_gold),
            sum(is_ranked),
            sum(is_gold & is_ranked),
        ]
    assert sum(topic["questions"] for topic in metrics["topics"]) == sum(len(row["topics"]) for row in rows)


def test_a_lone_questions_file_may_give_the_models_topics_by_name(command, model, tmp_path):
    names = {topic.id: topic.name for topic in Tagger.load(model).graph.topics}
    rows = [row | {"topics": [*map(names.get, row["topics"]), row["topics"][0]]} for row in ROWS]
    by_name = command.run_json("evaluate", model, write_jsonl(tmp_path / "mine.jsonl", rows))
    assert by_name == command.run_json("evaluate", model, CHINESE)

    path = write_jsonl(tmp_path / "new.jsonl", [{"title": "咖啡", "topics": ["饮品"]}])
    assert "--split all" in command.expect_error("evaluate", model, path)
    assert command.run_json("evaluate", model, path, "--split=all")[0]["zero_shot"]["questions"] == 1
    assert "1 of the corpus's topics are not the model's" in command.stderr


def test_explain_and_export(command, model, tmp_path):
    page = tmp_path / "why.html"
    arrays = tmp_path / "model.npz"
    assert "机械键盘" in command("explain", model, "咖啡怎么冲", "--topic=keyboard", "--html", page)
    assert "机械键盘" in page.read_text("utf-8")
    assert "烘焙" in str(command.run_json("explain", model, "咖啡怎么冲", "--under=baking"))
    command("export", model, "--format=npz", "--out", arrays)
    assert "--overwrite" in command.expect_error("export", model, "--format=npz", "--out", arrays)
    assert "not a page" in command.expect_error("explain", model, "咖啡", "--html", arrays)
    command("explain", model, "咖啡", "--html", page)
    page.write_text("<p>Mine</p>")
    assert "not a page" in command.expect_error("explain", model, "咖啡", "--html", page)
    command("export", model, "--format=npz", "--out", arrays, "--overwrite")
    with np.load(arrays) as saved:
        assert {"words", "embedding", "W1", "W10"} <= set(saved.files)


def test_serve_verify_and_onnx_get_their_options(command, model, monkeypatch, tmp_path):
    calls = []
    for target in ("serve.run.run_server", "verify.run.run_verification", "export.onnx.export_onnx"):
        monkeypatch.setattr(f"here_gluon.{target}", lambda *args, **kwargs: calls.append((*args, *kwargs.values())))
    command("serve", model, "--port=8123", "--min-score=0.4")
    command("verify", model, "--device=cpu:1", exit_code=1)  # The stub returns None, which is a failure.
    command("export", model, "--format=onnx", "--out", tmp_path)
    assert [calls[0][1:], calls[1], calls[2][1:]] == [
        ("127.0.0.1", 8123, 0.4),
        (model, None, "cpu:1", None, False),
        (tmp_path, False),
    ]


def test_a_wrong_path_is_named(command, model, tmp_path):
    assert "not a model directory: it has no model.json" in command.expect_error("evaluate", CHINESE, model)
    assert "does not exist" in command.expect_error("tag", tmp_path / "absent", "a")
    assert "does not exist" in command.expect_error("inspect", tmp_path / "absent")
