import json

import numpy as np
import pytest
from gensim.models import KeyedVectors
from support import write_corpus, write_jsonl, write_keyword_corpus

from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.prepare import prepare_dataset
from here_gluon.errors import UserError
from here_gluon.settings import DataSettings
from here_gluon.text.segment import DEFAULT_VERSION, JAPANESE_VERSION, LEGACY_VERSION

SMALL_VECTORS = DataSettings(vector_size=4, vector_epochs=1)


def prepare_titles(directory, titles, settings=SMALL_VECTORS):
    rows = [{"title": title, "topics": ["a"], "split": "train"} for title in titles]
    return prepare_dataset(write_corpus(directory, rows), settings.model_copy(update={"refit": True}))


def test_gensim_pickle_is_read_only_if_the_user_names_it(tmp_path):
    corpus = write_keyword_corpus(tmp_path, questions=20)
    expected = KeyedVectors.load_word2vec_format(str(corpus / "vectors.txt"))
    (corpus / "vectors.txt").unlink()
    expected.save(str(corpus / "vectors.kv"))
    with pytest.raises(UserError, match="can run code.*--vectors"):
        prepare_dataset(corpus, DataSettings())
    data = prepare_dataset(corpus, DataSettings(vectors=str(corpus / "vectors.kv")))
    np.testing.assert_array_equal(data.vectors[1:], expected.vectors)


def test_vectors_that_miss_most_titles_are_refused(tmp_path):
    (write_keyword_corpus(tmp_path, questions=20) / "vectors.txt").write_text("猫 1 2\n", "utf-8")
    with pytest.raises(UserError, match="Most titles have no word.*cover 0 of 20"):
        prepare_dataset(tmp_path, DataSettings())


def test_vectors_that_miss_most_topic_names_are_refused(tmp_path):
    corpus = write_keyword_corpus(tmp_path, questions=20)
    prepare_dataset(corpus, DataSettings()).validate_name_coverage()
    words = [f"word{index}" for index in range(60)] + [f"name{index}" for index in range(4)]
    (corpus / "vectors.txt").write_text("".join(f"{word} 1 2\n" for word in words))
    with pytest.raises(UserError, match="cover 25% of the topic names: 12 of 16 .* 'name4'"):
        prepare_dataset(corpus, DataSettings()).validate_name_coverage()


@pytest.mark.parametrize(
    ("titles", "version", "query", "expected"),
    [
        (["程序员用什么键盘"], DEFAULT_VERSION, "什麼鍵盤", ["什么", "键盘"]),
        (["อยากหุงข้าวที่ไหนดี"], DEFAULT_VERSION, "เรื่องหุงข้าวครับ", ["หุง", "ข้าว"]),
        (["いいタイヤは機械ですか"], JAPANESE_VERSION, "うちのタイヤと機械", ["タイヤ", "機械"]),
    ],
)
def test_new_text_shares_words_with_the_training_text(tmp_path, titles, version, query, expected):
    data = prepare_titles(tmp_path, titles)
    assert data.topics.segmenter.version == version
    assert [data.words[word_id] for word_id in data.vocabulary.encode([query])[0]] == expected


def test_directory_without_a_segmenter_version_has_the_legacy_one(tmp_path):
    directory = prepare_dataset(
        write_keyword_corpus(tmp_path / "corpus", questions=20), DataSettings(), tmp_path
    ).directory
    metadata = json.loads((directory / "dataset.json").read_text())
    del metadata["segmenter"]
    (directory / "dataset.json").write_text(json.dumps(metadata))
    assert Dataset(directory).vocabulary.segmenter.version == LEGACY_VERSION


def test_vector_max_words_retains_the_most_frequent_words(tmp_path):
    data = prepare_titles(tmp_path, ["rare cat dog cat dog cat"], DataSettings(vector_size=4, vector_max_words=2))
    assert data.words == ["", "cat", "dog"]
    assert data.vectors.shape == (3, 4)


@pytest.mark.parametrize("settings", [{}, {"hide_leaves": True}, {"refit": True}, {"bodies": True}])
def test_topics_without_questions(tmp_path, settings):
    rows = [
        {"id": "1", "name": "animal", "description": "It moves.", "unseen": False},
        {"id": "2", "name": "cat", "synonyms": ["felis catus"], "parents": ["1"]},
    ]
    write_jsonl(tmp_path / "topics.jsonl", rows)
    data = prepare_dataset(tmp_path, SMALL_VECTORS.model_copy(update=settings))
    assert len(data.questions) == len(data.train_rows) == len(data.seen) == 0
    assert not data.hidden
    assert set(data.words) == {"", "animal", "it", "moves", "cat", "felis", "catus"}
    assert data.topics.graph.topics[1].synonyms == ("felis catus",)
    assert data.metadata["statistics"]["words_per_question"] == 0
