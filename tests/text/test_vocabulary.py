from here_gluon.text import vocabulary
from here_gluon.text.segment import LEGACY_VERSION
from here_gluon.text.segmenter_cache import get_segmenter
from here_gluon.text.vocabulary import MAX_TEXT_LENGTH, PAD, GrowingVocabulary, Vocabulary


def test_unknown_words_are_dropped_and_texts_are_truncated():
    animals = Vocabulary(["", "cat", "dog"])
    rows = animals.encode(["Dog, bird, cat", "bird", "cat" + " " * MAX_TEXT_LENGTH + "dog"])
    assert [row.tolist() for row in rows] == [[2, 1], [], [1]]
    assert animals.encode_sentences(["cat. dog"])[0].tolist() == [1, PAD, 2, PAD]


def test_vocabulary_uses_its_own_segmenter():
    words = ["", "猫", "貓"]
    assert Vocabulary(words).encode(["貓"])[0].tolist() == [1]
    assert Vocabulary(words, get_segmenter(LEGACY_VERSION)).encode(["貓"])[0].tolist() == [2]


def test_parallel_segmentation_gives_the_same_ids(monkeypatch):
    texts = [f"w{index % 7} w{index} 貓 " * (index % 3) for index in range(100)]
    serial = GrowingVocabulary(get_segmenter(LEGACY_VERSION))
    parallel = GrowingVocabulary(get_segmenter(LEGACY_VERSION))
    expected = [row.tolist() for row in serial.encode(texts)]
    monkeypatch.setattr(vocabulary, "CHUNK_CHARACTER_COUNT", 30)
    monkeypatch.setattr(vocabulary, "get_thread_count", lambda: 2)
    assert [row.tolist() for row in parallel.encode(texts)] == expected
    assert parallel.words == serial.words
