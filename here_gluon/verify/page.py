"""The verification page: each equation's formula, source, shapes, error and planted fault, in one HTML file."""

import inspect
import re
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from latex2mathml.converter import convert as convert_to_mathml
from markdown_it import MarkdownIt
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from here_gluon import __version__
from here_gluon.verify.faults import Fault, plant_fault
from here_gluon.verify.harness import TOLERANCE, Check, Outcome
from here_gluon.verify.here import equations
from here_gluon.verify.table import Results, format_code_location, format_errors, run_check, summarize_results

READINGS_FILE = Path(__file__).parents[2] / "docs" / "paper.md"  # Present in a checkout, not in a wheel.


class EquationSection(NamedTuple):
    check: Check
    outcome: Outcome
    formulas: list[Markup]
    shapes: str
    listings: list[tuple[str, Markup]]  # Each function's location and highlighted source.
    fault: Fault
    fault_outcome: Outcome | None  # None if the code has been edited so that the fault no longer applies.


def _render_listing(function: Any) -> tuple[str, Markup]:
    lines, first_line = inspect.getsourcelines(function)
    formatter = HtmlFormatter(linenos="inline", linenostart=first_line)
    return format_code_location(function), Markup(highlight(textwrap.dedent("".join(lines)), PythonLexer(), formatter))


def _list_functions(code: Any) -> list[Any]:
    """A block's `hybrid_forward`, after its constructor if that computes a constant of the equation."""
    if not hasattr(code, "hybrid_forward"):
        return [code]
    has_constant = "get_constant" in inspect.getsource(code)
    return [*[code.__init__] * has_constant, code.hybrid_forward]


def _get_shapes(code: Any) -> str:
    """The last paragraph of a block's docstring."""
    docstring = (inspect.getdoc(code) or "") if inspect.isclass(code) else ""
    return docstring.rpartition("\n\n")[2] if "->" in docstring else ""


def _run_with_fault(equation: equations.Equation, check: Check) -> Outcome | None:
    if check.code is not equation.code:
        return None
    (uncached_check,) = (row for row in equations.build_checks() if row.name == equation.name)
    try:
        with plant_fault(equation.fault):
            return run_check(uncached_check)
    except LookupError:
        return None


def _build_section(equation: equations.Equation, check: Check, outcome: Outcome) -> EquationSection:
    return EquationSection(
        check=check,
        outcome=outcome,
        formulas=[Markup(convert_to_mathml(line, display="block")) for line in equation.latex],
        shapes=_get_shapes(check.code),
        listings=list(map(_render_listing, _list_functions(check.code))),
        fault=equation.fault,
        fault_outcome=_run_with_fault(equation, check),
    )


def _render_readings() -> Markup | None:
    """The section "Readings" of docs/paper.md, with an anchor on each row and without links to other files."""
    if not READINGS_FILE.is_file():
        return None
    section = READINGS_FILE.read_text("utf-8").partition("\n## Readings\n")[2].partition("\n## ")[0]
    html = MarkdownIt("js-default").render(re.sub(r"\[([^]]+)]\([^)]+\)", r"\1", section))
    return Markup(re.sub(r"<tr>(\s*<td>([BJ]?\d+)</td>)", r'<tr id="reading-\2">\1', html))


def _link_readings(text: str) -> Markup:
    return Markup(re.sub(r"\b[BJ]?\d+\b", r'<a href="#reading-\g<0>">\g<0></a>', Markup.escape(text)))


def render_page(results: Results, device: str) -> str:
    """Return the page for `results`. Each equation's check runs once more, with its fault planted."""
    equation_by_name = {equation.name: equation for equation in equations.EQUATIONS}
    rows = [row for section in results.values() for row in section]
    environment = Environment(
        loader=PackageLoader("here_gluon.verify", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"errors": format_errors, "location": format_code_location, "link_readings": _link_readings}
    return environment.get_template("page.html.j2").render(
        summary=summarize_results(results),
        all_passed=all(outcome.passed for _, outcome in rows),
        sections=[
            _build_section(equation_by_name[check.name], check, outcome)
            for check, outcome in rows
            if check.name in equation_by_name
        ],
        results=results,
        readings=_render_readings(),
        highlight_css=Markup(HtmlFormatter().get_style_defs(".highlight")),
        tolerance=TOLERANCE,
        version=__version__,
        device=device,
    )
