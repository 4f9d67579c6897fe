"""An ipywidgets view of explanations: type or select a question, search for a topic, step through errors."""

from collections.abc import Mapping, Sequence
from html import escape
from itertools import islice
from typing import Any

import ipywidgets as widgets

from here_gluon.corpus.graph import normalize_name
from here_gluon.errors import UserError
from here_gluon.explain.analysis.errors import RankingError
from here_gluon.explain.comparison import compare_topics
from here_gluon.explain.explanation import explain_prediction, has_attention
from here_gluon.explain.render.figure import Figure
from here_gluon.explain.render.view import sanitize_for_display
from here_gluon.inference.predictor import Predictor

RANKED_TOPIC_COUNT = 5
MAX_SEARCH_RESULTS = 50
MAX_QUESTION_OPTIONS = 1000
SINGLE_TOPIC = "one topic"
HEAT_MAP = "heat map"
STYLE = """<style>
.attention-lab svg { max-width: 100%; height: auto }
.attention-lab .widget-html-content { line-height: 1.5 }
</style>"""


def _create_wide_layout() -> widgets.Layout:
    return widgets.Layout(width="auto")


class AttentionLab:
    """Controls and a figure for `predictor`. Each of `others` adds a panel to the heat map.

    `errors` are the questions to step through: `Analysis.errors`, or those of `find_errors`. `figure` is the current
    `Explanation` or `Comparison`, and is also the static output that a viewer without a kernel displays.
    """

    def __init__(
        self,
        predictor: Predictor,
        errors: Sequence[RankingError] = (),
        question: str = "",
        others: Mapping[str, Predictor] | Sequence[Predictor] = (),
    ) -> None:
        self.predictor = predictor
        self.errors = errors
        self.others = others
        self.figure: Figure | None = None
        self._error_indices = {error.title: index for index, error in enumerate(errors)}
        self._error_index = -1
        self._ranked_ids: list[str] = []
        self._is_updating = False
        self._search_keys = [normalize_name(f"{topic.name} {topic.id}") for topic in predictor.graph.topics]
        self._create_controls()
        self.widget = self._create_layout()
        self._observe_controls()
        if question or not errors:
            self.question.value = question
        else:
            self.show_error(0)

    def _create_controls(self) -> None:
        self.question = widgets.Combobox(
            description="Question",
            placeholder="Type or select a question, then press Enter",
            options=list(islice(self._error_indices, MAX_QUESTION_OPTIONS)),
            continuous_update=False,
            layout=_create_wide_layout(),
        )
        self.body = widgets.Textarea(description="Body", continuous_update=False, layout=_create_wide_layout())
        self.previous_button = widgets.Button(description="Previous error")
        self.next_button = widgets.Button(description="Next error")
        self.error_label = widgets.HTML()
        self.search = widgets.Text(
            description="Search", placeholder="A topic's name or id", layout=_create_wide_layout()
        )
        self.topic = widgets.Select(description="Topic", rows=7, layout=_create_wide_layout())
        methods = ["attention"] * has_attention(self.predictor) + ["leave-one-out"]
        self.method = widgets.ToggleButtons(description="Method", options=methods)
        self.view = widgets.ToggleButtons(description="View", options=[SINGLE_TOPIC, HEAT_MAP])
        self.output_path = widgets.Text("figure.pdf", description="File")
        self.save_button = widgets.Button(description="Save figure")
        self.message = widgets.HTML()
        self.image = widgets.HTML()

    def _create_layout(self) -> widgets.VBox:
        rows = [widgets.HTML(STYLE), self.question, *[self.body] * self.predictor.reads_bodies]
        if self.errors:
            rows.append(widgets.HBox([self.previous_button, self.next_button, self.error_label]))
        rows += [self.search, self.topic, widgets.HBox([self.method, self.view])]
        rows += [widgets.HBox([self.output_path, self.save_button]), self.message, self.image]
        return widgets.VBox(rows).add_class("attention-lab")

    def _observe_controls(self) -> None:
        for control, handler in (
            (self.question, self._handle_question),
            (self.body, self._rank_topics),
            (self.search, self._list_topics),
            (self.topic, self._draw_figure),
            (self.method, self._draw_figure),
            (self.view, self._draw_figure),
        ):
            control.observe(lambda _, handler=handler: self._is_updating or handler(), "value")
        self.previous_button.on_click(lambda _: self.show_error(max(self._error_index, 0) - 1))
        self.next_button.on_click(lambda _: self.show_error(self._error_index + 1))
        self.save_button.on_click(lambda _: self._save_figure())

    def _set_silently(self, control: widgets.Widget, **traits: Any) -> None:
        """Set traits without running this object's handlers."""
        self._is_updating = True
        try:
            for name, value in traits.items():
                setattr(control, name, value)
        finally:
            self._is_updating = False

    def show_error(self, index: int) -> None:
        """Display `errors[index]`. The index wraps around."""
        self._error_index = index % len(self.errors)
        error = self.errors[self._error_index]
        self._set_silently(self.question, value=error.title)
        self._set_silently(self.body, value=error.body)
        self._rank_topics()

    def _get_current_error(self) -> RankingError | None:
        if self._error_index >= 0 and self.errors[self._error_index].title == self.question.value:
            return self.errors[self._error_index]
        return None

    def _get_gold_ids(self) -> list[str]:
        error = self._get_current_error()
        return error.gold if error else []

    def _get_question(self) -> dict[str, str]:
        return {"title": self.question.value, "body": self.body.value if self.predictor.reads_bodies else ""}

    def _handle_question(self) -> None:
        if self.question.value in self._error_indices:
            self.show_error(self._error_indices[self.question.value])
        else:
            self._rank_topics()

    def _rank_topics(self) -> None:
        self._ranked_ids = [
            tag["id"] for tag in self.predictor.tag(self._get_question(), RANKED_TOPIC_COUNT)[0]["topics"]
        ]
        position = f"{self._error_index + 1:,} of " if self._get_current_error() else ""
        self.error_label.value = f"{position}{len(self.errors):,} questions whose first topic is not gold"
        self._set_silently(self.search, value="")
        self._list_topics()

    def _list_default_ids(self) -> list[str]:
        """Return the top-ranked topics, then the other gold topics that the model can score."""
        candidates = self.predictor.select_candidates()
        gold_ids = [i for i in self._get_gold_ids() if self.predictor.graph.index.get(i, -1) in candidates]
        return list(dict.fromkeys(self._ranked_ids + gold_ids))

    def _format_option(self, topic_id: str) -> str:
        topic = self.predictor.graph.topics[self.predictor.graph.index[topic_id]]
        notes = [f"rank {self._ranked_ids.index(topic_id) + 1}"] if topic_id in self._ranked_ids else []
        notes += ["gold"] * (topic_id in self._get_gold_ids()) + ["unseen"] * bool(topic.unseen)
        return " · ".join(map(sanitize_for_display, dict.fromkeys([topic.name, topic.id, *notes])))

    def _list_topics(self) -> None:
        if query := normalize_name(self.search.value):
            matches = sorted((len(key), index) for index, key in enumerate(self._search_keys) if query in key)
            topic_ids = [self.predictor.graph.topics[index].id for _, index in matches[:MAX_SEARCH_RESULTS]]
        else:
            topic_ids = self._list_default_ids()
        options = [(self._format_option(topic_id), topic_id) for topic_id in topic_ids]
        self._set_silently(self.topic, options=options, value=topic_ids[0] if topic_ids else None)
        self._draw_figure()

    def _compute_figure(self) -> Figure:
        if self.topic.value is None and self.search.value.strip():
            raise UserError(f"No topic's name or id contains {self.search.value!r}.")
        # The default method lets each model of a heat map use attention if it has any.
        method = None if self.method.value == "attention" else self.method.value
        if self.view.value == SINGLE_TOPIC or self.topic.value is None:
            return explain_prediction(self.predictor, self._get_question(), self.topic.value, method=method)
        topic_ids = list(dict.fromkeys([*self._list_default_ids(), self.topic.value]))
        return compare_topics(self.predictor, self._get_question(), topic_ids, self.others, method=method)

    def _draw_figure(self) -> None:
        try:
            self.figure = self._compute_figure()
            self.message.value = ""
        except UserError as error:
            self.figure = None
            self.message.value = escape(str(error))
        self.image.value = self.figure.to_svg() if self.figure else ""
        self.save_button.disabled = self.figure is None

    def _save_figure(self) -> None:
        if self.figure is None:
            return
        try:
            self.figure.save(self.output_path.value)
            self.message.value = escape(f"Saved {self.output_path.value}.")
        except (UserError, OSError) as error:
            self.message.value = escape(str(error))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        bundle = self.widget._repr_mimebundle_(**options) | {"text/plain": f"AttentionLab({self.figure!r})"}
        return bundle | ({"image/svg+xml": self.figure.to_svg()} if self.figure else {})
