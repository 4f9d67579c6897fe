"""For a model in another framework: exports the split as files, and imports the model's rankings as a variant."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from here_gluon.corpus.corpus import SPLIT_NAMES, TRAIN
from here_gluon.corpus.graph import quote_text
from here_gluon.corpus.layout import NOTICE_FILE
from here_gluon.corpus.lines import create_line_error
from here_gluon.corpus.tabular.cells import Cell, parse_id
from here_gluon.corpus.tabular.columns import Schema
from here_gluon.corpus.tabular.list_cells import ListCellParser
from here_gluon.corpus.tabular.tables import read_table
from here_gluon.dataset.protocol import SplitCorpus, compute_protocol_masks, read_split_corpus
from here_gluon.errors import UserError
from here_gluon.evaluation.protocols import compute_candidate_mask, select_gold
from here_gluon.evaluation.rankings import Rankings
from here_gluon.metrics import NO_TOPIC, TOP_K
from here_gluon.reproduce.records import NULL_TRAINING_VALUES, PlannedVariant, TestSetTexts
from here_gluon.reproduce.report.results import StudyResults
from here_gluon.reproduce.store import Store
from here_gluon.reproduce.variants import ModelVariant
from here_gluon.settings import DataSettings
from here_gluon.system.atomic_io import replace_file_atomically, write_text
from here_gluon.system.hashing import compute_fingerprint, hash_file
from here_gluon.system.jsonl import write_json_lines
from here_gluon.system.locking import lock_path

log = logging.getLogger(__name__)

IMPORTED_MODEL = "rankings"  # The model name of an imported variant.
CANDIDATE_SETS = {"topics": "all", "seen": "seen", "unseen": "unseen"}  # By column.
RANKINGS_SCHEMA = Schema(
    "questions",
    {"id": "id / questionid qid", "topics": "topics / ranking tags topic", "seen": "seen", "unseen": "unseen"},
    (("id",), ("topics",)),
    lists=tuple(CANDIDATE_SETS),
)


def _save_json_lines(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    with replace_file_atomically(path) as temporary_path, temporary_path.open("w", encoding="utf-8") as file:
        write_json_lines(rows, file)


def _list_questions(split_corpus: SplitCorpus, split_id: int) -> Iterator[dict[str, Any]]:
    corpus = split_corpus.corpus
    topics = corpus.graph.topics
    unseen_mask = np.array([topic.unseen for topic in topics], bool)
    split_mask = split_corpus.split == split_id
    if split_id == TRAIN:
        labels = select_gold("seen", corpus.labels, unseen_mask)
        protocol_masks = {}
        row_mask = split_mask & (labels.lengths > 0)
    else:
        labels = corpus.labels
        zero_shot, generalized = compute_protocol_masks(
            labels, unseen_mask, split_mask, split_corpus.keys, split_corpus.has_disjoint_test_sets
        )
        protocol_masks = {"zero_shot": zero_shot, "generalized": generalized}
        row_mask = zero_shot | generalized
    for row in np.flatnonzero(row_mask):
        yield {
            "id": corpus.ids[row],
            "title": corpus.titles[row],
            **({"body": corpus.bodies[row]} if corpus.bodies[row] else {}),
            "topics": [topics[index].id for index in labels[row]],
            **{name: bool(mask[row]) for name, mask in protocol_masks.items()},
        }


def export_split(data: str, settings: DataSettings, directory: Path) -> None:
    """Write the splits, topics and candidates. Training questions lose their unseen topics, as for every model here."""
    split_corpus = read_split_corpus(data, settings)
    topics = split_corpus.corpus.graph.topics
    for split_id, name in enumerate(SPLIT_NAMES):
        _save_json_lines(directory / f"{name}.jsonl", _list_questions(split_corpus, split_id))
    _save_json_lines(directory / "topics.jsonl", map(asdict, topics))
    candidates = {"zero_shot": [t.id for t in topics if t.unseen], "generalized": [t.id for t in topics]}
    write_text(directory / "candidates.json", json.dumps(candidates, ensure_ascii=False))
    if notice := split_corpus.corpus.notice:
        write_text(directory / NOTICE_FILE, notice + "\n")


def _parse_ranking(cell: Cell, parser: ListCellParser, topic_indices: Mapping[str, int]) -> list[int]:
    """Accept a list of ids, the list that `tag --json` prints, or a delimited cell of ids."""
    ids = parser.parse_cell(cell)
    for id in ids:
        if id not in topic_indices:
            raise UserError(f"there is no topic with the id {quote_text(id)}.")
    if len(set(ids)) < len(ids):
        raise UserError("a topic is ranked twice.")
    return [topic_indices[id] for id in ids]


def read_rankings(path: Path, template: Rankings, texts: TestSetTexts) -> Rankings:
    """Read a rankings file. `template` is any run's rankings of the same test set, and supplies the gold labels."""
    question_indices = {id: index for index, id in enumerate(texts.question_ids)}
    topic_indices = {id: index for index, id in enumerate(texts.topic_ids)}
    parser = ListCellParser(topic_indices)
    masks = {column: compute_candidate_mask(name, template.unseen_topics) for column, name in CANDIDATE_SETS.items()}
    required_lengths = {column: min(TOP_K, int(mask.sum())) for column, mask in masks.items()}
    top_topics = {column: np.full((len(question_indices), TOP_K), NO_TOPIC, np.int32) for column in masks}
    remaining_ids = dict(question_indices)
    incomplete_columns = set()
    for line_number, (id_cell, *cells) in read_table(path, RANKINGS_SCHEMA):
        try:
            if (id := parse_id(id_cell)) not in question_indices:
                raise UserError(
                    f"{quote_text(id)} is not a test question. Rank those of `make export-split`'s test.jsonl."
                )
            if remaining_ids.pop(id, None) is None:
                raise UserError(f"the question {quote_text(id)} is ranked twice.")
            among_all = _parse_ranking(cells[0], parser, topic_indices)
            for (column, mask), cell in zip(masks.items(), cells, strict=True):
                is_derived = cell is None and column != "topics"
                ranked = (
                    [t for t in among_all if mask[t]] if is_derived else _parse_ranking(cell, parser, topic_indices)
                )
                if not mask[ranked].all():
                    raise UserError(f"the list {column!r} holds a topic that is not {column}.")
                if is_derived and among_all and len(ranked) < required_lengths[column]:
                    incomplete_columns.add(column)
                top_topics[column][question_indices[id], : len(ranked[:TOP_K])] = ranked[:TOP_K]
        except UserError as error:
            raise create_line_error(path, line_number, error) from None
    if remaining_ids:
        raise UserError(
            f"{path} lacks {len(remaining_ids):,} of the {len(question_indices):,} test questions, e.g. "
            f"{quote_text(next(iter(remaining_ids)))}. For a question that gets no topics, give an empty list."
        )
    for column in sorted(incomplete_columns):
        log.warning("%s: `topics` does not reach the best %d %s topics, so those are not scored.", path, TOP_K, column)
    arrays: dict[str, Any] = top_topics | dict.fromkeys(incomplete_columns)
    return replace(
        template,
        among_all=arrays["topics"],
        among_seen=arrays["seen"],
        among_unseen=arrays["unseen"],
        probabilities=None,
        set_sizes=None,
    )


