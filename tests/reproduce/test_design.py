import pytest

from here_gluon.errors import UserError
from here_gluon.reproduce.report.page import write_report
from here_gluon.reproduce.report.results import StudyResults

JMAN = {"config": None, "seeds": None, "set": "epochs=2 hidden=4 label_vector_size=4 learning_rate=0.1"}


def test_the_jman_study_with_two_folds(study, no_plots):
    study.run_target("jman", **JMAN, folds=2, models="jman,bigru")
    rows = study.read_table("jman")
    assert [(row["Model"], row["Folds"]) for row in rows] == [
        ("Bi-GRU", "2"),
        ("JMAN", "2"),
        ("JMAN, differentiable L_sub †", "2"),
    ]
    for name in ("accuracy", "precision", "recall", "F1", "hamming", "seconds a fold"):
        assert float(rows[1][f"Measured {name}"]) >= 0
    assert rows[1]["Poster's F1, on its data Zhihu"] == "0.212" and len(study.read_table("jman-cup")) == 3
    assert study.read_table("claims")[0]["Basis"] == "JMAN against Bi-GRU"

    store = study.store
    folds = [store.load_result(key) for key in study.get_run_keys()["jman"]]
    assert [run.data["settings"]["fold"] for run in folds] == [0, 1] and folds[0].test_set_key == folds[1].test_set_key

    store.save_plan(store.load_plan().model_copy(update={"is_sample": True}))
    write_report(StudyResults(store))
    assert not any("Poster" in column for column in study.read_table("jman")[0])


@pytest.mark.parametrize(("models", "is_planned"), [("jman", False), ("jman,jman-differentiable", True)])
def test_without_edges_the_differentiable_row_runs_only_when_named(study, monkeypatch, models, is_planned):
    (study.data / "topics.jsonl").unlink()
    monkeypatch.setattr("here_gluon.reproduce.study.run_jobs", lambda *_: [])
    with pytest.raises(UserError, match="nothing to report"):
        study.run_target("jman", **JMAN, folds=1, models=models)
    assert ("jman-differentiable" in study.get_run_keys()) == is_planned
