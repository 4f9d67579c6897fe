"""One question against several topics as a heat map, for one model or for several side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, override

import pandas as pd

from here_gluon.errors import UserError
from here_gluon.explain.explanation import explain_topics
from here_gluon.explain.render import heat_map, page, terminal
from here_gluon.explain.render.figure import Figure
from here_gluon.explain.serialization import convert_to_json
from here_gluon.explain.types import Panel
from here_gluon.inference.predictor import Predictor, Question

MAX_TOPIC_COUNT = 50


@dataclass(frozen=True, repr=False)
class Comparison(Figure):
    """A heat map of topics by words, with one panel for each model."""

    question: str
    panels: list[Panel]

    @property
    def notice(self) -> str:
        """The licence notices of the models' training data."""
        return "\n\n".join(filter(None, dict.fromkeys(panel.explanations[0].notice for panel in self.panels)))

    def to_dict(self) -> dict[str, Any]:
        """Return what `explain --json` prints for several topics or models."""
        return convert_to_json(self)

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each model, topic and word."""
        return pd.DataFrame(
            {"model": panel.label, "topic": row.topic.name, "score": row.score, "position": position}
            | {"word": word.text, "weight": word.weight, "status": word.status}
            for panel in self.panels
            for row in panel.explanations
            for position, word in enumerate(row.get_heat_map_words())
        )

    def to_terminal(self, colour: bool = False) -> str:
        """Return text, with ANSI colours if `colour` is set."""
        return terminal.render_comparison(self.question, self.panels, colour)

    @override
    def to_html(self) -> str:
        return page.render_figure(self.question, self.to_svg(), self.notice)

    @override
    def to_svg(self) -> str:
        return heat_map.render_comparison(self.question, self.panels, self.notice)

    def __str__(self) -> str:
        return self.to_terminal()

    def __repr__(self) -> str:
        labels = [panel.label for panel in self.panels]
        return f"Comparison(models={labels}, {len(self.panels[0].explanations)} topics)"


def compare_topics(
    predictor: Predictor,
    question: Question,
    selection: Sequence[str] | int = 5,
    others: Mapping[str, Predictor] | Sequence[Predictor] = (),
    label: str | None = None,
    **options: Any,
) -> Comparison:
    """Compare the topics in `selection`: ids or names, or a count of the topics that `predictor` ranks first.

    Each of `others` adds a panel for the same topics. Panels are labelled by model name, unless `label` or the keys
    of `others` are given. `options` are as for `explain_topics`.
    """
    if isinstance(selection, str):
        selection = [selection]
    topic_count = selection if isinstance(selection, int) else len(selection)
    if not 1 <= topic_count <= MAX_TOPIC_COUNT:
        raise UserError(f"A heat map takes 1 to {MAX_TOPIC_COUNT} topics, not {topic_count:,}.")
    rows = explain_topics(predictor, question, selection, **options)
    panels = [Panel(label or predictor.metadata["model"], rows)]
    labelled = others.items() if isinstance(others, Mapping) else [(o.metadata["model"], o) for o in others]
    for other_label, other in labelled:
        panels.append(Panel(other_label, explain_topics(other, question, [row.topic.id for row in rows], **options)))
    return Comparison(rows[0].question, panels)
