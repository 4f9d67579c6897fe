import csv
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from itertools import count, islice

import pytest
from support import write_jsonl

from here_gluon import Tagger, UserError, cli
from here_gluon.system.locking import lock_path

EXECUTABLE = [sys.executable, "-m", "here_gluon.cli"]
QUESTION = "程序员用什么机械键盘？"
TABLE = f"编号,标题\n007,{QUESTION}\n,\n=1+1,\n,zzzz\nNA,咖啡怎么冲\n"


def test_the_command_prints_what_python_returns(command, model):
    results = command.run_json("tag", model, QUESTION, "", "zzzz 🙂")
    assert results == Tagger.load(model).tag([QUESTION, "", "zzzz 🙂"])
    assert [list(tag) for tag in results[0]["topics"]] == [["id", "name", "score"]] * 5
    assert results[1:] == [
        {"id": "2", "topics": [], "reason": "the text is empty"},
        {"id": "3", "topics": [], "reason": "the model knows none of its words"},
    ]
    best = results[0]["topics"][0]
    lines = command("tag", model, "--top-k=1", QUESTION, "", "--device=cpu").splitlines()
    assert lines == [
        "1:",
        f"  {best['score']:.3f}  {best['name']}  [{best['id']}]",
        "2:",
        "  no tags: the text is empty",
    ]


def test_limits_choose_among_the_same_scores(command, model, get_scores):
    all_scores = get_scores(model)
    assert len(all_scores) == 26 and list(all_scores.values()) == sorted(all_scores.values(), reverse=True)
    seen = get_scores(model, "--among=seen")
    unseen = get_scores(model, "--among=unseen")
    assert (len(seen), len(unseen)) == (19, 7) and seen | unseen == pytest.approx(all_scores)
    under = get_scores(model, "--under=数码产品", "--under=food", "--exclude=咖啡", "--exclude=gadgets")
    assert under == pytest.approx({name: all_scores[name] for name in ("phone", "keyboard", "food", "baking")})
    third = list(all_scores.values())[2]
    assert list(get_scores(model, "--min-score", third)) == list(all_scores)[:3]
    for options, reason in {"--min-score=1": "1.0 or more", "--under=cpp --exclude=cpp": "no topic is left"}.items():
        assert reason in command.run_json("tag", model, QUESTION, *options.split())[0]["reason"]


def test_paths(command, model):
    arguments = "tag", model, QUESTION, "--under=keyboard", "--paths"
    assert command.run_json(*arguments)[0]["topics"][0]["path"] == ["科技", "数码产品", "机械键盘"]
    assert "科技 > 数码产品 > 机械键盘" in command(*arguments)
    assert (
        next(csv.DictReader(io.StringIO(command(*arguments, "--csv"))))["topic_1_path"] == "科技 > 数码产品 > 机械键盘"
    )


def test_a_table_gives_one_result_a_row_as_jsonl_or_csv(command, model, tmp_path):
    (tmp_path / "in.csv").write_bytes(TABLE.encode("gbk"))
    arguments = "tag", model, "--input", tmp_path / "in.csv", "--encoding=gbk", "--top-k=2"
    results = command.run_json(*arguments)
    assert [(r["id"], len(r["topics"])) for r in results] == [("007", 2), ("=1+1", 0), ("4", 0), ("NA", 2)]
    assert command(*arguments, "--output", tmp_path / "结果" / "out.jsonl") == ""
    assert list(map(json.loads, (tmp_path / "结果" / "out.jsonl").read_text("utf-8").splitlines())) == results

    command(*arguments, "--output", tmp_path / "out.csv")
    text = (tmp_path / "out.csv").read_text("utf-8")
    rows = list(csv.DictReader(io.StringIO(text[1:])))
    assert text[0] == "\ufeff" and [row["id"] for row in rows] == ["007", "'=1+1", "4", "NA"]
    assert float(rows[3]["topic_2_score"]) == results[3]["topics"][1]["score"]
    assert rows[1]["reason"] == "the text is empty"


def test_a_pipe_in_an_ascii_locale(model, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"{QUESTION}\n\n咖啡\n".encode()), "ascii"))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert cli.main(["tag", str(model), "--input=-", "--json"]) == 0
    assert list(map(json.loads, sys.stdout.buffer.getvalue().splitlines())) == Tagger.load(model).tag(
        [QUESTION, "", "咖啡"]
    )


def test_a_closed_pipe_causes_no_error(model, monkeypatch, capsys):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert cli.main(["tag", str(model), QUESTION]) == 141
    assert not capsys.readouterr().err


def test_an_endless_input_is_streamed(model):
    results = Tagger.load(model).stream("咖啡" * (n == 600) for n in count(1))
    assert [result["id"] for result in islice(results, 700) if result["topics"]] == ["600"]


def test_output_loses_no_file(command, model, tmp_path):
    source = tmp_path / "in.csv"
    target = tmp_path / "out.csv"
    source.write_text(TABLE + '9,"cut off', "utf-8")
    target.write_text("mine")
    arguments = "tag", model, "--input", source, "--output"
    assert "--overwrite" in command.expect_error(*arguments, target)
    assert "is an input" in command.expect_error(*arguments, source, "--overwrite")
    assert "in.csv, line 7" in command.expect_error(*arguments, target, "--overwrite")
    assert target.read_text() == "mine" and set(tmp_path.iterdir()) == {source, target}
    source.write_text(TABLE, "utf-8")
    command(*arguments, target, "--overwrite")
    assert "007" in target.read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "either the questions' TEXT or --input"),
        ("a --input=b.txt", "either the questions' TEXT or --input"),
        ("a b --body=c", "exactly one TEXT"),
        ("a --body=c", "reads titles only"),
        ("a --json --csv", "Choose one"),
        ("a --output=out.xlsx", "must end in .jsonl or .csv"),
        ("--input=absent.txt --csv", "Cannot read absent.txt"),
        ("a --under=Pyton --csv", "Close matches: 'Python'"),
        ("a --device=tpu", "Invalid device 'tpu'"),
    ],
)
def test_errors_print_no_result(command, model, options, message):
    assert message in command.expect_error("tag", model, *options.split())


