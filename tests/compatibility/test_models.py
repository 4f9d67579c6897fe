"""What released versions stored still opens, scores the same and resumes."""

import importlib.util
import json
import shutil
import sys

import numpy as np
import pytest
from support import CHINESE, ROOT

from here_gluon import Tagger, UserError, train
from here_gluon.models.nn.parameters import get_state_dict
from here_gluon.models.registry import MODELS

FIXTURES = ROOT / "tests" / "compatibility" / "fixtures"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    directory = tmp_path_factory.mktemp("release")
    shutil.unpack_archive(FIXTURES / "release-0.1.1.tar.xz", directory, filter="data")
    return directory


def read_record(release, name):
    return json.loads((release / "models" / f"{name}.json").read_text())


def get_scores(tags):
    return {tag["id"]: tag["score"] for tag in tags}


def assert_recorded_scores(tagger, record):
    results = tagger.tag(record["questions"], top_k=30)
    assert any(result["topics"] for result in record["results"])
    for actual, expected in zip(results, record["results"], strict=True):
        assert get_scores(actual["topics"]) == pytest.approx(get_scores(expected["topics"]), abs=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_model_gives_its_recorded_scores_before_and_after_saving(release, name, tmp_path):
    tagger = Tagger.load(release / "models" / name)
    assert_recorded_scores(tagger, read_record(release, name))
    tagger.save(tmp_path / "model")
    assert_recorded_scores(Tagger.load(tmp_path / "model"), read_record(release, name))


@pytest.mark.parametrize("name", ["format-1", "format-1-plus"])
def test_model_of_the_first_release_gives_its_recorded_scores(name):
    tagger = Tagger.load(FIXTURES / name)
    records = (FIXTURES / f"{name}.jsonl").read_text("utf-8").splitlines()
    assert len(records) == 3
    for expected in map(json.loads, records):
        (actual,) = tagger.tag(expected["id"])
        assert actual["topics"] == [t | {"score": pytest.approx(t["score"], abs=1e-5)} for t in expected["topics"]]


def test_plugin_written_for_the_release_loads_and_trains(release, monkeypatch, tmp_path):
    specification = importlib.util.spec_from_file_location("examples.my_model", release / "my_model.py")
    module = importlib.util.module_from_spec(specification)
    monkeypatch.setitem(sys.modules, specification.name, module)
    specification.loader.exec_module(module)
    record = read_record(release, "bilinear")
    assert_recorded_scores(Tagger.load(release / "models" / "bilinear", model=record["model"]), record)
    retrained = train(CHINESE, tmp_path / "model", record["model"], **record["settings"])
    assert Tagger.load(retrained, model=record["model"]).tag(record["questions"][0])[0]["topics"]


@pytest.mark.parametrize("name", ["here", "dazer", "jman"])
def test_same_command_leaves_a_finished_model_unchanged(release, name):
    directory = release / "models" / name
    settings = read_record(release, name)["settings"]
    manifest = (directory / "model.json").read_bytes()
    train(CHINESE, directory, name, **settings)
    assert (directory / "model.json").read_bytes() == manifest
    with pytest.raises(UserError, match="other data, settings or seed"):
        train(CHINESE, directory, name, **settings | {"learning_rate": 0.02})


@pytest.mark.parametrize(("name", "is_cached"), [("here", True), ("here", False), ("jman", True)])
def test_interrupted_run_resumes(release, name, is_cached, tmp_path, monkeypatch, caplog):
    shutil.copytree(release / "interrupted", tmp_path / "runs")
    if is_cached:
        monkeypatch.setenv("HERE_GLUON_CACHE", str(shutil.copytree(release / "cache", tmp_path / "cache")))
    with caplog.at_level("INFO", "here_gluon"):
        resumed = Tagger.load(train(CHINESE, tmp_path / "runs" / name, name, **read_record(release, name)["settings"]))
    assert "Resuming at epoch 3" in caplog.text
    uninterrupted = Tagger.load(release / "models" / name)
    assert resumed.metadata["identity"] == uninterrupted.metadata["identity"]
    assert resumed.metadata["history"][2]["loss"] == pytest.approx(uninterrupted.metadata["history"][2]["loss"], 1e-4)
    expected_weights = get_state_dict(uninterrupted.model)
    for path, weights in get_state_dict(resumed.model).items():
        # The softmax cancels b2 and b8, so Adam moves them by amplified rounding noise.
        if not path.endswith((".b2", ".b8")):
            np.testing.assert_allclose(weights, expected_weights[path], atol=2e-3, err_msg=path)


def test_onnx_export_gives_the_recorded_scores_with_the_current_reader(release):
    from here_gluon.export.onnx_tagger import OnnxTagger

    record = read_record(release, "here")
    actual = OnnxTagger(release / "onnx").tag(record["questions"][0], top_k=30)
    assert get_scores(actual) == pytest.approx(get_scores(record["results"][0]["topics"]), abs=1e-4)
