"""What an invocation reruns, and what it reuses."""

import errno
import os
import re

import pytest

from here_gluon import Tagger
from here_gluon.errors import UserError
from here_gluon.models.registry import get_model_class
from here_gluon.models.stopping import check_early_stopping
from here_gluon.reproduce.execution import job, runner
from here_gluon.reproduce.planning import grid

pytestmark = pytest.mark.usefixtures("no_plots")


def test_each_stage_adds_its_own_files_and_no_others(study):
    before = {}
    for stage, product in [
        ("prepare", "dataset.json"),
        ("train", "log.csv"),
        ("evaluate", "result.json"),
        ("report", "report.html"),
    ]:
        assert product not in {path.name for path in before}
        study.run_target(stage, models="arch1")
        now = study.get_modification_times()
        assert product in {path.name for path in now} and before.items() <= now.items()
        before = now


def test_a_second_call_writes_nothing(finished_study, caplog):
    caplog.set_level("INFO", "here_gluon")
    before = finished_study.get_modification_times()
    finished_study.run_target("reproduce", models="here,w2vm")
    assert finished_study.get_modification_times() == before and "2 runs, 2 done and 0 to do" in caplog.text


def test_a_changed_setting_redoes_only_the_models_that_have_it(finished_study):
    keys = finished_study.get_run_keys()
    before = finished_study.get_modification_times("prepared/**/*")
    finished_study.run_target("reproduce", models="here,w2vm", set="layers=2")
    assert (
        finished_study.get_run_keys()["w2vm"] == keys["w2vm"] and finished_study.get_run_keys()["here"] != keys["here"]
    )
    assert finished_study.get_modification_times("prepared/**/*") == before and "layers=2" in finished_study.read_page()


def test_changed_data_is_prepared_again_and_old_rows_leave_the_report(finished_study):
    keys = finished_study.get_run_keys()
    questions = finished_study.data / "questions.jsonl"
    questions.write_text("".join(questions.read_text().splitlines(keepends=True)[:-1]))
    finished_study.run_target("reproduce", models="w2vm")
    assert (
        finished_study.get_run_keys()["w2vm"] != keys["w2vm"]
        and finished_study.read_table("table1")[0]["This corpus"] == "199"
    )
    assert {row["row"] for row in finished_study.read_table("results")} == {
        "W2VM"
    } and "Left out" in finished_study.read_page()


def test_changed_code_excludes_a_variant_unless_older_code_is_set(finished_study, monkeypatch):
    original = grid.hash_run_source
    monkeypatch.setattr(grid, "hash_run_source", lambda model: original(model) + "edited" * (model == "here"))
    finished_study.run_target("reproduce", models="w2vm")
    assert [row["Model"] for row in finished_study.read_table("table2")] == ["W2VM"]
    finished_study.run_target("report", older_code=1)
    assert [row["Model"] for row in finished_study.read_table("table2")] == ["W2VM", "HERE ‡"]


def test_studies_share_their_runs(finished_study):
    before = finished_study.get_modification_times("runs/**/*")
    finished_study.run_target("ablations", models="here-no-dag")
    finished_study.run_target("sweeps", models="here-l1,here-neg1,here-neg5,zagcnn")
    keys = finished_study.get_run_keys()
    assert keys["here"] == keys["here-l1"] == keys["here-neg1"]
    assert (
        len(list((finished_study.output_directory / "runs").iterdir())) == 5
        and before.items() <= finished_study.get_modification_times().items()
    )
    assert [row["Model"] for row in finished_study.read_table("table3")] == ["HERE w/o dag", "HERE"]
    assert [row["Model"] for row in finished_study.read_table("fig6")] == ["HERE 1:1", "HERE 5:1", "ZAGCNN"]
    assert [bool(row["p of F1 bootstrap"]) for row in finished_study.read_table("fig6")] == [False, True, True]
    assert r"\caption{As the paper's Fig. 6: " in (finished_study.output_directory / "fig6.tex").read_text("utf-8")


