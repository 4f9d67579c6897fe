"""SIGKILL loses no model, and no more than the steps since the last checkpoint."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import TINY, format_flags, read_weights

from here_gluon import Tagger

SETTINGS = format_flags(TINY | {"epochs": 3, "batch_size": 24, "vector_epochs": 3})


@pytest.fixture(scope="module")
def harness():
    command = [sys.executable, Path(__file__).with_name("kill_harness.py")]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as parent:
        yield parent


@pytest.fixture
def run_training(harness, small_corpus):
    """Train into directory/model with the cache directory/cache, and return the events that were reached."""

    def run_job(directory, *flags, kill_at=None):
        arguments = ["train", str(small_corpus), "--out", str(directory / "model"), "--hide-leaves", *SETTINGS, *flags]
        job = {
            "directory": str(directory),
            "cache": str(directory / "cache"),
            "arguments": arguments,
            "kill_at": kill_at,
        }
        print(json.dumps(job), file=harness.stdin, flush=True)
        code, events = json.loads(harness.stdout.readline())
        assert code == (0 if kill_at is None else -signal.SIGKILL)
        return events

    return run_job


def count_steps(events):
    return sum(event_type == "step" for event_type, _ in events)


def test_ten_random_kills_end_with_the_weights_of_an_uninterrupted_run(run_training, small_corpus, tmp_path):
    (small_corpus / "vectors.txt").unlink()
    uninterrupted = run_training(tmp_path / "unbroken")
    rng, event_indices = random.Random(0), []
    stages = {"cache/vectors/.draft": 1, "cache/prepared": 1, "step": 4, "checkpoints/.draft": 2, ".model.draft/": 2}
    for mark, count in stages.items():
        event_indices += rng.sample(
            [at for at, (event_type, path) in enumerate(uninterrupted) if mark == event_type or mark in path], count
        )
    assert len(set(event_indices)) == 10

    resumed_at = []
    for event_index in event_indices:
        directory = tmp_path / f"killed at {event_index}"
        before = run_training(directory, kill_at=event_index)[:-1]
        assert not (directory / "model").exists()
        resumed_at.append(count_steps(uninterrupted) - count_steps(run_training(directory)))
        assert count_steps(before) - 3 <= resumed_at[-1] <= count_steps(before)
        assert read_weights(directory / "model") == read_weights(tmp_path / "unbroken" / "model")
        assert {path.name for path in directory.iterdir()} <= {"cache", "model", ".model.lock"}
    assert any(step % (count_steps(uninterrupted) // 3) for step in resumed_at), "no run resumed within an epoch"


def test_a_kill_while_replacing_a_model_loses_neither_it_nor_the_files_beside_it(run_training, tmp_path):
    old, new, replacing = tmp_path / "old", tmp_path / "new", ("--epochs=1", "--seed=1", "--overwrite")
    run_training(old, "--epochs=1")
    (old / "model" / "notes.txt").write_text("mine")
    events = run_training(shutil.copytree(old, new), *replacing)
    renames = [
        at for at, (event_type, path) in enumerate(events) if event_type == "os.rename" and "checkpoints" not in path
    ]
    assert len(renames) == 3
    for event_index, expected in zip(renames, (old, old, new), strict=True):
        directory = shutil.copytree(old, tmp_path / f"killed at {event_index}")
        run_training(directory, *replacing, kill_at=event_index)
        repeated_flags = replacing if expected is new else ["--epochs=1"]
        assert count_steps(run_training(directory, *repeated_flags)) == 0
        assert read_weights(directory / "model") == read_weights(expected / "model")
        assert (directory / "model" / "notes.txt").read_text() == "mine"
        assert Tagger.load(directory / "model").tag("name1")[0]["topics"]