@pytest.mark.parametrize("option", ["--top-k=0", "--min-score=nan", "--min-score=0,5", "--among=new"])
def test_wrong_values(command, model, option):
    assert option.partition("=")[0] + ":" in command.expect_error("tag", model, "a", option, exit_code=2)


def test_python_rejects_what_is_not_text(model):
    with pytest.raises(UserError, match="Question 2 is not text"):
        Tagger.load(model).tag(["a", float("nan")])


def test_output_never_replaces_an_input(command, model, tmp_path, monkeypatch):
    model = shutil.copytree(model, tmp_path / "model")
    table = tmp_path / "table.csv"
    table.write_text("id,name,title\nnew,新,咖啡\n", "utf-8")
    (tmp_path / "hard.csv").hardlink_to(table)
    (tmp_path / "symbolic.csv").symlink_to(table)
    with table.open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        for options in (
            ["咖啡", "--topics", table, "--output", table],
            ["--input", table, "--output", tmp_path / "hard.csv"],
            ["--input", table, "--output", tmp_path / "symbolic.csv"],
            ["--input=-", "--output", table],
            ["咖啡", "--output", model / "log.csv"],
            ["咖啡", "--json", "--output", model / "model.json"],
        ):
            assert "is an input" in command.expect_error("tag", model, *options, "--overwrite")


def test_a_second_writer_fails(command, model, tmp_path):
    with lock_path(tmp_path / "out.csv"):
        assert "Another process" in command.expect_error(
            "tag", model, "a", "--output", tmp_path / "out.csv", "--overwrite"
        )
    assert not list(tmp_path.iterdir())


def test_empty_input_is_an_error(command, model, tmp_path, monkeypatch):
    (tmp_path / "empty.txt").touch()
    (tmp_path / "header.csv").write_text("id,title\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    for path in (tmp_path / "empty.txt", tmp_path / "header.csv", "-"):
        assert "no questions" in command.expect_error("tag", model, "--input", path, "--csv")


def test_negative_ids_stay_numbers_in_csv(command, model, tmp_path):
    (tmp_path / "in.csv").write_text("id,title\n-4203178861,咖啡\n-1+1,咖啡\n", "utf-8")
    (tmp_path / "topics.csv").write_text("id,name\n-77,咖啡豆\n", "utf-8")
    options = "--input", tmp_path / "in.csv", "--topics", tmp_path / "topics.csv", "--under=-77", "--csv"
    rows = csv.DictReader(io.StringIO(command("tag", model, *options)))
    assert [(row["id"], row["topic_1_id"]) for row in rows] == [("-4203178861", "-77"), ("'-1+1", "-77")]


def test_every_format_reports_text_that_was_not_read(command, model, tmp_path):
    rows = [{"title": "咖啡 " * 30}, {"title": "咖啡 " * 31}, {"title": "咖啡", "body": "键盘"}]
    arguments = "tag", model, "--input", write_jsonl(tmp_path / "in.jsonl", rows), "--top-k=1"
    flags = [set(result) - {"id", "topics"} for result in command.run_json(*arguments)]
    assert flags == [set(), {"truncated"}, {"body_ignored"}]
    assert "1 of the results are marked truncated" in command.stderr
    table = csv.DictReader(io.StringIO(command(*arguments, "--csv")))
    assert [(row["truncated"], row["body_ignored"]) for row in table] == [("", ""), ("true", ""), ("", "true")]
    labels = [line.split(":")[0].strip() for line in command(*arguments).splitlines() if ":" in line]
    assert labels == ["1", "2", "truncated", "3", "body ignored"]


def test_chinese_arguments_in_an_ascii_locale(model):
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    stdout = subprocess.check_output(
        [*EXECUTABLE, "tag", model, QUESTION, "--under=数码产品", "--json"], env=environment
    )
    (expected,) = Tagger.load(model).tag(QUESTION, under="数码产品")
    assert [tag["id"] for tag in json.loads(stdout)["topics"]] == [tag["id"] for tag in expected["topics"]]


def test_an_undecodable_argument_is_an_error(command, model):
    assert "locale's encoding" in command.expect_error("tag", model, os.fsdecode("咖啡".encode("gbk")), exit_code=2)


def test_each_line_of_a_pipe_is_answered_before_the_next(model):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*EXECUTABLE, "tag", model, "--input=-", "--json"], encoding="utf-8", **pipes) as process:
        watchdog = threading.Timer(300, process.kill)
        watchdog.start()
        try:
            for number, line in enumerate(["a", QUESTION, ""], 1):
                print(line, file=process.stdin, flush=True)
                assert json.loads(process.stdout.readline())["id"] == str(number)
            process.send_signal(signal.SIGINT)  # While the reader thread is blocked on standard input.
            assert process.wait() == 130, process.stderr.read()
        finally:
            watchdog.cancel()
            process.kill()
