"""Which corpus, settings and output directory an invocation gets."""

import pytest
from support import ROOT, write_jsonl

from here_gluon.errors import UserError
from here_gluon.reproduce.__main__ import main
from here_gluon.reproduce.design import HERE_DESIGN, get_design
from here_gluon.reproduce.planning.config import read_experiment, resolve_study_config
from here_gluon.reproduce.planning.grid import Grid
from here_gluon.reproduce.planning.selection import select_variants


@pytest.fixture(autouse=True)
def enter_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("dataset", "words"),
    [(None, ["data/I/", "wixsite", "questions.jsonl"]), ("III", ["data/III/", "biendata", "topic_info.txt"])],
)
def test_a_missing_dataset_falls_back_and_says_where_the_data_is(dataset, words, tmp_path, caplog):
    config = resolve_study_config(HERE_DESIGN, dataset, None, None, None)
    assert (config.data, config.output_directory, config.experiment.seeds) == (
        "builtin:cwe",
        tmp_path / "runs" / "sample",
        3,
    )
    assert all(word in caplog.text for word in ["does not exist", *words])


def test_every_table_of_the_sample_says_so_and_none_has_the_papers_metrics(tmp_path, caplog):
    caplog.set_level("INFO", "here_gluon")
    main(["reproduce", "--dataset=I", "--models=w2vm", "--set=vector_size=8 vector_epochs=1"])
    assert "data/I/ does not exist" in caplog.messages[0]
    directory = tmp_path / "runs" / "sample"
    for path in directory.glob("*.csv"):
        header, *rows = path.read_text().splitlines()
        assert all(row.startswith("The built-in sample") for row in rows) and "Paper, " not in header
    assert all("Corpus: The built-in sample" in path.read_text() for path in directory.glob("*.tex"))
    assert {"table1.csv", "table2.tex", "table4.csv", "claims.tex", "results.csv"} <= {
        p.name for p in directory.iterdir()
    }
    page = (directory / "report.html").read_text()
    assert page.count("<h3") == page.count("<small>The built-in sample") and "Paper, " not in page
    assert "MITRE" in (directory / "NOTICE.txt").read_text()


@pytest.mark.parametrize("state", ["empty", "only topics", "a broken link", "a wrong DATA"])
def test_incomplete_or_wrong_data_is_an_error_and_never_the_sample(state, tmp_path, caplog):
    directory = tmp_path / "data" / "I"
    directory.parent.mkdir()
    if state == "empty":
        directory.mkdir()
    elif state == "only topics":
        write_jsonl(directory / "topics.jsonl", [{"id": "1", "name": "社会"}])
    elif state == "a broken link":
        directory.symlink_to(tmp_path / "gone")
    wrong = state == "a wrong DATA"
    with pytest.raises(UserError, match="nowhere" if wrong else "data/I"):
        main(["reproduce", "--dataset=I", "--models=w2vm", *["--data=nowhere"] * wrong])
    assert "sample" not in caplog.text and not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"dataset": "IV"}, "I, II or III"),
        ({"models": "hear"}, "no model or row 'hear'"),
        ({"models": "no_such_package:Model"}, "cannot be imported"),
        ({"set": "layerz=2"}, "'layerz'"),
        ({"set": "hear.layers=2"}, "'hear', which is no model"),
        ({"set": "refit=true"}, "needs its test split"),
        ({"folds": 2}, "FOLDS belongs"),
        ({"config": "absent.toml"}, "does not exist"),
        ({"out": "input/corpus/out"}, "Nothing is written into a corpus"),
        ({"rankings": "mine=absent.jsonl"}, "does not exist"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(study, variables, message):
    with pytest.raises(UserError, match=message):
        study.run_target("reproduce", **variables)
    assert not study.output_directory.exists()


def test_a_report_of_someone_elses_is_not_overwritten(study):
    study.output_directory.mkdir()
    (study.output_directory / "results.csv").write_text("mine")
    with pytest.raises(UserError, match="no study wrote"):
        study.run_target("reproduce", models="w2vm")
    assert (study.output_directory / "results.csv").read_text() == "mine"


@pytest.mark.parametrize("path", sorted((ROOT / "experiments").glob("*.toml")), ids=lambda path: path.name)
def test_the_settings_files_resolve_for_every_row(path):
    experiment = read_experiment(path)
    jman = "jman" in experiment.models
    grid = Grid(
        resolve_study_config(get_design("jman" if jman else "reproduce"), None, "anywhere", path, None), {}, False
    )
    grid.validate_setting_names(experiment.models)
    for name in ["jman"] if jman else ["reproduce", "ablations", "sweeps"]:
        for variant in select_variants(experiment, name, None).values():
            data_settings, model_settings = grid.resolve_settings(variant)
            assert data_settings.hide_leaves != jman and variant.settings.items() <= model_settings.model_dump().items()


def test_a_row_wins_over_set_and_set_over_the_file(tmp_path):
    path = tmp_path / "own.toml"
    path.write_text(
        'extends = "corpus.toml"\n[settings]\nc = 1\nv = 1\nu = 1\nlayers = 1\n[model.here]\nv = 2\nu = 2\nlayers = 2\n'
    )
    config = resolve_study_config(HERE_DESIGN, None, "anywhere", path, None)
    row = select_variants(config.experiment, "sweeps", ["here-l4"])["here-l4"]
    settings = Grid(config, {"u": 3, "layers": 3}, False).resolve_settings(row)[1]
    assert (settings.c, settings.v, settings.u, settings.layers) == (1, 2, 3, 4)
