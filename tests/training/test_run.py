"""Interruptions, full disks, concurrent processes, caches and divergence."""

import json
import os
import resource
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from support import format_flags, read_directory, read_weights, write_keyword_corpus

from here_gluon import Tagger, UserError, cli, train
from here_gluon.dataset import prepare as preparation
from here_gluon.settings import DataSettings
from here_gluon.storage import model_directory
from here_gluon.system.atomic_io import TEMPORARY_MARKER, replace_file_atomically, save_array
from here_gluon.system.locking import lock_path
from here_gluon.training import loop
from here_gluon.training.optimizer import Optimizer


@contextmanager
def limit_file_size(size):
    """The system itself fails any write that takes a file past this size."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_the_same_seed_gives_the_same_model_from_raw_text_on(train_small_model, small_corpus, monkeypatch, tmp_path):
    (small_corpus / "vectors.txt").unlink()
    directories = []
    for number, seed in enumerate((3, 3, 4)):
        monkeypatch.setenv("HERE_GLUON_CACHE", str(tmp_path / f"cache {number}"))
        directories.append(train_small_model(f"model {number}", seed=seed, vector_size=8, vector_epochs=2))
    assert len({(directory / "vectors.npy").read_bytes() for directory in directories}) == 1
    assert read_weights(directories[0]) == read_weights(directories[1]) != read_weights(directories[2])


def test_here_learns_to_find_seen_and_unseen_topics(tmp_path):
    small_corpus = write_keyword_corpus(tmp_path / "corpus", questions=800, topics=48)
    settings = {"c": 8, "v": 32, "u": 32, "epochs": 12, "patience": 12, "learning_rate": 0.01, "batch_size": 200}
    metrics = Tagger.load(train(small_corpus, tmp_path / "model", hide_leaves=True, **settings)).evaluate(small_corpus)
    # Five topics at random find 5/48 of all, and 5/18 of the unseen.
    assert metrics["generalized"]["R@5"] > 0.5 and metrics["zero_shot"]["R@5"] > 0.5


@pytest.mark.parametrize(
    "flags",
    [
        format_flags({"c": 4, "v": 6, "u": 5, "batch_size": 40, "tune_vectors": True}),
        ["--refit", *format_flags({"c": 4, "v": 6, "u": 5, "batch_size": 40})],
        ["--model=han", *format_flags({"hidden": 3, "batch_size": 16, "question_words": 4, "sentence_words": 4})],
    ],
    ids=["tuned vectors", "refit", "dropout and a schedule"],
)
def test_ctrl_c_then_the_same_command_gives_the_same_weights(
    flags, small_corpus, tmp_path, step_counter, capsys, monkeypatch
):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(loop, "LOSS_CHECK_INTERVAL", 2)
    command = ["train", str(small_corpus), "--epochs=2", *flags, "--out"]
    assert cli.main([*command, str(tmp_path / "unbroken")]) == 0
    total, step_counter.count, step_counter.interrupt_at = step_counter.count, 0, step_counter.count - 1
    assert cli.main([*command, str(tmp_path / "broken")]) == 130
    assert "Interrupted" in capsys.readouterr().err and not (tmp_path / "broken").exists()
    assert cli.main([*command, str(tmp_path / "broken")]) == 0
    assert "Resuming" in capsys.readouterr().err and step_counter.count <= total + 1
    assert read_weights(tmp_path / "broken") == read_weights(tmp_path / "unbroken")


def test_a_checkpoint_serves_only_its_own_run_and_a_damaged_one_none(train_small_model, tmp_path, step_counter, caplog):
    expected, total = read_weights(train_small_model("unbroken")), step_counter.count
    for name, first in (("other seed", {"seed": 1}), ("other rate", {"learning_rate": 0.1}), ("damaged", {})):
        step_counter.count, step_counter.interrupt_at = 0, total - 2
        with pytest.raises(KeyboardInterrupt):
            train_small_model(name, **first)
        (checkpoint,) = (tmp_path / f".{name}.checkpoints").iterdir()
        if not first:
            os.truncate(checkpoint, 1000)
        assert read_weights(train_small_model(name)) == expected
    assert caplog.text.count("is damaged, so training starts again") == 1


def test_a_full_disk_keeps_the_finished_model_and_the_new_run(train_small_model, tmp_path, step_counter, monkeypatch):
    before, save = read_directory(train_small_model()), model_directory.save_model
    with limit_file_size(5000), pytest.raises(UserError, match="Cannot write .*checkpoints.*Free disk space"):
        train_small_model(seed=1, overwrite=True)
    with monkeypatch.context() as patch, pytest.raises(UserError, match="Cannot write .*model: .*Free disk space"):
        patch.setattr(model_directory, "save_model", limit_file_size(5000)(save))
        train_small_model(seed=1, overwrite=True)
    assert read_directory(tmp_path / "model") == before and not list(tmp_path.glob(f"*{TEMPORARY_MARKER}*"))
    step_counter.count = 0
    assert Tagger.load(train_small_model(seed=1, overwrite=True)).metadata["seed"] == 1 and step_counter.count == 0


def test_an_array_that_lacks_only_its_last_bytes_is_discarded(tmp_path):
    with (
        limit_file_size(500),
        pytest.raises(UserError, match="Free disk space"),
        replace_file_atomically(tmp_path / "a.npy") as temporary_path,
    ):
        save_array(temporary_path, np.zeros(100))
    assert not list(tmp_path.iterdir())


def test_a_second_process_is_rejected(train_small_model, tmp_path):
    before = read_directory(train_small_model())
    # The lock belongs to an open file, so a second acquisition behaves as in a second process.
    with lock_path(tmp_path / "model"):
        with pytest.raises(UserError, match="Another process"):
            train_small_model(seed=1, overwrite=True)
        with pytest.raises(UserError, match="Another process"):
            Tagger.load(tmp_path / "model").save(tmp_path / "model", overwrite=True)
    assert read_directory(tmp_path / "model") == before


def test_out_replaces_only_a_model_and_only_with_overwrite(
    train_small_model, small_corpus, tmp_path, step_counter, monkeypatch
):
    before, step_counter.count = read_directory(train_small_model("a/b/model")), 0
    assert read_directory(train_small_model("a/b/model")) == before
    for change in ({"seed": 1}, {"epochs": 3}, {"hide_leaves": True}):
        with pytest.raises(UserError, match="finished model.*--overwrite"):
            train_small_model("a/b/model", **change)
    (tmp_path / "file").write_text("mine")
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    expected_errors = {
        "a": "other files",
        "file": "is a file",
        f"{small_corpus.name}/m": "into a corpus",
        "empty": "working directory",
    }
    for name, message in expected_errors.items():
        with pytest.raises(UserError, match=message):
            train_small_model(name, overwrite=True)
    assert (
        step_counter.count == 0
        and read_directory(tmp_path / "a/b/model") == before
        and (tmp_path / "file").read_text() == "mine"
    )


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("questions.jsonl", "word1", "word2"),
        ("topics.jsonl", "about name1", "about name2"),
        ("vectors.txt", ".1", ".2"),
    ],
)
def test_a_change_of_the_same_size_and_date_is_noticed(train_small_model, small_corpus, name, old, new):
    before, path = read_weights(train_small_model()), small_corpus / name
    stat = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    with pytest.raises(UserError, match="other data"):
        train_small_model()
    assert read_weights(train_small_model(overwrite=True)) != before


def test_the_cache_follows_contents_and_settings_not_paths(small_corpus, tmp_path):
    def prepare_vectors(data, **settings):
        return preparation.prepare_dataset(
            data, DataSettings(**{"vector_size": 4, "vector_epochs": 1} | settings)
        ).vectors

    moved = shutil.copytree(small_corpus, tmp_path / "moved")
    assert (
        preparation.prepare_dataset(small_corpus, DataSettings()).directory
        == preparation.prepare_dataset(moved, DataSettings()).directory
    )
    (small_corpus / "vectors.txt").unlink()
    results = [
        prepare_vectors(small_corpus, **x) for x in ({}, {"vector_size": 5}, {"vector_epochs": 2}, {"split_seed": 1})
    ]
    (small_corpus / "unlabelled.txt").write_text("name1 name2\n")
    assert len({table.tobytes() for table in [*results, prepare_vectors(small_corpus), prepare_vectors(moved)]}) == 6


def test_a_corpus_edited_while_it_is_read_is_not_cached(small_corpus, tmp_path, monkeypatch):
    read = preparation.read_split_corpus

    def edit_then_read(*arguments):
        (small_corpus / "topics.jsonl").write_text((small_corpus / "topics.jsonl").read_text().replace("about", "on"))
        return read(*arguments)

    monkeypatch.setattr(preparation, "read_split_corpus", edit_then_read)
    with pytest.raises(UserError, match="changed while"):
        preparation.prepare_dataset(small_corpus, DataSettings(), tmp_path / "prepared")
    assert not list((tmp_path / "prepared").glob("*/dataset.json"))


def test_a_run_that_diverges_is_stopped(train_small_model, tmp_path, monkeypatch):
    with pytest.raises(UserError, match="Non-finite.*Lower `learning_rate`"):
        train_small_model(learning_rate=1e30)
    step = Optimizer.step
    monkeypatch.setattr(Optimizer, "step", lambda *arguments: step(*arguments) * np.nan)
    with pytest.raises(UserError, match="Non-finite loss .* in epoch 1"):
        train_small_model()
    assert not (tmp_path / "model").exists()


def test_weights_corrupted_by_the_last_step_are_not_saved(train_small_model, small_corpus, tmp_path, monkeypatch):
    step = Optimizer.step

    def corrupt_weights(self, *arguments):
        loss = step(self, *arguments)
        next(iter(self.parameters.values())).data()[:] = np.nan
        return loss

    monkeypatch.setattr(Optimizer, "step", corrupt_weights)
    monkeypatch.setattr(loop, "compute_validation_metrics", lambda *_: {"valid_F1": None})  # As in a refit.
    with pytest.raises(UserError, match="Non-finite weights"):
        train_small_model(epochs=1, batch_size=10_000)
    assert not (tmp_path / "model").exists()


def test_early_stopping_keeps_the_best_epoch(train_small_model, monkeypatch):
    metrics = iter([0.1, 0.3, 0.2, 0.2, 0.1, 0.3])
    monkeypatch.setattr(loop, "compute_validation_metrics", lambda *_: {"valid_F1": next(metrics)})
    stopped = train_small_model("stopped", epochs=9, patience=2)
    assert len((stopped / "log.csv").read_text().splitlines()) == 1 + 4
    assert read_weights(stopped) == read_weights(train_small_model("two epochs", epochs=2))


def test_refit_trains_on_everything_for_the_best_number_of_epochs(train_small_model, small_corpus, caplog):
    first = Tagger.load(train_small_model("first", epochs=4, hide_leaves=True))
    refitted = Tagger.load(train_small_model("refitted", epochs=4, hide_leaves=True, refit=True))
    assert len(refitted.metadata["history"]) == refitted.metadata["best_epoch"] == first.metadata["best_epoch"]
    assert refitted.metadata["data"]["statistics"]["train"] == 80
    assert first.topics.unseen.any() and not refitted.topics.unseen.any()
    assert "training_questions_scored" not in first.evaluate(small_corpus) and "training questions" not in caplog.text
    assert refitted.evaluate(small_corpus)["training_questions_scored"] == 8


def test_training_questions_in_a_test_split_are_reported(train_small_model, small_corpus, caplog):
    tagger = Tagger.load(train_small_model())
    rows = [json.loads(line) for line in (small_corpus / "questions.jsonl").read_text().splitlines()]
    retyped = (json.dumps(row | {"title": row["title"].upper() + "?", "split": "test"}) for row in rows)
    (small_corpus / "questions.jsonl").write_text("\n".join(retyped))
    assert tagger.evaluate(small_corpus)["training_questions_scored"] == 64
    assert "64 of the 80 questions scored were among the model's training questions" in caplog.text
