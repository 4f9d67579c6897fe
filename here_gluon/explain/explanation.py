"""An explanation, and the selection of its attribution method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, override

from here_gluon.errors import UserError
from here_gluon.explain.hierarchy import build_hierarchy_context, build_node
from here_gluon.explain.methods.here import attribute_here, has_topic_attention
from here_gluon.explain.methods.jman import attribute_jman
from here_gluon.explain.methods.leave_one_out import attribute_leave_one_out, score_topics
from here_gluon.explain.render import page, svg, terminal
from here_gluon.explain.render.figure import Figure
from here_gluon.explain.serialization import convert_to_json
from here_gluon.explain.types import Attribution, ExplanationData, Method
from here_gluon.inference.predictor import Predictor, Question, parse_question
from here_gluon.inference.results import Result
from here_gluon.models.jman.model import JmanS

INITIAL_RANKING_DEPTH = 100  # All topics are ranked only if a requested one is not among these.


@dataclass(frozen=True, repr=False)
class Explanation(ExplanationData, Figure):
    """The word weights, gates and DAG context behind one topic's score for one question."""

    def to_dict(self) -> dict[str, Any]:
        """Return what `explain --json` prints."""
        return convert_to_json(self)

    def to_terminal(self, colour: bool = False) -> str:
        """Return text, with ANSI colours if `colour` is set."""
        return terminal.render_explanation(self, colour)

    @override
    def to_html(self) -> str:
        return page.render_explanation(self)

    @override
    def to_svg(self) -> str:
        return svg.render_explanation(self)

    def __str__(self) -> str:
        return self.to_terminal()

    def __repr__(self) -> str:
        return f"Explanation({self.topic.name!r}, score={self.score:.3f}, method={self.method!r})"


def has_attention(predictor: Predictor) -> bool:
    """Whether the model has attention weights over a question's words."""
    return has_topic_attention(predictor) or isinstance(predictor.model, JmanS)


def _select_method(predictor: Predictor, method: Method | None) -> Method:
    if method not in (None, "attention", "leave-one-out"):
        raise UserError(f"`method` must be attention or leave-one-out, not {method!r}.")
    if method == "attention" and not has_attention(predictor):
        raise UserError(f"The model {predictor.metadata['model']} has no attention maps. Use the method leave-one-out.")
    return method or ("attention" if has_attention(predictor) else "leave-one-out")


def _compute_attributions(
    predictor: Predictor, method: Method, title: str, body: str, topic_indices: Sequence[int]
) -> list[Attribution]:
    if method == "leave-one-out":
        return attribute_leave_one_out(predictor, title, body, topic_indices)
    if isinstance(predictor.model, JmanS):
        return [attribute_jman(predictor, predictor.model, title, body)] * len(topic_indices)
    return [attribute_here(predictor, title, index) for index in topic_indices]


def explain_topics(
    predictor: Predictor,
    question: Question,
    selection: Sequence[str] | int,
    method: Method | None = None,
    **tag_options: Any,
) -> list[Explanation]:
    """Explain the topics in `selection`: ids or names, or a count of top-ranked topics.

    Scores and ranks are those of `tag` with `tag_options`. `method` defaults to attention if the model has any.
    """
    method = _select_method(predictor, method)
    if (added_topics := tag_options.pop("topics", None)) is not None:
        predictor = predictor.with_topics(added_topics)
    graph = predictor.graph

    def rank_topics(top_k: int) -> Result:
        options: dict[str, Any] = tag_options | {"top_k": top_k, "paths": False}
        return predictor.tag([question], **options)[0]

    result = rank_topics(INITIAL_RANKING_DEPTH)
    _, title, body = parse_question(question)
    body = body if predictor.reads_bodies else ""
    encoded = predictor.encode_questions([title], [body])
    if not result["topics"] and (isinstance(selection, int) or not predictor.model.compute_scorable_mask(encoded)[0]):
        raise UserError(f"There is nothing to explain: {result['reason']}.")

    names = [tag["id"] for tag in result["topics"][:selection]] if isinstance(selection, int) else selection
    topic_indices = [graph.find_topic(name) for name in names]
    candidate_mask = predictor.select_candidate_mask()
    for index in topic_indices:
        if not candidate_mask[index]:
            raise UserError(
                f"{graph.topics[index]} is an unseen topic, which {predictor.metadata['model']} cannot score."
            )
    if not {graph.index[tag["id"]] for tag in result["topics"]}.issuperset(topic_indices):
        result = rank_topics(len(graph))
    ranked = {graph.index[tag["id"]]: (rank, tag["score"]) for rank, tag in enumerate(result["topics"], 1)}

    explanations = []
    with predictor.lock:
        attributions = _compute_attributions(predictor, method, title, body, topic_indices)
        for index, attribution in zip(topic_indices, attributions, strict=True):
            rank, score = ranked.get(index) or (None, _compute_reported_score(predictor, title, body, index))
            explanations.append(
                Explanation(
                    model=predictor.metadata["model"],
                    question=title,
                    topic=build_node(graph, index),
                    score=score,
                    rank=rank,
                    method=method,
                    maps=attribution.maps,
                    gates=attribution.gates,
                    place=build_hierarchy_context(graph, index),
                    notice=predictor.metadata["notice"],
                    truncated=result.get("truncated", False),
                    topic_correlation=attribution.topic_correlation,
                )
            )
    return explanations


def _compute_reported_score(predictor: Predictor, title: str, body: str, topic_index: int) -> float:
    return predictor.model.postprocess_scores(score_topics(predictor, [title], [body], [topic_index])).item()


def explain_prediction(
    predictor: Predictor, question: Question, topic: str | None = None, **options: Any
) -> Explanation:
    """Explain one `topic`, an id or a name, by default the top-ranked one. `options` are as for `explain_topics`."""
    return explain_topics(predictor, question, 1 if topic is None else [topic], **options)[0]
