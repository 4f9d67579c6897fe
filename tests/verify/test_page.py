import re

import pytest
from support import ROOT

from here_gluon import cli
from here_gluon.verify.faults import plant_fault
from here_gluon.verify.here import equations
from here_gluon.verify.page import render_page
from here_gluon.verify.table import run_check


@pytest.fixture
def render_equation():
    def render_page_of(name):
        (check,) = (check for check in equations.build_checks() if check.name.startswith(f"{name},"))
        return render_page({"HERE": [(check, run_check(check))]}, "cpu")

    return render_page_of


def test_an_equation_has_its_formula_source_shapes_error_and_fault(render_equation):
    page = render_equation("Eq. 12")
    text = re.sub(r"<[^>]+>", "", page)
    assert "<math" in page and "All 1 checks passed." in text
    assert "return concatenate(F, q, t_prime, q - t_prime, q * t_prime)" in text
    assert "q_inter (P, 4k)" in text
    assert re.search(r"eager \S+e[-+]\d\d, hybridized", text)
    assert "F.abs(q - t_prime)" in text and "Caught" in text


def test_the_page_is_self_contained_and_lists_every_reading(render_equation):
    page = render_equation("Eq. 4")
    numbers = re.findall(r"^\| ([BJ]?\d+) \|", (ROOT / "docs" / "paper.md").read_text("utf-8"), re.MULTILINE)
    assert len(numbers) > 30 and re.findall(r'id="reading-(\w+)"', page) == numbers
    targets = set(re.findall(r'(?:href|src)="([^"]*)"', page))
    assert "#reading-2" in targets and targets <= {f"#{name}" for name in re.findall(r'id="([^"]+)"', page)}


def test_a_failed_check_is_shown(render_equation):
    (equation,) = (row for row in equations.EQUATIONS if row.name.startswith("Eq. 5,"))
    with plant_fault(equation.fault):
        page = render_equation("Eq. 5")
    assert "1 of 1 checks failed: Eq. 5" in page and "MISMATCH" in page


def test_the_page_replaces_no_file_without_overwrite(tmp_path, capsys):
    (tmp_path / "page.html").write_text("mine")
    for name, message in (("page.html", "--overwrite"), ("page.pdf", "must end in .html")):
        assert cli.main(["verify", "--html", str(tmp_path / name)]) == 1
        assert message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
