"""Seeded sampling of splits and unseen topics, and the paper's filtering by root topics.

Items are ordered by a hash of their text and the seed, so the result does not depend on the row order.
"""

from __future__ import annotations

import hashlib
import unicodedata
from collections.abc import Sequence

import numpy as np

from here_gluon.corpus.corpus import TEST, TRAIN, VALID, Corpus
from here_gluon.corpus.graph import TopicGraph, quote_text
from here_gluon.errors import UserError


class _WithoutPunctuation(dict[int, int | None]):
    """A lazily filled str.translate table that deletes punctuation, whitespace and control characters."""

    def __missing__(self, code: int) -> int | None:
        category = unicodedata.category(chr(code))
        self[code] = None if category[0] in "PZ" or category in ("Cc", "Cf") else code
        return self[code]


_WITHOUT_PUNCTUATION = _WithoutPunctuation()


def _hash_text(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest(), "little")


def hash_title(title: str) -> int:
    """Return a stable 64-bit hash that is equal for titles which differ only in case, width, spacing or punctuation."""
    return _hash_text(unicodedata.normalize("NFKC", title).casefold().translate(_WITHOUT_PUNCTUATION))


def hash_titles(titles: Sequence[str]) -> np.ndarray:
    """Return `hash_title` of each title, as uint64."""
    return np.fromiter(map(hash_title, titles), np.uint64, len(titles))


def _shuffle_keys(keys: np.ndarray, seed: int) -> np.ndarray:
    """Return the distinct keys, ordered by SplitMix64's finalizer so that the order is independent of NumPy."""
    distinct = np.unique(np.asarray(keys, np.uint64))
    mixed = distinct ^ np.uint64(_hash_text(str(seed)))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return distinct[np.argsort(mixed)]


def sample_split(keys: np.ndarray, seed: int) -> np.ndarray:
    """Split the distinct title hashes 80/10/10. With 3 or more, no split is empty; with fewer, all are train."""
    order = _shuffle_keys(keys, seed)
    sample_size = max(1, round(len(order) / 10)) if len(order) >= 3 else 0
    split = np.full(len(keys), TRAIN, np.int8)
    split[np.isin(keys, order[:sample_size])] = TEST
    split[np.isin(keys, order[sample_size : 2 * sample_size])] = VALID
    return split


def split_validation_set(split: np.ndarray, keys: np.ndarray, seed: int) -> np.ndarray:
    """If `split` has no VALID rows, move a ninth of the training titles to VALID. TEST rows are unchanged."""
    if (split == VALID).any():
        return split
    train = split == TRAIN
    order = _shuffle_keys(keys[train], seed)
    sample_size = max(1, round(len(order) / 9)) if len(order) >= 2 else 0
    # A title that is also in test would leak test data into early stopping.
    valid_keys = order[~np.isin(order, keys[split == TEST])][:sample_size]
    return np.where(train & np.isin(keys, valid_keys), VALID, split).astype(np.int8)


def count_leaked_titles(split: np.ndarray, keys: np.ndarray) -> int:
    """Count the distinct titles that occur in both train and test."""
    return len(np.intersect1d(keys[split == TRAIN], keys[split == TEST]))


def sample_unseen_topics(graph: TopicGraph, seed: int) -> np.ndarray:
    """Return a mask of half the leaves, rounded down."""
    keys = np.fromiter((_hash_text(topic.id) for topic in graph.topics), np.uint64, len(graph))
    order = _shuffle_keys(keys[graph.leaves], seed)
    return graph.leaves & np.isin(keys, order[: len(order) // 2])


def filter_by_roots(corpus: Corpus, roots: Sequence[str], min_questions: int = 0) -> Corpus:
    """Keep `roots` (ids or names; empty means all), their descendants, and the questions labelled with any.

    A topic with fewer than `min_questions` questions is also removed, unless a descendant is retained.
    """
    graph = corpus.graph
    root_indices = [_find_root(graph, root) for root in roots]
    mask = graph.get_descendant_mask(root_indices) if roots else np.ones(len(graph), bool)
    if min_questions > 0:
        frequent = np.bincount(corpus.labels.values, minlength=len(graph)) >= min_questions
        mask &= graph.get_ancestor_mask(mask & frequent)
    if not mask.any() or (len(corpus) and not mask[corpus.labels.values].any()):
        under = f" under {', '.join(roots)}" if roots else ""
        raise UserError(f"No topic{under} has {max(min_questions, 1)} or more questions.")
    if not roots and mask.all():
        return corpus
    filtered = corpus.with_topics(mask)
    return filtered.select_questions(filtered.labels.lengths > 0)


def _find_root(graph: TopicGraph, root: str) -> int:
    index = graph.names.get_index(root)
    if index is None:
        raise UserError(
            f"The setting `roots` keeps the topics under {quote_text(root)}, but no topic has that id or name."
            f"{graph.names.format_close_matches(root)} To use the whole corpus, set roots=[] (with make: "
            "SET='roots=[]', or DATA= without DATASET=). To use a subtree, set `roots` to topics of this corpus."
        )
    return index
