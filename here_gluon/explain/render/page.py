"""HTML pages with no script and no external asset."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from here_gluon.explain.render import svg, view
from here_gluon.explain.render.figure import GENERATOR
from here_gluon.explain.types import ExplanationData


@cache
def _get_environment() -> Environment:
    environment = Environment(loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined)
    environment.globals.update(view=view, generator=Markup(GENERATOR))
    return environment


def render_template(name: str, **variables: Any) -> str:
    """Render a template of this package. `variables` must include the page's `title` and `notice`."""
    return _get_environment().get_template(name).render(variables)


def render_explanation(explanation: ExplanationData) -> str:
    """Return a page whose words reflow with the window."""
    return render_template(
        "explanation.html.j2",
        title=view.format_topic(explanation.topic),
        notice=explanation.notice,
        explanation=explanation,
        svg=svg,
    )


def render_figure(title: str, document: str, notice: str) -> str:
    """Return a page that holds one SVG `document`, whose text is already escaped."""
    return render_template("figure.html.j2", title=title, notice=notice, figure=Markup(document))
