"""A loaded model bound to its topics: from questions to tags."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from here_gluon.corpus.graph import Topic, TopicGraph
from here_gluon.corpus.read import read_topic_updates
from here_gluon.corpus.topic_updates import TopicSource
from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.errors import UserError
from here_gluon.evaluation.protocols import compute_candidate_mask
from here_gluon.evaluation.rankings import compute_ranking_batch_size, rank_top_k
from here_gluon.inference.results import Result, Tag
from here_gluon.metrics import NO_TOPIC
from here_gluon.models.ranking import IncrementalRanker
from here_gluon.storage.model_directory import ModelBundle
from here_gluon.system.hashing import compute_fingerprint
from here_gluon.text.vocabulary import MAX_TEXT_LENGTH

if TYPE_CHECKING:
    from here_gluon.models.base import Ranker

log = logging.getLogger(__name__)

type Question = str | Mapping[str, Any]  # A title, or {"title": ..., "body": ..., "id": ...}.
type TopicReferences = str | Sequence[str]  # Topic ids or names.


class ParsedQuestion(NamedTuple):
    id: str
    title: str
    body: str


def parse_question(question: Question, number: int = 1) -> ParsedQuestion:
    """Validate a question. Its 1-based `number` is the default id."""
    if isinstance(question, str):
        return ParsedQuestion(str(number), question, "")
    if isinstance(question, Mapping):
        title = question.get("title") or ""
        body = question.get("body") or ""
        if isinstance(title, str) and isinstance(body, str):
            return ParsedQuestion(str(number if question.get("id") in (None, "") else question["id"]), title, body)
    raise UserError(f"Question {number} is not text, nor a mapping whose `title` and `body` are text.")


class Predictor:
    """A trained model and its topics. Thread-safe: calls into the model are serialized by `lock`."""

    def __init__(self, bundle: ModelBundle, lock: Any = None) -> None:
        self.bundle = bundle
        self.metadata = bundle.metadata
        self.model = bundle.model
        self.vocabulary = bundle.vocabulary
        self.topics = bundle.topics
        self.graph = bundle.topics.graph
        self.lock = lock or threading.RLock()  # Gluon blocks are not thread-safe. Predictors of one model share it.
        self._ranker: Ranker | None = None

    @property
    def ranker(self) -> Ranker:
        """The model bound to the topics. The first access encodes them."""
        if self._ranker is None:
            with self.lock:
                if self._ranker is None:
                    self._ranker = self.model.ranker(self.topics)
        return self._ranker

    @property
    def reads_bodies(self) -> bool:
        """Whether a question's body can affect its scores."""
        return bool(self.metadata["data"]["settings"]["bodies"] and getattr(self.model, "reads_bodies", True))

    def encode_questions(self, titles: Sequence[str], bodies: Sequence[str] | None = None) -> Questions:
        """Convert texts to word ids. `bodies` are dropped unless `reads_bodies`."""
        return Questions.encode(self.vocabulary, titles, bodies if bodies and self.reads_bodies else [""] * len(titles))

    # Candidates

    def select_candidate_mask(
        self, among: str = "all", under: TopicReferences = (), exclude: TopicReferences = ()
    ) -> np.ndarray:
        """Return the mask of the topics that `tag` may return with these options."""
        if among not in ("all", "seen", "unseen"):
            raise UserError(f"`among` must be all, seen or unseen, not {among!r}.")
        if among == "unseen":
            self._require_unseen_ranking()
        mask = compute_candidate_mask(among if self.model.ranks_unseen else "seen", self.topics.unseen)
        if under:
            mask &= self.graph.get_descendant_mask(self._find_topics(under))
        mask[self._find_topics(exclude)] = False
        return mask

    def select_candidates(self, **filters: Any) -> np.ndarray:
        """Return the topic indices of `select_candidate_mask`."""
        return np.flatnonzero(self.select_candidate_mask(**filters))

    def _find_topics(self, references: TopicReferences) -> list[int]:
        return list(map(self.graph.find_topic, [references] if isinstance(references, str) else references))

    def _require_unseen_ranking(self) -> None:
        if not self.model.ranks_unseen:
            raise UserError(
                f"{self.metadata['model']} learns one output for each topic of its training questions, so it cannot "
                "rank unseen, new or edited topics. Train here-plus or here for those."
            )

    # Tagging

    def tag(
        self,
        questions: Question | Iterable[Question],
        top_k: int = 5,
        topics: TopicSource | None = None,
        **options: Any,
    ) -> list[Result]:
        """Return one result per question, in order, as `here-gluon tag --json` prints them.

        topics: a file or rows that add to the model's topics, or replace some, for this call
        among: "all", "seen" or "unseen"
        under: only these topics and their descendants
        exclude: never these topics
        min_score: only topics that score at least this
        paths: add each topic's path from a root
        """
        predictor = self
        if topics is not None:
            _ = self.ranker  # Encode the model's own topics once, so that this call and later ones only update them.
            predictor = self.with_topics(topics)
        questions = [questions] if isinstance(questions, str | Mapping) else questions
        return list(predictor.stream(questions, top_k, **options))

    def stream(
        self,
        questions: Iterable[Question],
        top_k: int = 5,
        among: str = "all",
        under: TopicReferences = (),
        exclude: TopicReferences = (),
        min_score: float | None = None,
        paths: bool = False,
    ) -> Iterator[Result]:
        """Yield the results of `tag` lazily and in constant memory. Questions are consumed up to 512 at a time."""
        if top_k < 1:
            raise UserError(f"`top_k` must be 1 or more, not {top_k}.")
        mask = self.select_candidate_mask(among, under, exclude)
        top_k = min(top_k, np.count_nonzero(mask))
        parsed = (parse_question(question, number) for number, question in enumerate(questions, 1))
        for batch in batched(parsed, compute_ranking_batch_size(self.ranker, mask)):
            yield from self._tag_batch(batch, mask, top_k, min_score, paths)

    def _tag_batch(
        self, batch: Sequence[ParsedQuestion], mask: np.ndarray, top_k: int, min_score: float | None, paths: bool
    ) -> Iterator[Result]:
        encoded = self.encode_questions([question.title for question in batch], [question.body for question in batch])
        with self.lock:
            (top,) = rank_top_k(self.model, self.ranker, encoded, [mask], max(top_k, 1))
        scores = self.model.postprocess_scores(top.scores).tolist()
        truncated_mask = self.model.compute_truncated_mask(encoded)
        for row, (question_id, title, body) in enumerate(batch):
            texts = (title, body) if self.reads_bodies else (title,)
            ranked = [pair for pair in zip(top.indices[row].tolist(), scores[row], strict=True) if pair[0] != NO_TOPIC]
            tags = [self._build_tag(i, score, paths) for i, score in ranked if min_score is None or score >= min_score]
            result = Result(id=question_id, topics=tags)
            if not tags:
                result["reason"] = _describe_empty_result(texts, top_k > 0, bool(ranked), min_score)
            if truncated_mask[row] or max(map(len, texts)) > MAX_TEXT_LENGTH:
                result["truncated"] = True
            if body.strip() and not self.reads_bodies:
                result["body_ignored"] = True
            yield result

    def _build_tag(self, index: int, score: float, paths: bool) -> Tag:
        topic = self.graph.topics[index]
        tag = Tag(id=topic.id, name=topic.name, score=score)
        if paths:
            tag["path"] = self.get_path_names(index)
        return tag

    def get_path_names(self, index: int) -> list[str]:
        """Return the topic names from a root down to topic `index`."""
        return [self.graph.topics[ancestor].name for ancestor in self.graph.get_root_path(index)]

    # Changing topics

    def with_topics(self, topics: TopicSource, encoding: str | None = None, language: str | None = None) -> Self:
        """Return a copy with `topics` added as unseen, or replacing those with the same id. Nothing is trained."""
        self._require_unseen_ranking()
        updates = read_topic_updates(topics, self.graph, encoding, language)
        graph = self.graph.with_updated_topics(updates)
        changed_indices = np.unique(np.array([graph.index[topic.id] for topic in updates], np.int64))
        updated_topics = self.topics.with_updated_graph(graph, changed_indices, self.vocabulary)
        predictor = self._replace_topics(updated_topics, updates)
        predictor._warn_about_unknown_words(changed_indices)
        if isinstance(self._ranker, IncrementalRanker):
            with self.lock:
                predictor._ranker = self._ranker.with_topics(predictor.topics, changed_indices)
        return predictor

    def without_topics(self, topics: TopicReferences) -> Self:
        """Return a copy without `topics`. Their children stay, and lose them as parents."""
        graph = self.graph.without_topics(self._find_topics(topics))
        if not len(graph):
            raise UserError(f"Cannot remove all {len(self.graph):,} topics: a model needs at least one.")
        return self.with_graph(graph)

    def with_graph(self, graph: TopicGraph) -> Self:
        """Return a copy for the topics of `graph`. Those with one of the model's ids retain their trained state."""
        return self._replace_topics(self.topics.with_graph(graph, self.vocabulary), graph.topics, "graph")

    def _replace_topics(self, topics: Topics, rows: Sequence[Topic], operation: str = "update") -> Self:
        identity = compute_fingerprint(self.metadata["identity"], operation, [vars(topic) for topic in rows])
        metadata = self.metadata | {"identity": identity}
        return type(self)(replace(self.bundle, metadata=metadata, topics=topics), self.lock)

    def _warn_about_unknown_words(self, indices: np.ndarray) -> None:
        word_counts = self.topics.names.take(indices).lengths + self.topics.descriptions.take(indices).lengths
        wordless = indices[word_counts == 0]
        if len(wordless) and not self.model.reads_characters:
            example = self.graph.topics[wordless[0]]
            log.warning("The model knows no word of %d of these topics, such as %s.", len(wordless), example)


def _describe_empty_result(texts: Sequence[str], has_candidates: bool, is_scored: bool, min_score: float | None) -> str:
    if not any(map(str.strip, texts)):
        return "the text is empty"
    if not has_candidates:
        return "no topic is left to choose from"
    return f"no topic scores {min_score} or more" if is_scored else "the model knows none of its words"