def parse_rankings_option(text: str) -> dict[str, list[Path]]:
    """Parse RANKINGS into paths by label. A comma ends an entry only before NAME=, so a path may contain one."""
    paths: dict[str, list[Path]] = {}
    for entry in re.split(r",(?=[^,=/]+=)", text):
        label, equals, path = map(str.strip, entry.partition("="))
        if not (label and equals and path):
            raise UserError(f"RANKINGS is NAME=FILE, with commas between several; {entry!r} is not.")
        if not Path(path).expanduser().is_file():
            raise UserError(f"The rankings file {path} does not exist.")
        paths.setdefault(label, []).append(Path(path).expanduser())
    return paths


def _import_run(results: StudyResults, path: Path, trial_index: int, is_stochastic: bool, command: str) -> str:
    """Store one rankings file as a run, and return its key."""
    reference = results.reference
    template = reference.runs.get(trial_index) if results.plan.has_paired_trials else reference.first_run
    if template is None:
        raise UserError(f"{path} is for {results.design.trial_unit} {trial_index}, of which there is no finished run.")
    file_hash = hash_file(path)
    key = f"{IMPORTED_MODEL}-{trial_index}-{compute_fingerprint(file_hash, template.key, is_stochastic)[:12]}"
    if not results.store.is_finished(key):
        texts = results.load_texts(template.test_set_key)
        provenance: dict[str, Any] = NULL_TRAINING_VALUES | {
            "model": IMPORTED_MODEL,
            "trained": is_stochastic,
            "history": [],
            "command": command,
            "data": template.data,
            "notice": template.notice,
            "file": {path.name: file_hash},
        }
        results.store.save_result(
            key, provenance, read_rankings(path, results.load_rankings(template.key), texts), texts
        )
    return key


def import_rankings(
    store: Store, paths_by_label: Mapping[str, list[Path]], command: str, include_outdated: bool
) -> None:
    """Add a variant for each label, with one run for each of its files."""
    with lock_path(store.plan_path, wait=True):
        results = StudyResults(store, include_outdated)
        if not results.variants:
            raise UserError("Rankings are scored on the test set of a finished run. Add one, as with MODELS=w2vm.")
        plan = results.plan
        for label, paths in paths_by_label.items():
            plan.variants[f"{IMPORTED_MODEL}/{label}"] = PlannedVariant(
                variant=ModelVariant(model=IMPORTED_MODEL, label=label, study=results.design.main_study),
                run_keys=[_import_run(results, path, i, len(paths) > 1, command) for i, path in enumerate(paths)],
                run_identity="",
                source_hash="",
                data_fingerprint=plan.variants[results.reference.name].data_fingerprint,
                outdated_by="",
            )
        store.save_plan(plan)
