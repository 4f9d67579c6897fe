"""From a corpus to a Dataset. The directory's name is a hash of the inputs, settings and code, so it is never stale."""

import json
import logging
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from here_gluon.corpus.corpus import TEST, TRAIN, VALID, Corpus
from here_gluon.corpus.layout import list_source_files
from here_gluon.corpus.read import stream_lines
from here_gluon.dataset.dataset import METADATA_FILE, MIN_VECTOR_COVERAGE, Dataset, DatasetMetadata
from here_gluon.dataset.inputs import Questions, Topics, pack_strings
from here_gluon.dataset.protocol import SplitCorpus, compute_protocol_masks, read_split_corpus
from here_gluon.errors import UserError
from here_gluon.ragged import Ragged
from here_gluon.settings import DataSettings
from here_gluon.system.atomic_io import replace_directory_atomically, save_array
from here_gluon.system.cache import get_cache_directory
from here_gluon.system.hashing import compute_fingerprint, hash_file
from here_gluon.system.locking import lock_path
from here_gluon.system.source_hash import find_imported_files, hash_source
from here_gluon.text.segment import Segmenter, select_segmenter_version
from here_gluon.text.segmenter_cache import get_segmenter
from here_gluon.text.vectors import WordVectors, read_vectors, train_vectors
from here_gluon.text.vocabulary import GrowingVocabulary, Vocabulary, remap_ids

log = logging.getLogger(__name__)


def hash_preparation_source() -> str:
    """Return the hash of the code that determines a prepared directory: this module and all that it imports."""
    return hash_source(find_imported_files([Path(__file__)]))


def hash_input_files(data: str | Path, settings: DataSettings) -> dict[str, str]:
    """Return the SHA-256 of each input file, by file name or by the name of its setting."""
    hashes = {path.name: hash_file(path) for path in list_source_files(data)}
    for name, value in (("vectors", settings.vectors), ("hierarchy", settings.hierarchy)):
        if value is None:
            continue
        path = Path(value)
        if not path.is_file():
            raise UserError(f"The {name} file {value} does not exist.")
        hashes[name] = hash_file(path)
        for sibling in path.parent.iterdir():  # gensim stores large arrays in NAME.*.npy.
            if sibling.name.startswith(f"{path.name}.") and sibling.suffix == ".npy":
                hashes[name + sibling.name.removeprefix(path.name)] = hash_file(sibling)
    return hashes


def compute_data_identity(data: str | Path, settings: DataSettings, hashes: dict[str, str]) -> str:
    """Return a hash of the files' contents and the settings, independent of the files' paths."""
    builtin_name = str(data) if str(data).startswith("builtin:") else None  # Built-in corpora share a source file.
    return compute_fingerprint(builtin_name, hashes, settings.dump_identity(exclude={"vectors", "hierarchy"}))


def _select_segmenter(split_corpus: SplitCorpus) -> Segmenter:
    """Select by the training titles, or by the topic names if there are none."""
    corpus = split_corpus.corpus
    titles = [corpus.titles[row] for row in np.flatnonzero(split_corpus.split == TRAIN).tolist()]
    return get_segmenter(select_segmenter_version(titles or (topic.name for topic in corpus.graph.topics)))


def _encode_with_trained_vectors(
    split_corpus: SplitCorpus, segmenter: Segmenter, settings: DataSettings
) -> tuple[WordVectors, Questions]:
    """Train on the unlabelled text, the training questions and the topics; never on valid or test questions."""
    corpus = split_corpus.corpus
    vocabulary = GrowingVocabulary(segmenter)
    questions = Questions.encode(vocabulary, corpus.titles, corpus.bodies)
    topic_names = [" ".join([topic.name, *topic.synonyms]) for topic in corpus.graph.topics]
    name_ids = vocabulary.encode(topic_names).values
    topic_texts = vocabulary.encode(
        f"{names} {topic.description}" for names, topic in zip(topic_names, corpus.graph.topics, strict=True)
    )
    train_rows = np.flatnonzero(split_corpus.split == TRAIN)
    texts = [questions.titles.take(train_rows), questions.bodies.take(train_rows), topic_texts]
    if corpus.unlabelled:
        texts.insert(0, vocabulary.encode(stream_lines(corpus.unlabelled, settings.encoding)))
    vectors = train_vectors(vocabulary.words, Ragged.concatenate(texts), name_ids, settings)
    new_ids = list(map(Vocabulary(vectors.words, segmenter).get_id, vocabulary.words))
    titles = remap_ids(questions.titles, new_ids)
    return vectors, replace(questions, titles=titles, bodies=remap_ids(questions.bodies, new_ids))


