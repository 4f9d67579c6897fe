"""The bodies of requests and responses, and their limits. docs/server.md lists them."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictInt

from here_gluon.inference.results import Result

MAX_REQUEST_BYTES = 2_000_000
MAX_QUESTION_COUNT = 1_000
MAX_TEXT_LENGTH = 100_000  # Characters.
MAX_NAME_LENGTH = 1_000
MAX_NAME_COUNT = 1_000  # In one list.
MAX_NEW_TOPIC_COUNT = 100
MAX_RESULT_COUNT = 100

Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]
Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
Names = Annotated[tuple[Name, ...], Field(max_length=MAX_NAME_COUNT)]


class RequestModel(BaseModel):
    """Frozen, so that requests can be grouped by the hash of their options."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Question(RequestModel):
    id: Name | StrictInt | None = None
    title: Text
    body: Text | None = Field(None, description="If the model reads titles only, the result has `body_ignored`.")


class NewTopic(RequestModel):
    """A row of a topics table. With an `id`, it replaces that topic; without, it extends the topic of that name."""

    id: Name | None = Field(None, min_length=1, description="By default, the name.")
    name: Name = Field(pattern=r"\S")
    description: Text = ""
    parents: Names | None = Field(None, description="Ids or names. If omitted, an existing topic retains its parents.")
    synonyms: Names | None = Field(None, description="If omitted, an existing topic retains its synonyms.")


class CandidateOptions(RequestModel):
    among: Literal["all", "seen", "unseen"] = "all"
    under: Names = Field((), description="Only these topics and their descendants.")
    exclude: Names = Field((), description="Never these topics.")
    topics: tuple[NewTopic, ...] = Field(
        (), max_length=MAX_NEW_TOPIC_COUNT, description="Added or replaced topics, for this request only."
    )


class TagOptions(CandidateOptions):
    top_k: int = Field(5, ge=1, le=MAX_RESULT_COUNT)
    min_score: float | None = Field(None, description="By default, the server's `--min-score`, if any.")
    paths: bool = Field(False, description="Add each topic's path from a root.")


class TagRequest(TagOptions, Question):
    pass


class BatchRequest(TagOptions):
    questions: list[Question | Text] = Field(max_length=MAX_QUESTION_COUNT)


class ExplainRequest(CandidateOptions, Question):
    topic: Name | None = Field(None, description="An id or a name. By default, the best topic.")
    method: Literal["attention", "leave-one-out"] | None = Field(None, description="By default, the model's own.")


class BatchResponse(BaseModel):
    results: list[Result]


class TopicMatch(BaseModel):
    id: str
    name: str
    description: str
    parents: list[str]
    synonyms: list[str]
    unseen: bool
    path: list[str]


class TopicSearchResponse(BaseModel):
    total: int
    topics: list[TopicMatch]


class ModelResponse(BaseModel):
    model: str
    topics: int
    unseen: int
    reads_bodies: bool
    takes_new_topics: bool
    min_score: float | None = Field(description="The default `min_score` of requests.")
    examples: list[str] = Field(description="Texts that this model can tag, made from its topics.")
    notice: str = Field(description="The terms of the data that the model was trained on.")


class ErrorResponse(BaseModel):
    detail: str
