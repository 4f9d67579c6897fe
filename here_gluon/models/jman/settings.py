"""The JMAN family's settings. The defaults are those that its authors used on Bibsonomy."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from here_gluon.settings import ModelSettings


class FamilySettings(ModelSettings):
    sentences: PositiveInt = 10  # Of a body. `question_words` is the title's length.
    sentence_words: PositiveInt = 30
    hidden: PositiveInt = 100  # Units per direction of a GRU over words. The GRU over sentences has twice as many.
    dropout: float = Field(default=0.5, ge=0, lt=1)  # Of the features c_d.
    l2: NonNegativeFloat = 1e-4
    learning_rate: PositiveFloat = 0.01
    least_learning_rate: PositiveFloat = 2e-5  # Training stops when the learning rate falls below it.
    batch_size: PositiveInt = 128
    epochs: PositiveInt | None = None  # None is 100.
    clip_norm: PositiveFloat | None = 5
    tune_vectors: bool = True


class BiGruSettings(FamilySettings):
    dropout: float = Field(default=0, ge=0, lt=1)


class JmanSettings(FamilySettings):
    lambda_sim: NonNegativeFloat = 1e-3  # λ1
    lambda_sub: NonNegativeFloat = 1e-3  # λ2
    subsumption: Literal["rounded", "differentiable"] = "rounded"  # R of L_sub: the poster's rounding, or R(s) = s.
    label_vector_size: PositiveInt = Field(default=300, le=4096)
