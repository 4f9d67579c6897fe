from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from here_gluon.corpus.graph import Topic, TopicGraph
from here_gluon.errors import UserError


def build_graph(**parents):
    return TopicGraph(
        [Topic(name, name.upper() * 2, parents=tuple(parent_ids)) for name, parent_ids in parents.items()]
    )


@st.composite
def generate_dags(draw):
    size = draw(st.integers(1, 12))
    parent_ids = [draw(st.sets(st.integers(0, i - 1), max_size=3)) if i else () for i in range(size)]
    topics = [Topic(str(i), f"n{i}", parents=tuple(map(str, parent_ids[i]))) for i in range(size)]
    return TopicGraph(draw(st.permutations(topics)))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(generate_dags())
def test_traversals_match_matrix_powers(dag):
    size = len(dag)
    adjacency = np.zeros((size, size), int)
    for i, topic in enumerate(dag.topics):
        adjacency[i, [dag.index[parent] for parent in topic.parents]] = 1
    reachable = np.array([np.linalg.matrix_power(adjacency, n) > 0 for n in range(size)])
    roots = adjacency.sum(1) == 0
    assert dag.edge_count == adjacency.sum()
    assert (dag.leaves == (adjacency.sum(0) == 0)).all()
    for i in range(size):
        assert dag.children[i].tolist() == np.flatnonzero(adjacency[:, i]).tolist()
        assert (dag.get_ancestor_mask([i]) == reachable[:, i].any(0)).all()
        assert (dag.get_descendant_mask([i]) == reachable[:, :, i].any(0)).all()
        path = dag.get_root_path(i)
        assert roots[path[0]] and path[-1] == i and adjacency[path[1:], path[:-1]].all()
        assert len(path) - 1 == reachable[:, i, roots].any(1).argmax()
        assert dag.without_topics([i]).edge_count == np.delete(np.delete(adjacency, i, 0), i, 1).sum()


NAMES = ("n0", "N1", "n1", "new")
UPDATES = st.builds(
    Topic,
    st.sampled_from(["0", "1", "2", "x", "y"]),
    st.sampled_from(NAMES),
    parents=st.lists(st.sampled_from(["0", "1", "x", *NAMES]), max_size=2).map(tuple),
)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(generate_dags(), st.lists(st.lists(UPDATES, max_size=2, unique_by=lambda topic: topic.id), max_size=3))
def test_incremental_update_equals_a_rebuild(dag, batches):
    for batch in batches:
        topics = {topic.id: topic for topic in dag.topics}
        topics |= {t.id: replace(t, unseen=topics[t.id].unseen if t.id in topics else True) for t in batch}
        try:
            expected = TopicGraph(list(topics.values()))
        except UserError:
            with pytest.raises(UserError):
                dag.with_updated_topics(batch)
            continue
        dag = dag.with_updated_topics(batch)
        assert (dag.topics, dag.index, dag.leaves.tolist()) == (
            expected.topics,
            expected.index,
            expected.leaves.tolist(),
        )
        assert [row.tolist() for row in [*dag.parents, *dag.children]] == [
            row.tolist() for row in [*expected.parents, *expected.children]
        ]
        assert list(map(dag.names.find_matches, NAMES)) == list(map(expected.names.find_matches, NAMES))


def test_deep_and_wide_graphs():
    chain = [Topic(str(i), f"n{i}", parents=(str(i - 1),) if i else ()) for i in range(2000)]
    dag = TopicGraph([Topic("wide", "w", parents=tuple(map(str, range(1500, 2000)))), *chain[::-1]])
    assert len(dag.get_root_path(dag.find_topic("1999"))) == 2000
    assert len(dag.get_root_path(0)) == 1502
    assert dag.get_ancestor_mask([0]).all() and dag.get_descendant_mask([dag.find_topic("n0")]).all()


def test_cycle_error_lists_only_the_cycle():
    with pytest.raises(UserError, match="cycle") as error:
        build_graph(r="", a="rc", b="a", c="b", d="c")
    assert [name for name in ("AA", "BB", "CC", "DD", "RR") if name in str(error.value)] == ["AA", "BB", "CC"]


def test_invalid_graphs_are_rejected():
    with pytest.raises(UserError, match="cycle"):
        build_graph(a="a")
    with pytest.raises(UserError, match="unknown parent 'z'"):
        build_graph(a="z")
    with pytest.raises(UserError, match="Duplicate topic id 'a'"):
        TopicGraph([Topic("a", "x"), Topic("a", "y")])


def test_find_topic():
    dag = TopicGraph([Topic("1", "Python"), Topic("2", "Mercury"), Topic("3", "Mercury"), Topic("4", "1")])
    assert [dag.find_topic(name) for name in ("1", "Python", "ＰＹＴＨＯＮ", "3")] == [0, 0, 0, 2]
    with pytest.raises(UserError, match=r"ambiguous.*'2', '3'"):
        dag.find_topic("Mercury")
    with pytest.raises(UserError, match="Close matches: 'Python'"):
        dag.find_topic("Pyhton")


def test_update_keeps_index_and_status():
    dag = TopicGraph([Topic("a", "Art", unseen=False), Topic("b", "B", unseen=True)])
    new = dag.with_updated_topics(
        [Topic("c", "C", parents=("Arts", "a"), unseen=False), Topic("a", "Arts", unseen=True)]
    )
    assert new.topics == (Topic("a", "Arts", unseen=False), dag.topics[1], Topic("c", "C", "", ("a",), True))
    assert len(dag) == 2
    with pytest.raises(UserError, match="cycle"):
        new.with_updated_topics([Topic("a", "Arts", parents=("c",))])
