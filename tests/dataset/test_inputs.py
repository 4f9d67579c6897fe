import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from here_gluon.corpus.graph import Topic, TopicGraph
from here_gluon.dataset.inputs import Questions, Topics, unpack_strings
from here_gluon.text.vocabulary import Vocabulary

VOCABULARY = Vocabulary(["", "cat", "dog", "pet"])
TOPICS = [
    Topic("0", "pet", unseen=False),
    Topic("1", "cat", "pet cat", ("0",), True, ("kitten",)),
    Topic("2", "dog", "unknown", ("0",), False),
]


def to_lists(topics):
    texts = [[row.tolist() for row in rows] for rows in (topics.names, topics.descriptions)]
    return [*texts, topics.unseen.tolist()]


def test_stored_topic_keys(tmp_path):
    Topics.encode(VOCABULARY, TopicGraph(TOPICS)).save(tmp_path)
    rows = json.loads((tmp_path / "topics.json").read_text())
    assert rows[0] == {"id": "0", "name": "pet", "description": "", "parents": [], "unseen": False}
    assert rows[1]["synonyms"] == ["kitten"]
    with np.load(tmp_path / "topics.npz") as arrays:
        assert " ".join(arrays) == "name_values name_offsets description_values description_offsets trained_rows"

    loaded = Topics.load(tmp_path, VOCABULARY.segmenter)
    assert list(loaded.graph.topics) == TOPICS
    assert to_lists(loaded) == [[[3], [1], [2]], [[3], [3, 1], [2]], [False, True, False]]

    del rows[0]["unseen"]
    (tmp_path / "topics.json").write_text(json.dumps(rows))
    with pytest.raises(KeyError, match="unseen"):
        Topics.load(tmp_path, VOCABULARY.segmenter)


def test_stored_question_files(tmp_path):
    Questions.encode(VOCABULARY, ["Cat?", "dog"], ["", "Pet. Dog"]).save(tmp_path)
    assert {path.name.split(".")[0] for path in tmp_path.iterdir()} == {"titles", "bodies", "title_text", "body_text"}
    loaded = Questions.load(tmp_path).take(np.array([1]))
    assert (loaded.titles[0].tolist(), loaded.bodies[0].tolist()) == ([2], [3, 0, 2, 0])
    assert unpack_strings(loaded.title_text) + unpack_strings(loaded.body_text) == ["dog", "Pet. Dog"]


TEXTS = st.sampled_from(["cat", "dog pet", "unknown"])


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.dictionaries(st.integers(0, 2), st.tuples(TEXTS, st.booleans())), st.lists(TEXTS, max_size=2))
def test_incremental_updates_equal_encoding_from_scratch(replacements, added_names):
    rows = TOPICS + [Topic(f"new{index}", name, unseen=True) for index, name in enumerate(added_names)]
    for index, (description, unseen) in replacements.items():
        rows[index] = replace(rows[index], description=description, unseen=unseen)
    graph = TopicGraph(rows)
    topics = Topics.encode(VOCABULARY, TopicGraph(TOPICS))
    for actual in (topics.with_graph(graph, VOCABULARY), topics.with_updated_graph(graph, [*replacements], VOCABULARY)):
        assert to_lists(actual) == to_lists(Topics.encode(VOCABULARY, graph))
        assert actual.trained_rows.tolist() == [0, 1, 2] + [-1] * len(added_names)
