"""here-plus's settings. One set of defaults serves every corpus."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from here_gluon.models.here.settings import HereSettings

Group = Literal["spelling", "meaning", "body", "memory", "relatives", "transfer", "mentions", "rivals", "here"]


class PlusSettings(HereSettings):
    text_words: PositiveInt = 1000  # The limit of a title, a body, a name or a description.
    encoder: str | None = None  # A sentence encoder's Hugging Face name or directory.
    candidates: PositiveInt = 40  # The retrieval depth of each first-stage scorer.
    landmarks: PositiveInt = 8192  # The training questions that are also searched by embedding.
    ridge: PositiveFloat = 1.0  # The L2 penalty of the regression on a question's neighbors.
    pool: PositiveInt = 24576  # The training questions to which the heads and the residual HERE are fitted.
    hard_negatives: PositiveInt = 40  # The retrieval depth for those questions.
    random_negatives: PositiveInt = 16  # Per question.
    hidden: PositiveInt = 64  # The width of a head.
    head_steps: PositiveInt | None = None  # None scales with the number of training pairs.
    without: tuple[Group, ...] = ()  # Ablated feature groups, or "here" for the residual HERE.

    # The residual HERE.
    k: PositiveInt = 64
    c: PositiveInt = 64
    v: PositiveInt = 64
    u: PositiveInt = 64
    learning_rate: PositiveFloat = 0.002
    batch_size: PositiveInt = 64  # Questions.
    epochs: PositiveInt | None = None  # None is 1: later epochs overfit the seen topics.
