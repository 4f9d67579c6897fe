"""Small inputs that hold every edge case. Texts are lists of word ids."""

from typing import Any, NamedTuple

import numpy as np

from here_gluon.corpus.graph import Topic, TopicGraph
from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.models.here.model import Here
from here_gluon.models.here.settings import HereSettings
from here_gluon.ragged import Ragged
from here_gluon.text.vocabulary import Vocabulary
from here_gluon.verify.harness import randomize_parameters, sample_normal

K = 11
WORD_COUNT = 20
# Every size differs from the others, so that no transposed matrix fits.
SMALL_SETTINGS = {"c": 5, "v": 7, "u": 4, "question_words": 6, "name_words": 3, "description_words": 5}

# Too long, empty, one word, a repeated word, exactly the limit.
QUESTIONS = [[3, 9, 14, 2, 7, 11, 5, 18], [], [6], [4, 12, 4], [19, 1, 8, 13, 10, 16]]


class TopicFixture(NamedTuple):
    """Each topic's word ids and parent indices."""

    names: list[list[int]]
    descriptions: list[list[int]]
    parents: list[list[int]]

    def encode_topics(self) -> Topics:
        """Encode the topics as the product does, from text in which word 7 is `w7`."""
        rows = [
            Topic(
                f"t{i}", _spell_words(name), _spell_words(description), tuple(f"t{parent}" for parent in parents), False
            )
            for i, (name, description, parents) in enumerate(zip(*self, strict=True))
        ]
        return Topics.encode(Vocabulary(["", *(f"w{word}" for word in range(1, WORD_COUNT))]), TopicGraph(rows))


def _spell_words(words: list[int]) -> str:
    return " ".join(["unknown", *(f"w{word}" for word in words)])


TOPICS = TopicFixture(
    *map(
        list,
        zip(
            ([1], [2, 3, 4], []),  # A root.
            ([5, 6], [], []),  # No description.
            ([7, 8, 9, 10, 11], [12, 13, 14, 15, 16, 17, 18], [0]),  # Both too long.
            ([2, 2], [19], [1, 0, 7]),  # Three parents, one of them listed later.
            ([], [3, 5, 3], [2, 3]),  # No word of the name is known.
            ([], [], [4]),  # No word at all.
            ([4, 13, 17], [6, 1], [5, 1]),  # Four steps below a root.
            ([15], [9, 8, 7, 6, 5], []),
            ([16, 18], [10, 11], []),  # Linked to nothing.
            strict=True,
        ),
    )
)


def build_questions(titles: list[list[int]]) -> Questions:
    """Return questions that have only these titles."""
    blank = Ragged.from_rows([[]] * len(titles))
    return Questions(Ragged.from_rows(titles), blank, blank, blank)


def sample_texts(rng: np.random.Generator, count: int, max_length: int) -> list[list[int]]:
    """Return `count` texts of 0 to `max_length` words."""
    return [rng.integers(1, WORD_COUNT, length).tolist() for length in rng.integers(max_length + 1, size=count)]


def sample_topics(rng: np.random.Generator, count: int, name_words: int, description_words: int) -> TopicFixture:
    """Return a random DAG of `count` topics, each with up to three parents."""
    parents = [sorted(set(rng.integers(max(i, 1), size=min(i, rng.integers(4))).tolist())) for i in range(count)]
    return TopicFixture(sample_texts(rng, count, name_words), sample_texts(rng, count, description_words), parents)


def create_small_settings(**changes: Any) -> HereSettings:
    """Return SMALL_SETTINGS with `changes`."""
    return HereSettings.model_validate(SMALL_SETTINGS | changes)


def create_embedding(k: int = K) -> np.ndarray:
    """Return random word vectors (WORD_COUNT, k). Row 0 is padding."""
    return np.vstack([np.zeros((1, k), np.float32), sample_normal(100, WORD_COUNT - 1, k)])


def create_small_model(**changes: Any) -> Here:
    """Return a model with random weights, and SMALL_SETTINGS with `changes`."""
    return randomize_parameters(Here(create_small_settings(**changes), create_embedding(), len(TOPICS.names)))
