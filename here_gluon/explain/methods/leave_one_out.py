"""Leave-one-out attribution for any model: delete each word in turn, and score the question again."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from here_gluon.evaluation.rankings import score_candidates
from here_gluon.explain.methods.jman import compute_token_layout
from here_gluon.explain.methods.tokens import Token, TokenizedText, tokenize_text
from here_gluon.explain.types import Attribution, Word, WordMap
from here_gluon.inference.predictor import Predictor
from here_gluon.models.jman.family import SetModel

MAX_DELETION_COUNT = 200
MAX_TOTAL_CHARACTERS = 400_000  # Over all copies of the question.
ROUNDING_TOLERANCE = 1e-5  # Relative. A float32 score varies by about 1e-6 with its row in the batch.
FIELD_NAMES = ("question", "body")
HEADING = "The drop in the raw score when a word of the {} is left out (not attention)"


def score_topics(
    predictor: Predictor, titles: Sequence[str], bodies: Sequence[str], topic_indices: Sequence[int]
) -> np.ndarray:
    """Return raw scores, (questions, topics). `topic_indices` may be in any order."""
    candidates, columns = np.unique(topic_indices, return_inverse=True)
    questions = predictor.encode_questions(titles, bodies)
    return score_candidates(predictor.model, predictor.ranker, questions, candidates)[:, columns]


def compute_score_drops(full_scores: np.ndarray, reduced_scores: np.ndarray) -> np.ndarray:
    """Return `full_scores - reduced_scores`, with differences within float32 rounding error set to 0."""
    drops = full_scores.astype(np.float64) - reduced_scores
    return np.where(np.abs(drops) <= ROUNDING_TOLERANCE * np.maximum(np.abs(full_scores), 1), 0.0, drops)


def _find_truncated_tokens(predictor: Predictor, title: TokenizedText, body: TokenizedText) -> set[int]:
    """Return the indices, into the title's tokens followed by the body's, of those past the model's limits."""
    model = predictor.model
    token_count = len(title.tokens) + len(body.tokens)
    if isinstance(model, SetModel):  # It also truncates each sentence, so the retained tokens are no prefix.
        layout = compute_token_layout(predictor, model, title.tokens, body.tokens)
        return set(range(token_count)).difference(layout.title, *layout.sentences)

    def is_truncated(title_text: str, body_text: str) -> bool:
        return bool(model.compute_truncated_mask(predictor.encode_questions([title_text], [body_text]))[0])

    if not is_truncated(title.normalized, body.normalized):
        return set()
    title_count = bisect_left(title.tokens, True, key=lambda token: is_truncated(title.normalized[: token.end], ""))
    retained_title = _delete_tokens(title.normalized, title.tokens[title_count:])
    body_count = bisect_left(body.tokens, True, key=lambda t: is_truncated(retained_title, body.normalized[: t.end]))
    return {*range(title_count, len(title.tokens)), *range(len(title.tokens) + body_count, token_count)}


def _delete_tokens(text: str, tokens: Sequence[Token]) -> str:
    """Overwrite `tokens` with spaces, which preserves the offsets of the other tokens."""
    characters = list(text)
    for token in tokens:
        characters[token.start : token.end] = " " * (token.end - token.start)
    return "".join(characters).rstrip()


def _build_word(token: Token, is_known: bool, is_truncated: bool, drop: float | None) -> Word:
    if not is_known:
        return Word(token.text, None, "unknown")
    if drop is None:
        return Word(token.text, None, "cut" if is_truncated else "untried")
    return Word(token.text, drop, "read") if np.isfinite(drop) else Word(token.text, None, "only")


def attribute_leave_one_out(
    predictor: Predictor, title: str, body: str, topic_indices: Sequence[int]
) -> list[Attribution]:
    """Return one attribution for each topic. Words are deleted from the text, since some models read characters."""
    fields = (
        tokenize_text(predictor.vocabulary, title),
        tokenize_text(predictor.vocabulary, body, split_sentences=True),
    )
    tokens = [(field_index, token) for field_index, field in enumerate(fields) for token in field.tokens]
    is_known = [predictor.model.reads_characters or token.is_known for _, token in tokens]
    truncated = _find_truncated_tokens(predictor, *fields)
    # Truncated words are deleted first: otherwise each deletion would shift one of them inside the limit.
    texts = [
        _delete_tokens(field.normalized, [tokens[i][1] for i in truncated if tokens[i][0] == field_index])
        for field_index, field in enumerate(fields)
    ]
    deletion_limit = min(MAX_DELETION_COUNT, MAX_TOTAL_CHARACTERS // (sum(map(len, texts)) + 1))
    deleted = [i for i in range(len(tokens)) if is_known[i] and i not in truncated][:deletion_limit]

    copies = [[text] * (len(deleted) + 1) for text in texts]
    for row, (field_index, token) in enumerate((tokens[i] for i in deleted), 1):
        copies[field_index][row] = f"{texts[field_index][: token.start]} {texts[field_index][token.end :]}"
    scores = score_topics(predictor, copies[0], copies[1], topic_indices)

    attributions = []
    for topic_drops in compute_score_drops(scores[:1], scores[1:]).T:
        drops = dict(zip(deleted, topic_drops.tolist(), strict=True))
        lines: list[list[Word]] = [[], []]
        for i, (field_index, token) in enumerate(tokens):
            lines[field_index].append(_build_word(token, is_known[i], i in truncated, drops.get(i)))
        maps = [WordMap(name, HEADING.format(name), [line]) for name, line in zip(FIELD_NAMES, lines, strict=True)]
        attributions.append(Attribution([word_map for word_map in maps if any(word_map.lines)]))
    return attributions
