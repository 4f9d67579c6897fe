"""The JMAN family's attentions: over the title's words, over each sentence's words, and twice over the sentences."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from here_gluon.explain.methods.tokens import Token, assign_weights, build_word, tokenize_text
from here_gluon.explain.types import Attribution, WordMap
from here_gluon.inference.predictor import Predictor
from here_gluon.models.jman.family import SetModel
from here_gluon.ragged import Ragged
from here_gluon.text.vocabulary import PAD

HEADING_SUFFIX = " (the same for every topic)"


class TokenLayout(NamedTuple):
    """The tokens that a model reads, as indices into the title's tokens followed by the body's."""

    title: list[int]
    sentences: list[list[int]]


def compute_token_layout(
    predictor: Predictor, model: SetModel, title: Sequence[Token], body: Sequence[Token]
) -> TokenLayout:
    """Run the model's own sentence splitting and truncation on token numbers, substituted for the word ids."""
    title_numbers = [number for number, token in enumerate(title, 1) if token.is_known]
    body_numbers: list[int] = []
    for _, sentence in groupby(enumerate(body, len(title) + 1), lambda item: item[1].sentence_index):
        body_numbers += [*(number for number, token in sentence if token.is_known), PAD]
    questions = replace(
        predictor.encode_questions([""]),
        titles=Ragged.from_rows([title_numbers]),
        bodies=Ragged.from_rows([body_numbers]),
    )
    documents = model.build_documents(questions)
    return TokenLayout((documents.titles[0] - 1).tolist(), [(row - 1).tolist() for row in documents.sentences])


def _group_lines(title: Sequence[Token], body: Sequence[Token], layout: TokenLayout) -> list[list[int]]:
    """Group all token indices into lines. A line ends with its sentence, or where the model splits the sentence."""
    sentence_keys = [-1] * len(title) + [token.sentence_index for token in body]
    split_indices = {
        second[0]
        for first, second in zip(layout.sentences, layout.sentences[1:], strict=False)
        if sentence_keys[first[-1]] == sentence_keys[second[0]]
    }
    lines: list[list[int]] = []
    for index, key in enumerate(sentence_keys):
        if index == 0 or key != sentence_keys[index - 1] or index in split_indices:
            lines.append([])
        lines[-1].append(index)
    return lines


def attribute_jman(predictor: Predictor, model: SetModel, title: str, body: str) -> Attribution:
    """Return the model's maps. None depends on the topic: all topics are scored from one vector."""
    (attention,) = model.compute_attention_batch(predictor.encode_questions([title], [body]))
    title_tokens = tokenize_text(predictor.vocabulary, title).tokens
    body_tokens = tokenize_text(predictor.vocabulary, body, split_sentences=True).tokens
    tokens = title_tokens + body_tokens
    layout = compute_token_layout(predictor, model, title_tokens, body_tokens)
    lines = _group_lines(title_tokens, body_tokens, layout)

    maps = []
    if attention.title_weights is not None:  # HAN reads the title as the first sentence instead.
        title_words = assign_weights(title_tokens, attention.title_weights)
        maps.append(WordMap("question", "Attention over the title" + HEADING_SUFFIX, [title_words]))
        lines = [line for line in lines if line[0] >= len(title_tokens)]

    word_weights = {
        index: weight
        for sentence, weights in zip(layout.sentences, attention.word_weights or (), strict=True)
        for index, weight in zip(sentence, weights, strict=True)
    }
    words = [[build_word(tokens[i].text, tokens[i].is_known, word_weights.get(i)) for i in line] for line in lines]
    maps.append(WordMap("body", "Attention over each sentence's words" + HEADING_SUFFIX, words))

    for name, heading, weights in (
        ("sentences", "Attention over the sentences", attention.sentence_weights),
        ("title_guided", "Title-guided attention over the sentences", attention.guided_weights),
    ):
        if weights is not None:
            remaining = iter(weights)
            sentences = [
                build_word(
                    " ".join(word.text for word in line),
                    any(word.status != "unknown" for word in line),
                    next(remaining) if any(word.status == "read" for word in line) else None,
                )
                for line in words
            ]
            maps.append(WordMap(name, heading + HEADING_SUFFIX, [sentences]))
    return Attribution([word_map for word_map in maps if any(word_map.lines)])
