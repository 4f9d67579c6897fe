"""The view model that the terminal, HTML and SVG renderers share: wording, colours and display limits."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

import regex

from here_gluon.explain.types import ExplanationData, Gate, HierarchyContext, Method, Node, Panel, Word
from here_gluon.system.strings import strip_control_characters

type StatusLegends = dict[str, tuple[str, str]]  # Status -> its label and its definition.

MAX_UNWEIGHTED_RUN = 12  # Consecutive words, or lines, without a weight.
MAX_GATE_ROWS = 12  # For each propagation.
MAX_DISPLAY_LENGTH = 300
MIN_SCORE_DROP_SCALE = 0.05  # The smallest score drop that is drawn at full intensity.
TOPIC_BLIND_CORRELATION = 0.8  # From this mean correlation up, β is reported as hardly depending on the topic.
RED = (178, 24, 43)
BLUE = (33, 102, 172)
STATUS_LEGENDS = {
    "unknown": ("unknown", "not in the model's vocabulary"),
    "cut": ("truncated", "past the model's length limit"),
    "untried": ("untried", "read by the model, but past the limit on leave-one-out deletions"),
    "only": ("only", "the sole word that the model can read"),
}
HEAT_MAP_STATUS_LEGENDS = STATUS_LEGENDS | {"unknown": ("?", STATUS_LEGENDS["unknown"][1])}  # Narrow columns.
HIERARCHY_HEADING = "The topic in the DAG"

_INVALID_IN_XML = regex.compile(r"[\p{Surrogate}\p{Noncharacter_Code_Point}]")


class Cell(NamedTuple):
    text: str
    label: str  # The weight, or the reason that there is none.
    intensity: float | None  # From −1 to 1.


class Section(NamedTuple):
    heading: str
    lines: list[list[Cell]]
    legend: str


class GateSection(NamedTuple):
    heading: str
    rows: list[tuple[str, Gate]]
    legend: str


def sanitize_text(text: str) -> str:
    """Return `text` on one line, without control characters or code points that XML forbids."""
    return _INVALID_IN_XML.sub("\N{REPLACEMENT CHARACTER}", " ".join(strip_control_characters(text).split()))


def sanitize_for_display(text: str) -> str:
    """As `sanitize_text`, truncated to MAX_DISPLAY_LENGTH characters."""
    text = sanitize_text(text)
    return text if len(text) <= MAX_DISPLAY_LENGTH else text[: MAX_DISPLAY_LENGTH - 1] + "…"


def compute_rgb(intensity: float) -> tuple[int, ...]:
    """Interpolate from white to red as in the paper, or to blue for a negative `intensity`."""
    return tuple(round(255 + (channel - 255) * abs(intensity)) for channel in (RED if intensity >= 0 else BLUE))


def format_color(intensity: float) -> str:
    """Return `compute_rgb` as a CSS colour."""
    return "#" + bytes(compute_rgb(intensity)).hex()


def is_dark(intensity: float) -> bool:
    """Whether white text has more contrast than black on this background. The better one has at least 4.5:1 (WCAG)."""
    red, green, blue = (((channel / 255 + 0.055) / 1.055) ** 2.4 for channel in compute_rgb(intensity))
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue < 0.179


def format_topic(topic: Node) -> str:
    """Return the topic's name, marked if it is unseen."""
    return sanitize_for_display(topic.name) + " (unseen)" * topic.unseen


def format_summary(explanation: ExplanationData) -> str:
    """Return the topic's id, score and rank, and the model's name, on one line."""
    topic = explanation.topic
    items = [f"id {topic.id}"] * (topic.id != topic.name) + [f"score {explanation.score:.4f}"]
    items += [f"rank {explanation.rank}"] * bool(explanation.rank) + [f"model {explanation.model}"]
    items += ["text truncated"] * explanation.truncated
    return " · ".join(map(sanitize_for_display, items))


def _compute_scale(words: Iterable[Word], method: Method) -> float:
    """Return the weight that is drawn at full intensity."""
    largest = max((abs(word.weight or 0) for word in words), default=0)
    return max(largest, MIN_SCORE_DROP_SCALE) if method == "leave-one-out" else largest or 1


def _build_cell(word: Word, scale: float, legends: StatusLegends) -> Cell:
    text = sanitize_for_display(word.text)
    if word.weight is not None:
        return Cell(text, f"{round(word.weight, 2) + 0:.2f}", word.weight / scale)  # Adding 0 normalizes -0.0.
    return Cell(text, legends[word.status][0], 1 if word.status == "only" else None)


