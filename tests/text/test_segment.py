import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from here_gluon.text import segment
from here_gluon.text.segment import DEFAULT_VERSION, JAPANESE_VERSION, LEGACY_VERSION, Segmenter
from here_gluon.text.segmenter_cache import get_segmenter

FRAGMENTS = [
    "機械鍵盤",
    "什么",
    "タイヤ",
    "です",
    "ー",
    "คำแนะนำ",
    "ำ",
    "C++",
    "İ",
    "’",
    "3.5",
    " ",
    "。",
    "\ud800",
    "\0",
]


@pytest.mark.parametrize("version", Segmenter.VERSIONS)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C++和C#", "c++ 和 c#"),
        ("Café or cafe\u0301?", "café or café"),
        ("Ｐｙｔｈｏｎ　３．１１，Ｃ＋＋！", "python 3.11 c++"),
        ("It’s end.Start a+b", "it's end start a b"),
        ("Привет, हिन्दी 한국어", "привет हिन्दी 한국어"),
        (" \t？！…❤️🙂", ""),
    ],
)
def test_all_versions_split_spaced_scripts_alike(version, text, expected):
    assert get_segmenter(version).split_words(text) == expected.split()


@pytest.mark.parametrize(
    ("version", "text", "expected"),
    [
        (DEFAULT_VERSION, "程序员用什么机械键盘？", "程序员 用 什么 机械 键盘"),
        (DEFAULT_VERSION, "程序員用什麼機械鍵盤？", "程序员 用 什么 机械 键盘"),
        (DEFAULT_VERSION, "iPhone 15的电池", "iphone 15 的 电池"),
        (DEFAULT_VERSION, "香港衞生", "香港 卫生"),
        (DEFAULT_VERSION, "ขอคำแนะนำเรื่องหุงข้าวครับ", "ขอ คำ แนะนำ เรื่อง หุง ข้าว ครับ"),
        (DEFAULT_VERSION, "ใช้iPhone15ดี", "ใช้ iphone15 ดี"),
        (DEFAULT_VERSION, "うちのﾀｲﾔがへんです", "うち の タイヤ が へん です"),
        (JAPANESE_VERSION, "機械学習の勉強とラーメン", "機械 学習 の 勉強 と ラーメン"),
        (LEGACY_VERSION, "程序员用什么机械键盘？", "程序员 用 什么 机械 键盘"),
        (LEGACY_VERSION, "機械 鍵盤", "機械 鍵盤"),
        (LEGACY_VERSION, "うちのタイヤ หุงข้าว", "うちのタイヤ หุงข้าว"),
    ],
)
def test_unspaced_scripts(version, text, expected):
    assert get_segmenter(version).split_words(text) == expected.split()


def test_sentence_end_follows_each_sentence():
    actual = get_segmenter().split_sentence_words("Use e.g. 3.5 eggs. Why？\n\n猫。")
    assert actual == ["use", "e", "g", "3.5", "eggs", "", "why", "", "猫", ""]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.sampled_from(Segmenter.VERSIONS), st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3)).map("".join))
def test_words_come_from_the_normalized_text_and_equal_those_of_its_sentences(version, text):
    segmenter = get_segmenter(version)
    words = segmenter.split_words(text)
    remaining_characters = iter(segmenter.normalize_text(text))
    assert all(words)
    assert all(character in remaining_characters for character in "".join(words))  # A subsequence.
    assert [word for sentence in segmenter.split_sentences(text) for word in sentence] == words


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["機械学習の本", "料理", "いいパン", "plain", "café", "more"], JAPANESE_VERSION),
        (["日语の用法", "机械键盘", "猫"], DEFAULT_VERSION),
        ([], DEFAULT_VERSION),
    ],
)
def test_japanese_version_is_selected_for_a_japanese_corpus(texts, expected):
    assert segment.select_segmenter_version(texts) == expected


def test_module_is_standalone_lazy_and_silent(tmp_path):
    (tmp_path / "segment.py").write_text(Path(segment.__file__).read_text("utf-8"), "utf-8")
    script = (
        "import sys, segment; segment.Segmenter('2').split_words('café au lait');"
        "print({'here_gluon', 'jieba', 'opencc', 'icu4py'} & set(sys.modules));"
        "sys.pycache_prefix = 'empty'; sys.dont_write_bytecode = True; segment.create_jieba_tokenizer()"
    )
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("set()\n", "")
