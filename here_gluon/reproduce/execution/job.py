"""One run, from the corpus to its stored result."""

import json
import time
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from here_gluon.corpus.corpus import TEST
from here_gluon.dataset.dataset import Dataset, EvaluationSet
from here_gluon.dataset.inputs import unpack_strings
from here_gluon.dataset.prepare import prepare_dataset
from here_gluon.errors import UserError
from here_gluon.evaluation.rankings import rank_questions
from here_gluon.explain.analysis.topic_dependence import measure_topic_dependence
from here_gluon.inference.predictor import Predictor
from here_gluon.reproduce.design import NAME_ATTENTION_GAIN
from here_gluon.reproduce.execution.curves import open_curve_writer
from here_gluon.reproduce.planning.grid import Run, hash_run_source
from here_gluon.reproduce.records import TestSetTexts
from here_gluon.reproduce.store import Store
from here_gluon.settings import DataSettings
from here_gluon.storage import model_directory
from here_gluon.storage.manifest import MANIFEST
from here_gluon.system.atomic_io import write_text
from here_gluon.system.locking import lock_path
from here_gluon.training.run import train_prepared

TRAINING_TIME_FILE = "seconds.txt"
ATTENTION_QUESTION_COUNT = 2000


@dataclass(frozen=True)
class Job:
    """A run, with where and how to execute it."""

    run: Run
    variant_label: str
    trial_label: str
    output_directory: str
    device: str
    should_evaluate: bool  # False stops after training.
    command: str
    commit: str | None

    @property
    def label(self) -> str:
        """The job's name in messages."""
        return f"{self.variant_label}, {self.trial_label}"

    @property
    def store(self) -> Store:
        """The study that the job belongs to."""
        return Store(Path(self.output_directory))

    @property
    def run_directory(self) -> Path:
        """The directory of the job's files."""
        return self.store.get_run_directory(self.run.key)

    def is_trained(self) -> bool:
        """Return whether the run's model has been saved."""
        return (self.store.get_model_directory(self.run.key) / MANIFEST).is_file()

    def is_done(self) -> bool:
        """Return whether the job has nothing left to do."""
        return self.store.is_finished(self.run.key) or (self.is_trained() and not self.should_evaluate)

    def to_json(self) -> str:
        """Serialize the job as one line."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The inverse of `to_json`."""
        values = json.loads(text)
        return cls(**values | {"run": Run(**values["run"])})


def prepare_run_data(run: Run, store: Store) -> Dataset:
    """Return the dataset of `run`, preparing it under the study's directory if necessary."""
    data = prepare_dataset(run.data, DataSettings(**run.data_settings), store.prepared_directory)
    if data.metadata["identity"] != run.data_identity:
        raise UserError(f"{run.data} has changed since the study began. Start it again.")
    if not len(data.get_evaluation_set(TEST).rows):
        raise UserError(f"{run.data} has no test question with a topic, so there is nothing to score.")
    return data


def _collect_texts(data: Dataset, test_set: EvaluationSet) -> TestSetTexts:
    topics = data.topics.graph.topics
    return TestSetTexts(
        question_ids=data.get_question_ids(test_set.rows),
        titles=unpack_strings(data.questions.title_text.take(test_set.rows)),
        topic_ids=[topic.id for topic in topics],
        topic_names=[topic.name for topic in topics],
    )


def _measure_attention(predictor: Predictor, test_set: EvaluationSet) -> tuple[np.ndarray, dict[str, Any]]:
    """Return each test question's name gain (NaN if it has none), and the means over the questions."""
    # Every run samples with the same seed, so that the bootstrap pairs the runs' questions and random topics.
    dependence = measure_topic_dependence(
        predictor,
        test_set.questions.take(test_set.rows),
        test_set.gold.take(test_set.rows),
        0,
        ATTENTION_QUESTION_COUNT,
    )
    name_gains = np.full(len(test_set.rows), np.nan)
    name_gains[dependence.rows] = dependence.name_gains
    means = dependence.to_dict()
    return name_gains, {NAME_ATTENTION_GAIN.name: means["name_gain"], "correlation": means["topic_correlation"]}


def _train_model(job: Job, data: Dataset) -> None:
    run = job.run
    directory = job.store.get_model_directory(run.key)
    with open_curve_writer(job.store, job.variant_label, run.key) as write_history:
        start = time.perf_counter()
        train_prepared(data, directory, run.model, run.parse_model_settings(), run.seed, job.device, write_history)
        write_text(job.run_directory / TRAINING_TIME_FILE, f"{time.perf_counter() - start}\n")


def _evaluate_model(job: Job, data: Dataset) -> None:
    run = job.run
    bundle = model_directory.load_model(job.store.get_model_directory(run.key), job.device, run.model)
    model = bundle.model
    test_set = data.get_evaluation_set(TEST)
    start = time.perf_counter()
    rankings = rank_questions(model, model.ranker(data.topics), data.topics, test_set)
    ranking_seconds = time.perf_counter() - start
    # The wall time omits the earlier part of a resumed run, and the epochs' time omits fitting outside them.
    epoch_seconds = sum(record["seconds"] + record["valid_seconds"] for record in bundle.metadata["history"])
    time_path = job.run_directory / TRAINING_TIME_FILE
    provenance = {name: value for name, value in bundle.metadata.items() if name not in ("files", "format")} | {
        "trained": model.is_trainable(model.settings),
        "train_seconds": max(epoch_seconds, float(time_path.read_text()) if time_path.exists() else 0),
        "ranking_seconds": ranking_seconds,
        "command": job.command,
        "commit": job.commit,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "file": None,
    }
    attention = _measure_attention(Predictor(bundle), test_set) if run.model == "here" else None
    job.store.save_result(run.key, provenance, rankings, _collect_texts(data, test_set), attention)


def run_job(job: Job) -> None:
    """Resume the job from its last stored state. If another process holds it, wait for that process."""
    if (source_hash := hash_run_source(job.run.model)) != job.run.source_hash:
        raise UserError(
            f"Source hash mismatch for model {job.run.model}: the plan has {job.run.source_hash}, this worker has "
            f"{source_hash}. Start the study again with the same code on every machine."
        )
    with lock_path(job.store.get_model_directory(job.run.key), wait=True):
        if job.is_done():
            return
        data = prepare_run_data(job.run, job.store)
        if not job.is_trained():
            _train_model(job, data)
        if job.should_evaluate:
            _evaluate_model(job, data)
