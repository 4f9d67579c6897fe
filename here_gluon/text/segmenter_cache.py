"""Segmenters that load jieba's dictionary from the cache directory, in a third of the time that building it takes."""

import marshal
from contextlib import suppress
from functools import cache
from importlib.metadata import version as get_package_version
from typing import Any

from here_gluon.errors import UserError
from here_gluon.system.atomic_io import replace_file_atomically
from here_gluon.system.cache import find_cache_directory
from here_gluon.text.segment import DEFAULT_VERSION, Segmenter, create_jieba_tokenizer, load_jieba_tokenizer


@cache
def load_cached_jieba_tokenizer() -> Any:
    """Return a loaded jieba tokenizer. A missing, damaged or unwritable cache only costs time."""
    directory = find_cache_directory("jieba")
    if directory is None:
        return load_jieba_tokenizer()
    path = directory / f"dictionary-{get_package_version('jieba')}.marshal"
    with suppress(OSError, EOFError, ValueError, TypeError):
        tokenizer = create_jieba_tokenizer()
        tokenizer.FREQ, tokenizer.total = marshal.loads(path.read_bytes())
        tokenizer.initialized = True
        return tokenizer
    tokenizer = load_jieba_tokenizer()
    with suppress(OSError, UserError), replace_file_atomically(path) as temporary_path:
        temporary_path.write_bytes(marshal.dumps((tokenizer.FREQ, tokenizer.total)))
    return tokenizer


@cache
def get_segmenter(version: str = DEFAULT_VERSION) -> Segmenter:
    """Return the segmenter of a stored `version`."""
    try:
        return Segmenter(version, load_cached_jieba_tokenizer)
    except ValueError as error:
        raise UserError(f"{error} Upgrade here_gluon.") from None
