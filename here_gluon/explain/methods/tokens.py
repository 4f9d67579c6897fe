"""A text's tokens, including those that are out of vocabulary, with their character offsets."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from here_gluon.explain.types import Word
from here_gluon.text.vocabulary import MAX_TEXT_LENGTH, Vocabulary


class Token(NamedTuple):
    text: str
    start: int  # Offsets into the normalized text.
    end: int
    is_known: bool
    sentence_index: int


class TokenizedText(NamedTuple):
    normalized: str
    tokens: list[Token]


def tokenize_text(vocabulary: Vocabulary, text: str, split_sentences: bool = False) -> TokenizedText:
    """Segment `text` as `vocabulary` encodes it: as a title, or with `split_sentences` as a body."""
    text = text[:MAX_TEXT_LENGTH]
    segmenter = vocabulary.segmenter
    normalized = segmenter.normalize_text(text)
    tokens: list[Token] = []
    end = 0
    sentences = segmenter.split_sentences(text) if split_sentences else [segmenter.split_words(text)]
    for sentence_index, sentence in enumerate(sentences):
        for word in sentence:
            start = normalized.index(word, end)
            end = start + len(word)
            tokens.append(Token(word, start, end, vocabulary.get_id(word) >= 0, sentence_index))
    return TokenizedText(normalized, tokens)


def build_word(text: str, is_known: bool, weight: float | None) -> Word:
    """Return a `Word`. One that is in the vocabulary and has no `weight` was truncated."""
    if weight is not None:
        return Word(text, float(weight), "read")
    return Word(text, None, "cut" if is_known else "unknown")


def assign_weights(tokens: Sequence[Token], weights: Iterable[float]) -> list[Word]:
    """Assign `weights` in order to the in-vocabulary `tokens`; the remaining ones get status `cut`."""
    remaining = iter(weights)
    return [build_word(t.text, t.is_known, next(remaining, None) if t.is_known else None) for t in tokens]
