"""Text normalization, and segmentation into words and sentences.

jieba segments Chinese, ICU's dictionaries segment Japanese, Thai, Lao, Khmer and Burmese, and a regular expression
finds the words of other scripts. Each library is imported when a text first needs it.

An ONNX export ships a copy of this file, so it imports nothing from this package.
"""

import unicodedata
import warnings
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import regex

# A model stores its segmenter's version. The output of a released version must never change: add a version instead.
LEGACY_VERSION = "1"  # Only Chinese is segmented, and traditional characters are not converted.
DEFAULT_VERSION = "2"
JAPANESE_VERSION = "2-ja"  # Han characters are kanji: they are not converted, and are segmented with their kana.

REQUIREMENTS = ("icu4py", "jieba", "opencc", "regex")
SENTENCE_END = ""  # Follows each sentence. It cannot collide with a word, because no word is empty.
MIN_JAPANESE_FRACTION = 0.5

_KANA = r"\p{Hiragana}\p{Katakana}"
_ICU_SCRIPTS = rf"{_KANA}ー\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}"
_NO_MATCH = "(?!)"


def _compile_run_pattern(jieba_class: str, icu_class: str, unspaced_scripts: str) -> regex.Pattern[str]:
    """Match a run for jieba (group 1), a run for ICU (group 2) or a word (group 3).

    A word may contain an apostrophe or a decimal point, and may end as C++ and C# do.
    """
    letter = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{unspaced_scripts}\p{{Variation_Selector}}]]"
    word = rf"{letter}+(?:(?:'|(?<=\d)\.(?=\d)){letter}+)*(?:(?<=[a-z])(?:\+\+|#)(?![a-z]))?"
    return regex.compile(rf"({jieba_class}+)|({icu_class}+)|({word})", regex.VERSION1)


@cache
def _get_run_pattern(version: str) -> regex.Pattern[str]:
    han = r"\p{Han}"
    icu_letter = rf"[[{_ICU_SCRIPTS}]&&[\p{{L}}\p{{M}}]]"
    if version == LEGACY_VERSION:
        return _compile_run_pattern(han, _NO_MATCH, han)
    if version == JAPANESE_VERSION:
        return _compile_run_pattern(_NO_MATCH, f"[{han}{icu_letter}]", han + icu_letter)
    return _compile_run_pattern(han, icu_letter, han + icu_letter)


_HAN_RUN = regex.compile(r"\p{Han}+")
_KANA_CHARACTER = regex.compile(f"[{_KANA}]")
# NFKC maps ！ and ？ to ASCII. A period ends a sentence only before white space, and not after an abbreviation.
_SENTENCE_BREAK = regex.compile(r"[。!?\n]+|(?<!\b(?:e\.g|i\.e|vs|dr|mrs?|ms|fig|approx))\.+(?=\s)")


def create_jieba_tokenizer() -> Any:
    """Return a jieba tokenizer whose dictionary is not loaded yet."""
    with warnings.catch_warnings(action="ignore"):  # Invalid escape sequences, and its import of pkg_resources.
        import jieba

    return jieba.Tokenizer()


@cache
def load_jieba_tokenizer() -> Any:
    """Return a loaded jieba tokenizer, without jieba's own cache, which trusts a file in the shared /tmp."""
    tokenizer = create_jieba_tokenizer()
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer


@cache
def _load_script_converter() -> Any:
    from opencc import OpenCC

    # hk2s covers standard traditional characters and regional variants. tw2s would corrupt simplified text (么 to 幺).
    return OpenCC("hk2s", include_tofu_risk_dictionaries=False)


def _simplify_han_run(match: regex.Match[str]) -> str:
    return _load_script_converter().convert(match[0])


def _split_with_icu(run: str) -> Iterable[str]:
    from icu4py.breakers import WordBreaker

    return WordBreaker(run, "und")


def select_segmenter_version(texts: Iterable[str]) -> str:
    """Return the version for a new model: JAPANESE_VERSION if most `texts` with Han or kana contain kana."""
    japanese_count = 0
    chinese_count = 0
    for text in texts:
        if text.isascii():
            continue
        if _KANA_CHARACTER.search(text):
            japanese_count += 1
        elif _HAN_RUN.search(text):
            chinese_count += 1
    is_japanese = japanese_count > MIN_JAPANESE_FRACTION * (japanese_count + chinese_count)
    return JAPANESE_VERSION if is_japanese else DEFAULT_VERSION


class Segmenter:
    """One version of the normalization and segmentation rules. `load_jieba` returns a loaded jieba tokenizer."""

    VERSIONS = (LEGACY_VERSION, DEFAULT_VERSION, JAPANESE_VERSION)

    def __init__(self, version: str, load_jieba: Callable[[], Any] = load_jieba_tokenizer) -> None:
        if version not in self.VERSIONS:
            raise ValueError(f"Unknown segmenter version {version!r}; supported: {', '.join(self.VERSIONS)}.")
        self.version = version
        self._load_jieba = load_jieba

    def normalize_text(self, text: str) -> str:
        """Return `text` in NFKC and lower case; DEFAULT_VERSION also converts traditional Chinese to simplified."""
        if text.isascii():
            return text.lower()
        text = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
        if self.version == LEGACY_VERSION:
            return text
        # NFKC decomposes the Thai and Lao vowel AM, but ICU's dictionaries contain the composed form.
        text = text.replace("\u0e4d\u0e32", "\u0e33").replace("\u0ecd\u0eb2", "\u0eb3")
        return _HAN_RUN.sub(_simplify_han_run, text) if self.version == DEFAULT_VERSION else text

    def _split_normalized_text(self, normalized_text: str) -> list[str]:
        words: list[str] = []
        for jieba_run, icu_run, word in _get_run_pattern(self.version).findall(normalized_text):
            if word:
                words.append(word)
            elif icu_run:
                words.extend(_split_with_icu(icu_run))
            elif len(jieba_run) == 1:
                words.append(jieba_run)
            else:
                words.extend(self._load_jieba().cut(jieba_run))
        return words

    def split_words(self, text: str) -> list[str]:
        """Return the normalized words of `text`, without white space and punctuation."""
        return self._split_normalized_text(self.normalize_text(text))

    def split_sentences(self, text: str) -> list[list[str]]:
        """Return the normalized words of each sentence that has any."""
        sentences = map(self._split_normalized_text, _SENTENCE_BREAK.split(self.normalize_text(text)))
        return [sentence for sentence in sentences if sentence]

    def split_sentence_words(self, text: str) -> list[str]:
        """Return the normalized words of `text`, with SENTENCE_END after each sentence."""
        return [word for sentence in self.split_sentences(text) for word in (*sentence, SENTENCE_END)]
