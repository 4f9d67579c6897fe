from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from here_gluon.corpus.corpus import TEST, TRAIN, VALID
from here_gluon.corpus.graph import TopicGraph
from here_gluon.corpus.read import read_corpus
from here_gluon.corpus.splits import (
    count_leaked_titles,
    filter_by_roots,
    hash_title,
    hash_titles,
    sample_split,
    sample_unseen_topics,
    split_validation_set,
)
from here_gluon.errors import UserError

ROOT = Path(__file__).parents[2]
ZHIHU = ROOT.parent / "shared/data/zhihu"


def test_title_hash_ignores_case_width_spacing_and_punctuation():
    assert hash_title("ＩＰｈｏｎｅ 15 好吗？") == hash_title("iphone15好吗?") != hash_title("iphone16好吗?")
    assert hash_title("C++") != hash_title("C")
    # Saved models store these hashes, so they must not change. This is BLAKE2b-64 of the empty string.
    assert hash_title(" ?") == int.from_bytes(bytes.fromhex("e4a6a0577479b2b4"), "little")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 40), min_size=1, max_size=80), st.integers(0, 2**40))
def test_sampled_split_groups_titles_and_ignores_row_order(numbers, seed):
    keys = hash_titles([f"q{n}" for n in numbers])
    split = sample_split(keys, seed)
    assert len(set(zip(numbers, split.tolist(), strict=True))) == len(set(numbers))
    assert set(split) == ({TRAIN, VALID, TEST} if len(set(numbers)) >= 3 else {TRAIN})
    order = np.random.default_rng(seed).permutation(len(keys))
    assert (sample_split(keys[order], seed) == split[order]).all()


@pytest.mark.parametrize("size", [20, 1000])
def test_proportions_and_seeds(size):
    keys = hash_titles([str(n) for n in range(size)])
    assert np.bincount(sample_split(keys, 0)).tolist() == [size * 8 // 10, size // 10, size // 10]
    assert (sample_split(keys, 0) != sample_split(keys, 1)).any()


def test_validation_set_comes_only_from_train():
    keys = hash_titles([str(n % 90) for n in range(180)] + [str(n) for n in range(60)])
    split = np.array([TRAIN] * 180 + [TEST] * 60, np.int8)
    new_split = split_validation_set(split, keys, 0)
    assert np.bincount(new_split).tolist() == [160, 20, 60] and (new_split[180:] == TEST).all()
    assert not np.isin(keys[new_split == VALID], keys[new_split != VALID]).any()
    assert (split_validation_set(new_split, keys, 1) == new_split).all()
    assert count_leaked_titles(split, keys) == 60


def test_unseen_is_half_the_leaves_in_any_order():
    graph = read_corpus(ROOT / "examples/chinese").graph
    unseen = sample_unseen_topics(graph, 3)
    assert unseen.sum() == graph.leaves.sum() // 2 and graph.leaves[unseen].all()
    assert (sample_unseen_topics(TopicGraph(graph.topics[::-1]), 3)[::-1] == unseen).all()
    assert (sample_unseen_topics(graph, 4) != unseen).any()


def test_filter_by_roots(write_files, get_tags, get_parents):
    files = {
        "topics.csv": "id,name,parents,unseen\nr,R,,0\ns,S,,0\nm,M,r;s,0\na,A,m,1\nb,B,m,0\n",
        "questions.csv": "title,topics,split\nw,s,train\nx,a;s,test\ny,a,train\nz,b,valid\n",
    }
    corpus = read_corpus(write_files(files))
    subset = filter_by_roots(corpus, ["R"])
    assert get_parents(subset) == {"r": set(), "m": {"r"}, "a": {"m"}, "b": {"m"}}
    assert (subset.titles, get_tags(subset), subset.split.tolist()) == (
        list("xyz"),
        [["a"], ["a"], ["b"]],
        [TEST, TRAIN, VALID],
    )
    assert [topic.unseen for topic in subset.graph.topics] == [False, False, True, False]
    assert list(get_parents(filter_by_roots(corpus, ["R"], min_questions=2))) == ["r", "m", "a"]
    assert get_tags(filter_by_roots(corpus, [])) == get_tags(corpus)
    with pytest.raises(UserError, match="9 or more questions"):
        filter_by_roots(corpus, [], min_questions=9)
    with pytest.raises(UserError, match=r"'社会'.*SET='roots=\[\]'"):
        filter_by_roots(corpus, ["社会"])


@pytest.mark.skipif(not ZHIHU.exists(), reason="the Zhihu crawl is not part of the repository")
def test_paper_roots_on_real_crawl():
    corpus = read_corpus(ZHIHU)
    subsets = [filter_by_roots(corpus, roots) for roots in (["社会"], ["生活", "体育"])]
    assert [(len(subset.graph), len(subset)) for subset in subsets] == [(768, 3101), (740, 3153)]
