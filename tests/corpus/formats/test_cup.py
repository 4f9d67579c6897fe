"""The Zhihu Cup."""

from pathlib import Path

import pytest

from here_gluon.corpus.read import read_corpus
from here_gluon.corpus.splits import sample_unseen_topics
from here_gluon.errors import UserError

CUP_TOPICS = Path(__file__).parents[4] / "shared/data/formats/kanshan/topic_info.txt"
CUP = {
    "topic_info.txt": "-9223372036854775807\t\tc1\tw1\tc2\tw2,w3\n5\t-9223372036854775807\tc4\tw4,w5\t\t\n",
    "question_train_set.txt": "1\tc1\tw1,w9\tc2\tw7,w8\n2\tc1\t\t\t\n-3\tc3\tw3\t\t\n",
    "question_topic_train_set.txt": "-3\t5\n1\t5,-9223372036854775807\n2\t5\n",
    "word_embedding.txt": "1 2\nw1 0 1\n",
}


def test_read_cup(write_files, get_tags):
    corpus = read_corpus(write_files(CUP))
    assert (corpus.ids, corpus.titles, corpus.bodies) == (["1", "-3"], ["w1 w9", "w3"], ["w7 w8", ""])
    assert get_tags(corpus) == [["5", "-9223372036854775807"], ["5"]]
    assert [(t.name, t.description) for t in corpus.graph.topics] == [("w1", "w2 w3"), ("w4 w5", "")]
    assert corpus.segmented and corpus.vectors.name == "word_embedding.txt" and corpus.graph.edge_count == 1
    assert read_corpus(write_files(CUP), bodies=False).bodies == ["", ""]


@pytest.mark.skipif(not CUP_TOPICS.exists(), reason="the Cup's topics are not part of the repository")
def test_real_topics_file(write_files):
    topics = CUP_TOPICS.read_text()
    labels = "".join(f"{question}\t{topics.split()[0]}\n" for question in (1, 2, -3))
    graph = read_corpus(write_files({**CUP, "topic_info.txt": topics, "question_topic_train_set.txt": labels})).graph
    assert (len(graph), graph.edge_count, sample_unseen_topics(graph, 0).sum()) == (1999, 2655, 584)


def test_wrong_field_count_is_rejected(write_files):
    with pytest.raises(UserError, match="line 2: expected 5 fields"):
        read_corpus(write_files({**CUP, "question_train_set.txt": "1\tc1\tw1\n2,c1,w1\n"}))
