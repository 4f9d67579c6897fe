"""The result of tagging one question, as Python returns it and as `tag --json` and `POST /tag` serialize it."""

from typing import NotRequired, TypedDict


class Tag(TypedDict):
    """A topic and its score. `path` holds the names from a root down to the topic."""

    id: str
    name: str
    score: float
    path: NotRequired[list[str]]


class Result(TypedDict):
    """One question's topics, best first.

    `reason` says why `topics` is empty. `truncated` is present if the text exceeds the model's length limits, and
    `body_ignored` if the question has a body and the model reads titles only.
    """

    id: str
    topics: list[Tag]
    reason: NotRequired[str]
    truncated: NotRequired[bool]
    body_ignored: NotRequired[bool]
