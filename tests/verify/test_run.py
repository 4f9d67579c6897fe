import ast
import re

import pytest
from support import CHINESE, ROOT

from here_gluon import cli, train
from here_gluon.verify.run import build_sections
from here_gluon.verify.table import format_code_location

PAPER = (ROOT / "docs" / "paper.md").read_text("utf-8")
READINGS = re.findall(r"^\| ([BJ]?\d+) \|(.+)$", PAPER, re.MULTILINE)


@pytest.fixture
def table(tmp_path):
    return build_sections(tmp_path)


def list_cited_readings(check):
    """`readings B1-B3, 7` -> B1, B2, B3, 7"""
    spans = re.findall(r"([BJ]?)(\d+)(?:-[BJ]?(\d+))?", check.reading)
    return [f"{prefix}{n}" for prefix, first, last in spans for n in range(int(first), int(last or first) + 1)]


def assert_all_rows_pass(arguments, expected_count, capsys):
    exit_code = cli.main(["verify", *map(str, arguments)])
    lines = capsys.readouterr().out.splitlines()
    assert [line for line in lines if "MISMATCH" in line] == []
    assert exit_code == 0
    assert sum(line.endswith("  ok") for line in lines) == expected_count
    assert lines[-1] == f"All {expected_count} checks passed."


def test_every_check_passes(table, capsys):
    assert_all_rows_pass([], sum(map(len, table.values())), capsys)


def test_a_trained_model_passes_each_block_and_tagging(here_model_directory, tmp_path, capsys):
    assert_all_rows_pass([here_model_directory, "--html", tmp_path / "page.html"], 16, capsys)
    assert (tmp_path / "page.html").read_text("utf-8").count(">Caught<") == 15


def test_only_a_here_model_can_be_verified(tmp_path, capsys):
    directory = train(CHINESE, tmp_path / "model", "w2vm", vector_size=16)
    assert cli.main(["verify", str(directory)]) == 1
    assert "only a `here` model's own weights can be verified" in capsys.readouterr().err


def test_every_equation_and_every_model_of_the_papers_has_a_row(table):
    names = [check.name for checks in table.values() for check in checks]
    spans = [match.groups() for name in names if (match := re.match(r"Eqs?\. (\d+)(?:-(\d+))?", name))]
    assert [n for first, last in spans for n in range(int(first), int(last or first) + 1)] == list(range(1, 17))
    models = "W2VM Arch-I Arch-II Arch-III DAZER ZAGCNN jman jman-s jman-s-tg jman-s-att han bigru"
    assert set(models.split()) <= {name.split(",")[0] for name in names}


@pytest.mark.parametrize("family", ["here", "baselines", "jman"])
def test_a_reference_imports_nothing_of_the_product(family):
    tree = ast.parse((ROOT / "here_gluon" / "verify" / family / "reference.py").read_text("utf-8"))
    modules = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    assert {module for module in modules if "here_gluon" in module} <= {"here_gluon.verify.here.reference"}


def test_the_readings_are_numbered_without_a_gap():
    numbers = [number for number, _ in READINGS]
    for prefix in ("", "B", "J"):
        prefixed = [number for number in numbers if number.rstrip("0123456789") == prefix]
        assert prefixed == [f"{prefix}{n}" for n in range(1, max(len(prefixed), 1) + 1)]


def test_each_row_cites_readings_that_exist(table):
    for check in (check for checks in table.values() for check in checks):
        assert list_cited_readings(check) or check.reading in ("as printed", "not in the paper"), check.name
        assert set(list_cited_readings(check)) <= dict(READINGS).keys(), check.name


def test_a_row_cites_a_reading_of_its_own_equation_or_model(table):
    subjects = {number: text.split("|")[0] for number, text in READINGS}
    own = r"Eqs?\. \d+|R@5|w/o \S+|W2VM|Arch-I+|DAZER|ZAGCNN|L_sim|L_sub"
    checked_count = 0
    for check in (check for checks in table.values() for check in checks):
        if list_cited_readings(check) and (match := re.match(own, check.name)):
            subject = re.escape(match[0].replace("Eqs.", "Eq."))
            assert any(re.search(rf"{subject}\b", subjects[number]) for number in list_cited_readings(check)), (
                check.name
            )
            checked_count += 1
    assert checked_count > 20


def test_the_doc_maps_each_equation_as_verify_does(table):
    rows = re.findall(r"^\| ([^|]+) \| \[`(\w+)`\]\(\.\./([^)]+)\) \| ([^|]+) \|$", PAPER, re.MULTILINE)
    assert rows == [
        (check.name, check.code.__name__, format_code_location(check.code).split(":")[0], check.reading)
        for check in table["HERE, equation by equation"]
    ]
