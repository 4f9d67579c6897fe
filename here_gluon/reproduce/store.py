"""The files of a study under OUT. The report needs only these, and neither MXNet nor the corpus.

plan.json                the variants, and the keys of the runs that are current for each
runs/KEY/model/          a model directory
runs/KEY/rankings.npz    the top five topics of each test question
runs/KEY/result.json     metrics and provenance; written last, so it marks a finished run
tests/KEY.json           the test questions and the topics that rankings refer to
prepared/                the corpus as arrays
tensorboard/             training curves
"""

import json
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from here_gluon.errors import UserError
from here_gluon.evaluation.rankings import Rankings
from here_gluon.ragged import Ragged
from here_gluon.reproduce import records
from here_gluon.reproduce.records import FORMAT_KEY, FORMAT_VERSION, Plan, RunResult, TestSetTexts
from here_gluon.system.atomic_io import replace_file_atomically, write_text
from here_gluon.system.hashing import compute_fingerprint

RESULT_FILE = "result.json"
RANKINGS_FILE = "rankings.npz"
RERUN_ADVICE = "Delete it and run the study again."


def _read_record[Record: BaseModel](path: Path, record_type: type[Record], advice: str) -> Record:
    """Read a JSON record of any released format. Migration happens in memory, so the file is not modified."""
    try:
        values = json.loads(path.read_bytes())
        version = values.pop(FORMAT_KEY, 1)
        if version > FORMAT_VERSION:
            raise UserError(
                f"{path} has study format {version}, and this here_gluon reads up to {FORMAT_VERSION}. "
                "Upgrade here_gluon."
            )
        for old_version in range(version, FORMAT_VERSION):
            values = records.MIGRATIONS.get((record_type, old_version), dict)(values)
        return record_type.model_validate(values, by_name=False)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = f"key {'.'.join(map(str, problem['loc']))!r}: {problem['msg']}"
    except KeyError as error:
        reason = f"key {error}: Field required"
    except (ValueError, TypeError, AttributeError):
        reason = "not the JSON object that a study writes"
    raise UserError(f"{path} is damaged ({reason}). {advice}")


def _write_record(path: Path, record: BaseModel) -> None:
    values = {FORMAT_KEY: FORMAT_VERSION} | record.model_dump(mode="json")
    write_text(path, json.dumps(values, ensure_ascii=False, indent=1))


@dataclass(frozen=True)
class Store:
    """Reads and writes the study in `directory`."""

    directory: Path

    @property
    def plan_path(self) -> Path:
        """The path of plan.json."""
        return self.directory / "plan.json"

    @property
    def prepared_directory(self) -> Path:
        """The parent of the prepared datasets."""
        return self.directory / "prepared"

    @property
    def tensorboard_directory(self) -> Path:
        """TensorBoard's log directory."""
        return self.directory / "tensorboard"

    def get_run_directory(self, key: str) -> Path:
        """Return the directory of the run `key`."""
        return self.directory / "runs" / key

    def get_model_directory(self, key: str) -> Path:
        """Return the model directory of the run `key`."""
        return self.get_run_directory(key) / "model"

    def is_finished(self, key: str) -> bool:
        """Return whether the run `key` has been evaluated."""
        return all((self.get_run_directory(key) / name).is_file() for name in (RESULT_FILE, RANKINGS_FILE))

    def load_plan(self) -> Plan | None:
        """Return the plan, or None if the directory has no study."""
        return _read_record(self.plan_path, Plan, "Choose another OUT.") if self.plan_path.is_file() else None

    def save_plan(self, plan: Plan) -> None:
        """Write `plan` if it differs from the stored one."""
        if plan != self.load_plan():
            _write_record(self.plan_path, plan)

    def save_result(
        self,
        key: str,
        provenance: Mapping[str, Any],
        rankings: Rankings,
        texts: TestSetTexts,
        attention: tuple[np.ndarray, dict[str, Any]] | None = None,
    ) -> None:
        """Store a finished run. `provenance` uses stored keys; `attention` is per-question name gains and metrics."""
        metrics = rankings.compute_metrics()
        optional_arrays = {
            array_key: array
            for name, array_key in records.OPTIONAL_ARRAY_KEYS.items()
            if (array := getattr(rankings, name)) is not None
        }
        if attention:
            optional_arrays[records.NAME_GAINS_KEY], metrics["attention"] = attention
        arrays = {array_key: getattr(rankings, name) for name, array_key in records.REQUIRED_ARRAY_KEYS.items()}
        arrays |= {records.GOLD_VALUES_KEY: rankings.gold.values, records.GOLD_OFFSETS_KEY: rankings.gold.offsets}
        with replace_file_atomically(self.get_run_directory(key) / RANKINGS_FILE) as temporary_path:
            np.savez_compressed(temporary_path, **arrays, **optional_arrays)
        test_set_key = compute_fingerprint(texts.model_dump())
        if not (texts_path := self._get_texts_path(test_set_key)).exists():
            write_text(texts_path, texts.model_dump_json())
        result = RunResult(
            **provenance, key=key, test_set_key=test_set_key, metrics=metrics, array_keys=list(optional_arrays)
        )
        _write_record(self.get_run_directory(key) / RESULT_FILE, result)

    def load_result(self, key: str) -> RunResult:
        """Return the metrics and provenance of the finished run `key`."""
        return _read_record(self.get_run_directory(key) / RESULT_FILE, RunResult, RERUN_ADVICE)

    def _load_arrays(self, key: str, array_keys: Iterable[str]) -> dict[str, np.ndarray]:
        path = self.get_run_directory(key) / RANKINGS_FILE
        try:
            with np.load(path) as archive:
                return {array_key: archive[array_key] for array_key in array_keys}
        except (KeyError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{path} is damaged ({error}). {RERUN_ADVICE}") from None

    def load_rankings(self, key: str) -> Rankings:
        """Return the rankings of the finished run `key`. An array that the run should have and lacks is an error."""
        required_keys = [records.GOLD_VALUES_KEY, records.GOLD_OFFSETS_KEY, *records.REQUIRED_ARRAY_KEYS.values()]
        arrays = self._load_arrays(key, [*required_keys, *self.load_result(key).array_keys])
        fields: dict[str, Any] = {
            name: arrays.get(array_key)
            for name, array_key in (records.REQUIRED_ARRAY_KEYS | records.OPTIONAL_ARRAY_KEYS).items()
        }
        return Rankings(Ragged(arrays[records.GOLD_VALUES_KEY], arrays[records.GOLD_OFFSETS_KEY]), **fields)

    def load_name_gains(self, key: str) -> np.ndarray:
        """Return each test question's gain of attention on its topic's name; NaN where it was not measured."""
        return self._load_arrays(key, [records.NAME_GAINS_KEY])[records.NAME_GAINS_KEY]

    def _get_texts_path(self, test_set_key: str) -> Path:
        return self.directory / "tests" / f"{test_set_key}.json"

    def load_texts(self, test_set_key: str) -> TestSetTexts:
        """Return the questions and topics of a test set."""
        return _read_record(self._get_texts_path(test_set_key), TestSetTexts, "Restore it, or choose another OUT.")