def _encode_with_supplied_vectors(
    corpus: Corpus, segmenter: Segmenter, path: Path, trusted: bool
) -> tuple[WordVectors, Questions]:
    vectors = read_vectors(path, segmenter, trusted)
    questions = Questions.encode(Vocabulary(vectors.words, segmenter), corpus.titles, corpus.bodies)
    covered_count = np.count_nonzero(questions.titles.lengths)
    if covered_count < MIN_VECTOR_COVERAGE * len(questions):
        raise UserError(
            f"Most titles have no word that is in {path}: its vectors cover {covered_count:,} of {len(questions):,}. "
            "Is it for another language or corpus?"
        )
    return vectors, questions


def _save_splits(directory: Path, split_corpus: SplitCorpus, unseen_mask: np.ndarray) -> None:
    valid_masks, test_masks = (
        compute_protocol_masks(
            split_corpus.corpus.labels,
            unseen_mask,
            split_corpus.split == split_id,
            split_corpus.keys,
            split_corpus.has_disjoint_test_sets,
        )
        for split_id in (VALID, TEST)
    )
    zero_shot, generalized = np.logical_or(valid_masks, test_masks)
    save_array(directory / "zero_shot.npy", zero_shot)
    save_array(directory / "generalized.npy", generalized)
    save_array(directory / "split.npy", split_corpus.split)
    save_array(directory / "keys.npy", split_corpus.keys)


def _write_dataset(directory: Path, data: str | Path, settings: DataSettings, hashes: dict[str, str]) -> None:
    start_time = time.perf_counter()
    split_corpus = read_split_corpus(data, settings)
    corpus = split_corpus.corpus
    segmenter = _select_segmenter(split_corpus)
    vectors_path = Path(settings.vectors) if settings.vectors else corpus.vectors
    if vectors_path:
        vectors, questions = _encode_with_supplied_vectors(corpus, segmenter, vectors_path, bool(settings.vectors))
    else:
        vectors, questions = _encode_with_trained_vectors(split_corpus, segmenter, settings)
    topics = Topics.encode(Vocabulary(vectors.words, segmenter), corpus.graph)

    questions.save(directory)
    topics.save(directory)
    corpus.labels.save(directory / "labels")
    pack_strings(corpus.ids).save(directory / "ids")
    save_array(directory / "vectors.npy", vectors.table)
    _save_splits(directory, split_corpus, topics.unseen)
    (directory / "words.json").write_text(json.dumps(vectors.words, ensure_ascii=False), "utf-8")
    mean_title_length = len(questions.titles.values) / max(len(questions), 1)
    metadata: DatasetMetadata = {
        "identity": compute_data_identity(data, settings, hashes),
        "hashes": hashes,
        "settings": settings.model_dump(),
        "hidden": split_corpus.hidden,
        "statistics": split_corpus.compute_statistics() | {"words_per_question": mean_title_length},
        "vectors": "supplied" if vectors_path else "trained",
        "notice": corpus.notice,
        "seconds": time.perf_counter() - start_time,
        "segmenter": segmenter.version,
    }
    (directory / METADATA_FILE).write_text(json.dumps(metadata, ensure_ascii=False, indent=1), "utf-8")


def prepare_dataset(data: str | Path, settings: DataSettings, parent_directory: Path | None = None) -> Dataset:
    """Prepare the corpus `data` in `parent_directory` (by default the cache), or open an earlier preparation."""
    hashes = hash_input_files(data, settings)
    name = compute_fingerprint(compute_data_identity(data, settings, hashes), hash_preparation_source())
    directory = (parent_directory or get_cache_directory("prepared")) / name
    with lock_path(directory, wait=True):
        if not directory.exists():
            log.info("Preparing %s", data)
            with replace_directory_atomically(directory) as temporary_directory:
                _write_dataset(temporary_directory, data, settings, hashes)
                if hash_input_files(data, settings) != hashes:
                    raise UserError(f"{data} changed while it was being read. Run this again.")
    return Dataset(directory)
