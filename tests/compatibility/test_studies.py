"""Studies that earlier releases wrote still open. fixtures/README.md says how they were made."""

import csv
import json
import shutil

import numpy as np
import pytest
from support import CHINESE, ROOT

from here_gluon import Tagger
from here_gluon.errors import UserError
from here_gluon.reproduce.__main__ import main
from here_gluon.reproduce.records import FORMAT_VERSION
from here_gluon.reproduce.report.results import StudyResults
from here_gluon.reproduce.store import Store

# Name -> archive, directory in it, table count, variant count.
STUDIES = {
    "0.1.0": ("study-1", "", 7, 9),
    "0.1.1 paper": ("study-2", "paper", 9, 4),
    "0.1.1 poster": ("study-2", "poster", 8, 3),
}
# These come from the significance test, which has changed.
RECOMPUTED_COLUMNS = ("Verdict", "Basis", "Difference, 95% interval low", "Difference, 95% interval high")


def unpack_study(name, directory):
    archive, subdirectory, *_ = STUDIES[name]
    shutil.unpack_archive(ROOT / "tests/compatibility/fixtures" / f"{archive}.tar.xz", directory, filter="data")
    return Store(directory / subdirectory)


def read_csv(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def read_records(store):
    return {path: path.read_bytes() for path in [store.plan_path, *store.directory.glob("runs/*/result.json")]}


@pytest.mark.parametrize("name", STUDIES)
def test_a_released_study_gives_its_tables_and_is_not_modified(name, tmp_path, monkeypatch):
    monkeypatch.setattr("here_gluon.reproduce.report.page.render_plots", lambda results: {})
    store = unpack_study(name, tmp_path)
    expected_tables = {path: read_csv(path) for path in store.directory.glob("*.csv")}
    records = read_records(store)
    for path in expected_tables:
        path.unlink()
    main(["report", f"--out={store.directory}"])
    assert len(expected_tables) == STUDIES[name][2] and read_records(store) == records
    for path, expected_rows in expected_tables.items():
        actual_rows = read_csv(path)[: len(expected_rows) if path.stem == "claims" else None]  # Claims were added.
        for actual, expected in zip(actual_rows, expected_rows, strict=True):
            columns = expected.keys() - RECOMPUTED_COLUMNS
            assert expected.keys() <= actual.keys()
            assert {column: actual[column] for column in columns} == {column: expected[column] for column in columns}


@pytest.mark.parametrize("name", STUDIES)
def test_each_model_of_a_released_study_gives_its_stored_rankings(name, tmp_path):
    results = StudyResults(unpack_study(name, tmp_path))
    assert len(results.variants) == STUDIES[name][3]
    for variant in results.variants.values():
        run = variant.first_run
        if run.file_hashes:
            continue
        texts = results.load_texts(run.test_set_key)
        rows, ranked, _ = results.load_rankings(run.key).select_protocol("generalized")
        actual = Tagger.load(results.store.get_model_directory(run.key)).tag([texts.titles[row] for row in rows])
        expected = [[texts.topic_ids[topic] for topic in topics if topic >= 0] for topics in ranked]
        assert [[tag["id"] for tag in result["topics"]] for result in actual] == expected, variant.label


def test_continuing_a_released_study_attributes_the_change_to_the_code(tmp_path):
    store = unpack_study("0.1.1 paper", tmp_path)
    settings = "--set=vector_size=8 c=4 v=6 u=5 epochs=3"
    main(["prepare", f"--data={CHINESE}", f"--out={store.directory}", "--models=here-l2", settings])
    changes = {name: entry.outdated_by for name, entry in store.load_plan().variants.items()}
    assert changes == dict.fromkeys(["here", "w2vm", "here-no-dag"], "code") | {
        "rankings/Fixed order": "",
        "here-l2": "",
    }
    assert json.loads(store.plan_path.read_bytes())["format"] == FORMAT_VERSION
    assert len(StudyResults(store, include_outdated=True).variants) == 4


@pytest.mark.parametrize(
    ("name", "variant", "array_key"),
    [
        ("0.1.1 paper", "here", "among_unseen"),
        ("0.1.1 paper", "here", "among_all"),
        ("0.1.1 poster", "jman", "set_sizes"),
    ],
)
def test_a_missing_array_of_format_1_is_an_error(name, variant, array_key, tmp_path):
    store = unpack_study(name, tmp_path)
    key = store.load_plan().variants[variant].run_keys[0]
    path = store.get_run_directory(key) / "rankings.npz"
    with np.load(path) as archive:
        arrays = {other: archive[other] for other in archive.files if other != array_key}
    np.savez(path, **arrays)
    with pytest.raises(UserError, match=f"rankings.npz is damaged.*{array_key}"):
        store.load_rankings(key)
