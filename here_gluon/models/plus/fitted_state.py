"""The first stage's fitted state, and its stored keys."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from here_gluon.models.plus.sentence_encoder import SentenceEncoder
from here_gluon.models.plus.settings import PlusSettings
from here_gluon.models.plus.stored_state import Arrays
from here_gluon.models.plus.supervised import SUPERVISED_SCHEMA, SupervisedScorers
from here_gluon.models.plus.terms import TERM_WEIGHTING_SCHEMA
from here_gluon.models.plus.vectorizer import TextVectorizer
from here_gluon.models.plus.word_pooling import WordPooling


@dataclass(frozen=True, eq=False)
class RetrievalState:
    """All that a `FeatureExtractor` needs besides the topics."""

    vectorizer: TextVectorizer
    scorers: SupervisedScorers
    reads_bodies = True

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: PlusSettings, vectors: np.ndarray) -> RetrievalState:
        """The inverse of `to_arrays`."""
        vectorizer = TextVectorizer(
            settings,
            weighting=TERM_WEIGHTING_SCHEMA.decode_state(arrays, "terms/"),
            pooling=WordPooling.from_arrays(vectors, arrays),
            has_body_field=bool(arrays["has_body_field"]),
            encoder=SentenceEncoder.from_arrays(arrays, "encoder/") if settings.encoder else None,
        )
        return cls(vectorizer, SUPERVISED_SCHEMA.decode_state(arrays, "scorers/"))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays by stored key."""
        vectorizer = self.vectorizer
        return {
            **TERM_WEIGHTING_SCHEMA.encode_state(vectorizer.weighting, "terms/"),
            **vectorizer.pooling.to_arrays(),
            "has_body_field": np.array(vectorizer.has_body_field),
            **(vectorizer.encoder.to_arrays("encoder/") if vectorizer.encoder else {}),
            **SUPERVISED_SCHEMA.encode_state(self.scorers, "scorers/"),
        }