@pytest.mark.parametrize(
    ("target", "set", "rows"),
    [
        ("ablations", "", "here here-no-des here-no-hn here-no-dag here-no-shortcut"),
        ("ablations", "descriptions=false", "here here-no-dag here-no-shortcut"),
        (
            "sweeps",
            "",
            "here zagcnn here-l1 here-l2 here-l3 here-l4 here-neg1 here-neg5 here-neg10 here-neg15 here-neg20",
        ),
    ],
)
def test_the_parse_csv_each_study(study, monkeypatch, target, set, rows):
    monkeypatch.setattr("here_gluon.reproduce.study.run_jobs", lambda *_: [])
    with pytest.raises(UserError, match="nothing to report"):
        study.run_target(target, set=set, seeds=None)
    assert {name: len(keys) for name, keys in study.get_run_keys().items()} == dict.fromkeys(rows.split(), 5)


def test_a_failed_run_stops_no_other_and_the_same_call_finishes_the_study(study, monkeypatch):
    def fail_first_seed(data, directory, name, settings, seed, *arguments):
        if seed == 0:
            raise UserError("It diverged.")
        original(data, directory, name, settings, seed, *arguments)

    original = job.train_prepared
    with monkeypatch.context() as patch, pytest.raises(UserError, match="Arch-I, seed 0: It diverged"):
        patch.setattr(job, "train_prepared", fail_first_seed)
        study.run_target("reproduce", models="arch1", seeds=2)
    assert "Arch-I (1 of 2)" in study.read_page()
    before = study.get_modification_times("runs/**/*")
    study.run_target("reproduce", models="arch1", seeds=2)
    assert "unfinished" not in study.read_page() and before.items() <= study.get_modification_times().items()


def test_an_interrupted_study_resumes(study, monkeypatch, caplog):
    def interrupt_second_epoch(history, *arguments):
        if len(history) == 2:
            raise KeyboardInterrupt
        return check_early_stopping(history, *arguments)

    caplog.set_level("INFO", "here_gluon")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(get_model_class("arch1"), "stopping_policy", staticmethod(interrupt_second_epoch))
        study.run_target("reproduce", models="arch1", set="epochs=2")
    study.run_target("reproduce", models="arch1", set="epochs=2")
    assert "Resuming at epoch 2" in caplog.text


def test_first_seeds_run_first_and_each_run_updates_a_partial_report(study, monkeypatch):
    def record_and_run(next_job):
        has_page = (study.output_directory / "report.html").exists()
        states.append(
            (next_job.label, has_page and re.search("Partial report.*so far: (.*)[.]<", study.read_page())[1])
        )
        job.run_job(next_job)

    states = []
    monkeypatch.setattr(runner, "run_job", record_and_run)
    study.run_target("reproduce", track_progress=True, models="arch1,w2vm", seeds=2)
    assert states == [
        ("Arch-I, seed 0", False),
        ("W2VM, seed 0", "W2VM (0 of 1), Arch-I (1 of 2)"),
        ("Arch-I, seed 1", "Arch-I (1 of 2)"),
    ]
    assert "partial" not in study.read_page().lower()


def test_a_study_needs_no_hard_links(study, monkeypatch):
    def reject_link(*arguments, **options):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", reject_link)
    study.run_target("reproduce", models="w2vm")
    assert Tagger.load(study.store.get_model_directory(study.get_run_keys()["w2vm"][0])).tag(["name1"])[0]["topics"]


@pytest.mark.parametrize("redraw", [0, 1])
def test_seeds_share_the_split_and_the_unseen_topics_unless_redrawn(study, redraw):
    study.run_target("reproduce", models="arch1,w2vm", seeds=2, redraw=redraw)
    store = study.store
    keys = study.get_run_keys()
    tasks = {
        name: [
            (
                store.load_texts(store.load_result(k).test_set_key).question_ids,
                store.load_rankings(k).unseen_topics.tolist(),
            )
            for k in runs
        ]
        for name, runs in keys.items()
    }
    first, second = tasks["arch1"]
    assert [a != b for a, b in zip(first, second, strict=True)] == [bool(redraw)] * 2
    assert tasks["w2vm"] == tasks["arch1"][: 1 + redraw]
