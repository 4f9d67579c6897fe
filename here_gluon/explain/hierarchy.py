"""A topic's context in the DAG."""

from graphlib import TopologicalSorter

import numpy as np

from here_gluon.corpus.graph import TopicGraph
from here_gluon.explain.types import HierarchyContext, Node

MAX_ANCESTORS = 12
MAX_CHILDREN = 6


def build_node(graph: TopicGraph, topic_index: int) -> Node:
    """Return the topic at `topic_index` as a `Node`."""
    topic = graph.topics[topic_index]
    return Node(topic.id, topic.name, bool(topic.unseen), list(topic.parents))


def build_hierarchy_context(graph: TopicGraph, topic_index: int) -> HierarchyContext:
    """Collect up to MAX_ANCESTORS ancestors, breadth first, and up to MAX_CHILDREN children."""
    nearest = [topic_index]
    for child in nearest:
        unvisited = [parent for parent in graph.parents[child].tolist() if parent not in nearest]
        nearest += unvisited[: MAX_ANCESTORS + 1 - len(nearest)]
    edges = {i: [parent for parent in graph.parents[i].tolist() if parent in nearest] for i in nearest}
    children = graph.children[topic_index].tolist()
    return HierarchyContext(
        path=[graph.topics[i].name for i in graph.get_root_path(topic_index)],
        ancestors=[build_node(graph, i) for i in TopologicalSorter(edges).static_order() if i != topic_index],
        children=[build_node(graph, i) for i in children[:MAX_CHILDREN]],
        more_ancestors=int(np.count_nonzero(graph.get_ancestor_mask([topic_index]))) - len(nearest),
        more_children=len(children[MAX_CHILDREN:]),
    )


def compute_depths(graph: TopicGraph) -> np.ndarray:
    """Return each topic's shortest distance from a root, in edges."""
    depths = np.full(len(graph), -1)
    frontier = np.flatnonzero(graph.parents.lengths == 0)
    depth = 0
    while len(frontier):
        depths[frontier] = depth
        children = np.unique(graph.children.take(frontier).values)
        frontier = children[depths[children] < 0]
        depth += 1
    return depths
