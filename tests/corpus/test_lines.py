"""Decoding."""

import pytest

from here_gluon.corpus.read import stream_lines
from here_gluon.errors import UserError


def test_encoding_is_detected_after_ascii_and_can_be_specified(write_files):
    path = write_files(
        {"a.txt": b"plain line\n" * 60_000 + "程序员用什么机械键盘？".encode("gbk"), "b.txt": "貓怕水".encode("big5")}
    )
    assert list(stream_lines(path / "a.txt"))[-1] == "程序员用什么机械键盘？"
    assert list(stream_lines(path / "b.txt", "big5")) == ["貓怕水"]
    with pytest.raises(UserError, match="Unknown encoding"):
        list(stream_lines(path / "b.txt", "utf-9"))


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "title,topics\n程序员用什么机械键盘？,键盘\n"),
        ("big5", "title,topics\n程式設計師都用什麼機械鍵盤？,鍵盤\n手沖咖啡的水溫應該是多少？,咖啡\n"),
        ("shift_jis", "title,topics\nおいしいコーヒーの入れ方を教えてください,飲み物\n"),
        ("cp1251", "title,topics\nКак правильно сварить кофе в турке?,напитки\n"),
        ("euc-kr", "title,topics\n커피를 맛있게 내리는 방법이 있나요?,음료\n"),
        ("cp1252", "title,topics\nMicrowaved rice, it’s dry,rice\n"),
        ("cp1252", "title,topics\nOven over 500°F,oven\nHow to boil eggs,eggs\n"),
        ("cp1252", "title,topics\nWie groß muss die Küche sein?,Küche\n"),
    ],
)
def test_legacy_encodings_are_detected(write_files, encoding, text):
    for content in (
        text.encode(encoding),
        text.encode(),
        (text * 3000).encode(encoding),
        (text * 3000).encode("utf-16"),
    ):
        assert list(stream_lines(write_files({"a.txt": content}) / "a.txt"))[:2] == text.splitlines()[:2]


@pytest.mark.parametrize("padding", range(3))
def test_sample_may_end_inside_a_character(write_files, padding):
    text = "é" + "a" * padding + "猫" * 30_000
    assert list(stream_lines(write_files({"a.txt": text}) / "a.txt")) == [text]


@pytest.mark.parametrize("line", ["Wie groß muss die Küche für zwei Köche sein?", "猫为什么怕水"])
def test_corrupt_utf8_is_rejected_at_its_line(write_files, line):
    path = write_files({"a.txt": f"{line}\n".encode() * 30 + b"caf\xe9\n"}) / "a.txt"
    with pytest.raises(UserError, match="line 31: .*--encoding"):
        list(stream_lines(path))


def test_text_too_short_to_identify_is_rejected(write_files):
    with pytest.raises(UserError, match="line 1: .*--encoding"):
        list(stream_lines(write_files({"a.txt": "Pâté".encode("mac_roman")}) / "a.txt"))
