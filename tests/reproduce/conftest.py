import csv
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, write_keyword_corpus

from here_gluon.evaluation.rankings import Rankings
from here_gluon.ragged import Ragged
from here_gluon.reproduce.__main__ import main
from here_gluon.reproduce.design import HERE_DESIGN
from here_gluon.reproduce.records import NULL_TRAINING_VALUES, Plan, PlannedVariant, TestSetTexts
from here_gluon.reproduce.report.results import StudyResults
from here_gluon.reproduce.report.tables import STATISTIC_LABELS
from here_gluon.reproduce.store import Store
from here_gluon.reproduce.variants import HERE_VARIANTS, create_base_variant


@dataclass
class Study:
    """Runs targets on one corpus and one OUT, at tiny settings. Profiling and partial reports are off by default."""

    data: Path
    output_directory: Path

    @property
    def store(self):
        return Store(self.output_directory)

    def build_variables(self, set="", **overrides):
        return {
            "data": self.data,
            "out": self.output_directory,
            "config": self.data.parent / "tiny.toml",
            "seeds": 1,
            "jobs": 1,
            "set": f"vectors='{self.data / 'vectors.txt'}' {set}",
        } | overrides

    def run_target(self, target, track_progress=False, **overrides):
        variables = self.build_variables(**overrides)
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in variables.items() if value is not None]
        with pytest.MonkeyPatch.context() as patch:
            if not track_progress:
                patch.setattr("here_gluon.reproduce.execution.estimate.measure_costs", lambda jobs: [None] * len(jobs))
                patch.setattr("here_gluon.reproduce.study.refresh_report", lambda *_: None)
            main([target, *flags])

    def read_table(self, name):
        with (self.output_directory / f"{name}.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def read_page(self):
        return (self.output_directory / "report.html").read_text("utf-8")

    def get_run_keys(self):
        return {name: entry.run_keys for name, entry in self.store.load_plan().variants.items()}

    def get_modification_times(self, pattern="**/*"):
        paths = (path for path in self.output_directory.glob(pattern) if path.is_file() and path.suffix != ".lock")
        return {path.relative_to(self.output_directory): path.stat().st_mtime_ns for path in paths}


@pytest.fixture(scope="session")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("keywords")
    write_keyword_corpus(directory / "corpus", 200, 24)
    (directory / "tiny.toml").write_text(
        'extends = "corpus.toml"\nmodels = ["here", "w2vm", "arch1", "zagcnn"]\n'
        "[settings]\nc = 8\nv = 12\nu = 10\nhidden = 4\nfilters = 4\nepochs = 1\n"
        "[model.here]\nlearning_rate = 0.03\nbatch_size = 40\n"  # Table 5 needs a correct prediction.
    )
    return directory


@pytest.fixture
def study(input_directory, tmp_path):
    return Study(shutil.copytree(input_directory, tmp_path / "input") / "corpus", tmp_path / "out")


@pytest.fixture(scope="session")
def shared_study(input_directory, tmp_path_factory):
    study = Study(input_directory / "corpus", tmp_path_factory.mktemp("finished"))
    study.run_target("reproduce", models="here,w2vm")
    return study


@pytest.fixture
def finished_study(shared_study, study):
    """A test's own copy of a study with one seed of HERE and W2VM."""
    shutil.copytree(shared_study.output_directory, study.output_directory)
    return study


@pytest.fixture
def no_plots(monkeypatch):
    """Plots and attention examples are most of a tiny report's cost."""
    monkeypatch.setattr("here_gluon.reproduce.report.page.render_plots", lambda results: {})
    monkeypatch.setattr("here_gluon.reproduce.report.page.load_attention_examples", lambda *_: None)


@pytest.fixture
def run_make():
    """Runs the real Makefile with this interpreter, so that nothing is installed."""

    def run_target(target, **variables):
        assignments = [f"{name.upper()}={value}" for name, value in variables.items() if value is not None]
        command = ["make", "-s", target, "INSTALLED=", f"PYTHON={sys.executable}", *assignments]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
        return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=600)

    return run_target


@pytest.fixture
def create_results(tmp_path):
    """Stores a study without training. `hit_masks` marks, for each run, the questions whose topic it ranks first."""

    def store_study(hit_masks, statistics=None, topic_name="a topic", name_gains=None, **plan_fields):
        store = Store(tmp_path / "synthetic")
        counts = dict.fromkeys([*STATISTIC_LABELS, "labels"], 10) | (statistics or {})
        data = {"statistics": counts, "settings": {}, "hashes": {}, "vectors": "supplied"}
        entries = {}
        for variant_index, (name, masks) in enumerate(hit_masks.items()):
            keys = [f"variant{variant_index}-{seed}" for seed in range(len(masks))]
            provenance = NULL_TRAINING_VALUES | {"model": name, "trained": name != "w2vm", "history": []}
            provenance |= {"command": "", "data": data, "notice": "", "file": None}
            for seed, (key, hit_mask) in enumerate(zip(keys, masks, strict=True)):
                size = len(hit_mask)
                all_rows = np.ones(size, bool)
                ranked = np.where(np.asarray(hit_mask)[:, None], np.arange(5), np.arange(1, 6))
                gold = Ragged.from_lengths(np.zeros(size, np.int32), np.ones(size, np.int64))
                rankings = Rankings(
                    gold, np.ones(6, bool), all_rows, all_rows, ranked, np.full_like(ranked, -1), ranked
                )
                texts = TestSetTexts(
                    question_ids=[f"q{index}" for index in range(size)],
                    titles=["a title"] * size,
                    topic_ids=list("012345"),
                    topic_names=[topic_name] * 6,
                )
                attention = name_gains and (
                    name_gains[seed],
                    {"name_gain": np.nanmean(name_gains[seed]), "correlation": 0.9},
                )
                store.save_result(key, provenance, rankings, texts, attention)
            entries[name] = PlannedVariant(
                variant=HERE_VARIANTS.get(name) or create_base_variant(name, HERE_DESIGN),
                run_keys=keys,
                run_identity="",
                source_hash="",
                data_fingerprint="",
                outdated_by="",
            )
        defaults = {"title": "synthetic", "paper_dataset": None, "is_sample": False}
        defaults |= {"uses_folds": False, "resample_splits": False}
        store.save_plan(Plan(**defaults | plan_fields, variants=entries))
        return StudyResults(store)

    return store_study
