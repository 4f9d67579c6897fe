import pytest

from here_gluon.errors import UserError
from here_gluon.reproduce.report.results import load_run


def test_load_run_defaults_to_the_reference_and_lists_the_choices(shared_study):
    model_directory, rankings, texts = load_run(shared_study.output_directory)
    assert model_directory == shared_study.store.get_model_directory(shared_study.get_run_keys()["here"][0])
    assert len(rankings.gold) == len(texts.titles) > 0
    with pytest.raises(UserError, match=r"run 1 of w2vm. It has: w2vm \[0\], here \[0\]"):
        load_run(shared_study.output_directory, "w2vm", 1)
