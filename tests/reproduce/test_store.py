import json

import numpy as np
import pytest

from here_gluon.errors import UserError
from here_gluon.reproduce import records
from here_gluon.reproduce.report.results import StudyResults

KEY = "variant0-0"


@pytest.fixture
def store(create_results):
    return create_results({"here": [np.arange(30) < 20]}).store


def test_every_key_of_every_record_is_required(store):
    texts_path = next(store.directory.glob("tests/*.json"))
    cases = [
        (store.plan_path, lambda values: values, records.PLAN_KEYS),
        (store.plan_path, lambda values: values["rows"]["here"], records.PLANNED_VARIANT_KEYS),
        (store.get_run_directory(KEY) / "result.json", lambda values: values, records.RESULT_KEYS),
        (texts_path, lambda values: values, records.TEST_SET_KEYS),
    ]
    for path, select_record, keys in cases:
        original = path.read_text()
        for key in keys.values():
            values = json.loads(original)
            del select_record(values)[key]
            path.write_text(json.dumps(values))
            with pytest.raises(UserError, match=f"{path.name} is damaged.*{key}"):
                StudyResults(store).load_texts(texts_path.stem)
        path.write_text(original)


def test_every_stored_array_is_required(store):
    path = store.get_run_directory(KEY) / "rankings.npz"
    with np.load(path) as archive:
        arrays = dict(archive)
    assert len(arrays) == 8
    for key in arrays:
        np.savez(path, **{other: array for other, array in arrays.items() if other != key})
        with pytest.raises(UserError, match=f"is damaged.*{key}"):
            store.load_rankings(KEY)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 99}', "format 99.*Upgrade"), ("[1]", "damaged"), ("{", "damaged"), ('{"format": "x"}', "damaged")],
)
def test_an_unreadable_plan_is_reported(store, text, message):
    store.plan_path.write_text(text)
    with pytest.raises(UserError, match=message):
        store.load_plan()
