"""Small models of the JMAN family, and documents that hold every edge case."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from here_gluon.corpus.graph import Topic, TopicGraph
from here_gluon.dataset.inputs import Questions, Topics, pack_strings
from here_gluon.models.jman.family import SetModel
from here_gluon.models.jman.model import BiGru, Han, Jman, JmanS, JmanSAtt, JmanSTg
from here_gluon.ragged import Ragged
from here_gluon.text.vocabulary import PAD
from here_gluon.verify.harness import randomize_parameters, sample_normal
from here_gluon.verify.jman.reference import Document, Limits

K = 5
HIDDEN_SIZE = 3
WORD_COUNT = 12
LIMITS = Limits(title=4, sentences=3, words=3)
MODELS: dict[str, type[SetModel]] = {
    "jman": Jman,
    "jman-s": JmanS,
    "jman-s-tg": JmanSTg,
    "jman-s-att": JmanSAtt,
    "han": Han,
    "bigru": BiGru,
}

SEQUENCES = [[1, 2], [3, 0, 4, 5, 1], [], [2], [5, 5, 3], [4]]
DOCUMENTS = [
    Document([1, 2, 3], [[4, 5], [6, 7, 8, 9], [], [10], [11, 1]]),  # Too long a sentence, and too many.
    Document([5, 6, 7, 8, 9], []),  # Too long a title, and no body.
    Document([], [[2, 3, 4, 5, 6, 7, 8]]),  # No title, and a body without a break.
    Document([], []),
    Document([11], [[3], [9, 3]]),
]
PARENTS: list[list[int]] = [[], [0], [0, 1], [2], [], [4], [0]]
SEEN = [0, 1, 2, 3, 4, 5]
LABEL_SETS = [[0, 1, 2, 3], [4], [5, 4, 0], [3, 1], [2, 1, 5, 4]]
PENALTIES = {"l2": 0.03, "lambda_sim": 0.7, "lambda_sub": 1.3}  # Large, so that a fault in one of them shows.


def create_label_vectors() -> np.ndarray:
    """Return a random unit vector for each topic."""
    vectors = sample_normal(2, len(PARENTS), 4)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def build_questions(documents: Sequence[Document]) -> Questions:
    """Encode documents as the product stores them, with PAD after each sentence."""
    bodies = [[word for sentence in document.sentences for word in (*sentence, PAD)] for document in documents]
    text = pack_strings([""] * len(documents))
    return Questions(Ragged.from_rows(document.title for document in documents), Ragged.from_rows(bodies), text, text)


def create_topics() -> Topics:
    """Return the topics of PARENTS, without words."""
    topics = [Topic(str(i), str(i), "", tuple(map(str, parents)), i not in SEEN) for i, parents in enumerate(PARENTS)]
    no_words = Ragged.from_rows([[]] * len(topics))
    return Topics(TopicGraph(topics), no_words, no_words, np.arange(len(topics)))


def create_small_model(name: str, **changes: Any) -> SetModel:
    """Return the model `name` with small sizes and random weights."""
    model_class = MODELS[name]
    sizes = {"question_words": LIMITS.title, "sentences": LIMITS.sentences, "sentence_words": LIMITS.words}
    penalties = {key: x for key, x in PENALTIES.items() if key in model_class.Settings.model_fields}
    vectors = sample_normal(3, WORD_COUNT, K)
    vectors[PAD] = 0
    settings = model_class.Settings.model_validate({"hidden": HIDDEN_SIZE, **sizes, **penalties, **changes})
    model = randomize_parameters(model_class(settings, vectors, len(PARENTS)))
    if isinstance(model, Jman):
        model.label_vectors = create_label_vectors()
    return model
