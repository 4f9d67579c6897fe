import numpy as np

from here_gluon import cli
from here_gluon.verify import run
from here_gluon.verify.harness import Check, compare_arrays


def test_a_mismatch_nan_or_exception_fails_only_its_own_row(monkeypatch, capsys):
    measures = {
        "equal": lambda: compare_arrays([1.0], [1.0]),
        "different": lambda: compare_arrays([1.001], [1.0]),
        "nan": lambda: compare_arrays([np.nan], [1.0]),
        "raises": lambda: 1 / 0,
    }
    checks = [Check(name, "as printed", compare_arrays, measure) for name, measure in measures.items()]
    monkeypatch.setattr(run, "build_sections", lambda _: {"section": checks})
    assert cli.main(["verify"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert lines[2].endswith("  ok")
    assert lines[3].split()[-4:] == ["1.0e-03", "-", "-", "MISMATCH"]
    assert lines[4].split()[-4:] == ["inf", "-", "-", "MISMATCH"]
    assert "MISMATCH ZeroDivisionError" in lines[5]
    assert lines[-1] == "3 of 4 checks failed: different; nan; raises."
