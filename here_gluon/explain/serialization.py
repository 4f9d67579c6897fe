"""The keys of an explanation's JSON, pinned so that renaming a Python field cannot change them."""

from typing import Any

# Class name -> JSON key -> attribute.
JSON_KEYS = {
    "Explanation": {
        "model": "model",
        "question": "question",
        "topic": "topic",
        "score": "score",
        "rank": "rank",
        "method": "method",
        "maps": "maps",
        "gates": "gates",
        "place": "place",
        "notice": "notice",
        "truncated": "truncated",
        "topic_correlation": "topic_correlation",
    },
    "Word": {"text": "text", "weight": "weight", "status": "status"},
    "WordMap": {"name": "name", "heading": "heading", "lines": "lines"},
    "Gate": {
        "propagation": "propagation",
        "id": "id",
        "name": "name",
        "self_loop": "self_loop",
        "mean": "mean",
        "values": "values",
    },
    "Node": {"id": "id", "name": "name", "unseen": "unseen", "parents": "parents"},
    "HierarchyContext": {
        "path": "path",
        "ancestors": "ancestors",
        "children": "children",
        "more_ancestors": "more_ancestors",
        "more_children": "more_children",
    },
    "Comparison": {"question": "question", "panels": "panels"},
    "Panel": {"label": "label", "row_correlation": "row_correlation", "explanations": "explanations"},
}


def convert_to_json(value: Any) -> Any:
    """Convert an explanation, a comparison or one of their components to dictionaries and lists."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [convert_to_json(item) for item in value]
    return {key: convert_to_json(getattr(value, name)) for key, name in JSON_KEYS[type(value).__name__].items()}