def _build_cells(line: list[Word], scale: float, legends: StatusLegends = STATUS_LEGENDS) -> list[Cell]:
    cells = []
    for is_unweighted, group in groupby(
        (_build_cell(w, scale, legends) for w in line), lambda cell: cell.intensity is None
    ):
        run = list(group)
        if is_unweighted and len(run) > MAX_UNWEIGHTED_RUN:
            run[MAX_UNWEIGHTED_RUN:] = [Cell("…", f"{len(run) - MAX_UNWEIGHTED_RUN:,} more", None)]
        cells += run
    return cells


def _build_legend(words: list[Word], legends: StatusLegends = STATUS_LEGENDS) -> list[str]:
    statuses = {word.status for word in words}
    weights = [word.weight for word in words if word.weight is not None]
    legend = [f"{label}: {meaning}" for status, (label, meaning) in legends.items() if status in statuses]
    legend += ["below zero: the word counts against the topic"] * (min(weights, default=0) < 0)
    return legend + ["no single word changes the score"] * (bool(weights) and not any(weights))


def _describe_correlation(correlation: float | None, subject: str) -> list[str]:
    if correlation is None:
        return []
    conclusion = ", so the order of the words hardly depends on the topic" * (correlation >= TOPIC_BLIND_CORRELATION)
    return [f"Spearman correlation {subject}: {correlation:.2f}{conclusion}"]


def _describe_cause(explanation: ExplanationData) -> list[str]:
    is_topic_blind = (explanation.topic_correlation or 0) >= TOPIC_BLIND_CORRELATION
    return ["in Eq. 11 as printed, the topic acts only by switching ReLU units"] * is_topic_blind


def build_sections(explanation: ExplanationData) -> list[Section]:
    """Return one section for each map. Attention is scaled by line; score drops share one scale."""
    method = explanation.method
    all_words = [word for word_map in explanation.maps for line in word_map.lines for word in line]
    shared_scale = _compute_scale(all_words, method) if method == "leave-one-out" else None
    sections = []
    for word_map in explanation.maps:
        lines = []
        for is_unweighted, group in groupby(word_map.lines, lambda line: all(word.weight is None for word in line)):
            run = list(group)
            omitted_count = len(run[MAX_UNWEIGHTED_RUN:]) if is_unweighted else 0
            for line in run[: len(run) - omitted_count]:
                lines.append(_build_cells(line, shared_scale or _compute_scale(line, method)))
            lines += [[Cell("…", f"{omitted_count:,} more", None)]] * bool(omitted_count)
        legend = _build_legend([word for line in word_map.lines for word in line])
        if word_map.name == "question":
            legend += _describe_correlation(explanation.topic_correlation, "with β for random topics")
            legend += _describe_cause(explanation)
        sections.append(Section(word_map.heading, lines, "; ".join(legend)))
    return sections


def build_heat_map_section(panel: Panel) -> Section:
    """Return one line for each topic. All lines share one scale, so that topics can be compared."""
    first = panel.explanations[0]
    rows = [explanation.get_heat_map_words() for explanation in panel.explanations]
    words = [word for row in rows for word in row]
    scale = _compute_scale(words, first.method)
    legend = _build_legend(words, HEAT_MAP_STATUS_LEGENDS) + _describe_correlation(
        panel.row_correlation, "between rows"
    )
    legend += _describe_cause(first)
    heading = f"{sanitize_for_display(panel.label)}: {first.maps[0].heading}"
    return Section(heading, [_build_cells(row, scale, HEAT_MAP_STATUS_LEGENDS) for row in rows], "; ".join(legend))


def build_gate_sections(gates: list[Gate]) -> list[GateSection]:
    """Return one section for each propagation: the self-loop, then the parents by descending mean."""
    sections = []
    for propagation, group in groupby(gates, lambda gate: gate.propagation):
        ranked = sorted(group, key=lambda gate: (not gate.self_loop, -gate.mean))
        rows = [("self-loop" if g.self_loop else sanitize_for_display(g.name), g) for g in ranked[:MAX_GATE_ROWS]]
        heading = f"Gates of propagation {propagation} (Eq. 4): {len(ranked[0].values)} dimensions, each from 0 to 1"
        omitted_count = len(ranked) - len(rows)
        sections.append(GateSection(heading, rows, f"and {omitted_count:,} more parents" * bool(omitted_count)))
    return sections


def format_omitted_relatives(context: HierarchyContext) -> str:
    """Return the counts of the ancestors and children that are not displayed."""
    counts = {"ancestors": context.more_ancestors, "children": context.more_children}
    return ", ".join(f"{count:,} more {relation}" for relation, count in counts.items() if count)
