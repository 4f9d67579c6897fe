"""An optional pretrained sentence encoder. The model directory holds its files, so that it works offline."""

from __future__ import annotations

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from here_gluon.errors import UserError
from here_gluon.models.plus.stored_state import Arrays
from here_gluon.system.cache import find_cache_directory
from here_gluon.system.cancellation import raise_if_cancelled
from here_gluon.system.progress import track_progress

CHUNK_SIZE = 256
DIGEST_SIZE = 16
LIBRARY_MODULE_PREFIX = "sentence_transformers."
MODEL_OPTIONS = {"use_safetensors": True, "dtype": "float32"}  # Pickled weights could run code.
INSTALL_COMMAND = 'pip install ".[encoder]"'


def _hash_text(text: str) -> bytes:
    return hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=DIGEST_SIZE).digest()


def _validate_modules(directory: Path) -> None:
    """sentence-transformers imports each class that modules.json names, and trusts a local directory."""
    path = directory / "modules.json"
    for module in json.loads(path.read_text("utf-8")) if path.is_file() else []:
        if not module["type"].startswith(LIBRARY_MODULE_PREFIX):
            raise UserError(f"The encoder needs the code of {module['type']!r}. A model's own code is never run.")


def _load_network(source: str, is_local: bool) -> Any:
    if is_local:
        _validate_modules(Path(source))
    try:
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar
    except ImportError:
        raise UserError(f"`encoder` needs sentence-transformers. In a clone, run: {INSTALL_COMMAND}") from None
    disable_progress_bar()
    options = {"trust_remote_code": False, "local_files_only": is_local, "model_kwargs": dict(MODEL_OPTIONS)}
    try:
        return SentenceTransformer(source, device="cpu", **options)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot load the encoder {source!r}: {str(error).splitlines()[0]}") from None


class SentenceEncoder:
    """Maps texts to unit vectors. Weights and encodings have half precision, as stored."""

    def __init__(self, files: Mapping[str, np.ndarray], encodings: dict[bytes, np.ndarray]) -> None:
        """`files` holds the bytes of a sentence-transformers directory, and `encodings` is by text digest."""
        self.files = files
        self.encodings = encodings

    @classmethod
    def from_pretrained(cls, source: str) -> SentenceEncoder:
        """Load a directory, or download a Hugging Face model."""
        network = _load_network(source, Path(source).is_dir()).half()
        with TemporaryDirectory() as directory:
            network.save(directory, create_model_card=False)
            paths = sorted(path for path in Path(directory).rglob("*") if path.is_file())
            return cls({path.relative_to(directory).as_posix(): np.fromfile(path, np.uint8) for path in paths}, {})

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str) -> SentenceEncoder:
        """The inverse of `to_arrays`."""
        files = {name: arrays[f"{prefix}files/{index}"] for index, name in enumerate(arrays[f"{prefix}file_names"])}
        digests = map(bytes, arrays[f"{prefix}digests"])
        return cls(files, dict(zip(digests, arrays[f"{prefix}encodings"], strict=True)))

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        """Return the files and the retained encodings by stored key."""
        return {
            f"{prefix}file_names": np.array(list(self.files)),
            **{f"{prefix}files/{index}": content for index, content in enumerate(self.files.values())},
            f"{prefix}digests": np.frombuffer(b"".join(self.encodings), np.uint8).reshape(-1, DIGEST_SIZE),
            f"{prefix}encodings": np.stack(list(self.encodings.values())),
        }

    @cached_property
    def _network(self) -> Any:
        with TemporaryDirectory() as directory:
            for name, content in self.files.items():
                path = Path(directory, name).resolve()
                if not path.is_relative_to(Path(directory).resolve()):
                    raise UserError(f"The stored encoder has a file outside its directory: {name!r}.")
                path.parent.mkdir(parents=True, exist_ok=True)
                content.tofile(path)
            return _load_network(directory, is_local=True)

    def _run_network(self, texts: Sequence[str]) -> np.ndarray:
        raise_if_cancelled()
        return self._network.encode(list(texts), normalize_embeddings=True, show_progress_bar=False).astype(np.float16)

    def _open_cache(self) -> sqlite3.Connection:
        """Open this encoder's cache, or one in memory if none is writable."""
        digest = hashlib.sha256()
        for content in self.files.values():
            digest.update(content.data)
        schema = "CREATE TABLE IF NOT EXISTS encodings (digest BLOB PRIMARY KEY, vector BLOB)"
        if directory := find_cache_directory("encodings"):
            with suppress(sqlite3.Error):
                return sqlite3.connect(directory / f"{digest.hexdigest()[:20]}.sqlite").execute(schema).connection
        return sqlite3.connect(":memory:").execute(schema).connection

    def retain_encodings(self, texts: Iterable[str]) -> None:
        """Hold the encodings of exactly these texts, through a disk cache that outlasts an interrupted run."""
        by_digest = {_hash_text(text): text for text in sorted(texts, key=len)}
        encodings = {}
        with closing(self._open_cache()) as cache:
            for digest in by_digest:
                for (vector,) in cache.execute("SELECT vector FROM encodings WHERE digest = ?", [digest]):
                    encodings[digest] = np.frombuffer(vector, np.float16)
            missing = [digest for digest in by_digest if digest not in encodings]
            for digests in track_progress(list(batched(missing, CHUNK_SIZE)), "encoding", "chunks"):
                vectors = self._run_network([by_digest[digest] for digest in digests])
                encodings.update(zip(digests, vectors, strict=True))
                with suppress(sqlite3.Error), cache:
                    rows = zip(digests, map(np.ndarray.tobytes, vectors), strict=True)
                    cache.executemany("INSERT OR IGNORE INTO encodings VALUES (?, ?)", rows)
        self.encodings = {digest: encodings[digest] for digest in by_digest}

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return (texts, dimensions). Texts whose encodings are not retained pass through the network."""
        digests = list(map(_hash_text, texts))
        missing = {digest: text for digest, text in zip(digests, texts, strict=True) if digest not in self.encodings}
        computed = dict(zip(missing, self._run_network(list(missing.values())), strict=True)) if missing else {}
        vectors = np.empty((len(texts), len(next(iter(self.encodings.values())))), np.float32)
        for row, digest in enumerate(digests):
            vectors[row] = computed[digest] if digest in computed else self.encodings[digest]
        return vectors
