"""One run's SQLite file. Its rows are JSON and raw numbers, so that reading it never runs code."""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crossfold.errors import CrossfoldError
from crossfold.runs.records import RunInfo
from crossfold_workers.messages import Failure, Notice, Outcome

Arrays = dict[str, NDArray[Any]]

FORMAT = 1

_INFO = "outline"
"""The name under which every store has its `RunInfo`."""
_DAMAGE = ("CORRUPT", "NOTADB", "ERROR", "CONSTRAINT", "MISMATCH")
"""SQLite's codes for a file that is not as it was written. ERROR is a missing table or column."""

# The default rollback journal, since a write-ahead log does not work on network file systems.
_SCHEMA = f"""
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE candidates (
    position INTEGER PRIMARY KEY, key TEXT NOT NULL, model TEXT NOT NULL, params TEXT NOT NULL
);
CREATE TABLE outcomes (
    candidate TEXT NOT NULL, fold INTEGER NOT NULL, status TEXT NOT NULL,
    scores TEXT NOT NULL, train_scores TEXT, fit_time REAL NOT NULL, score_time REAL NOT NULL,
    messages TEXT, fit_timeout REAL, predictions BLOB,
    PRIMARY KEY (candidate, fold)
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


_OUTCOME_COLUMNS = "candidate, fold, status, scores, train_scores, fit_time, score_time, messages"

_layout = lru_cache(json.loads)  # All candidates of a fold have the same.


class Entry(NamedTuple):
    """An outcome as it is stored."""

    outcome: Outcome
    fit_timeout: float | None
    predictions: bytes | None


class Enrolled(NamedTuple):
    """A candidate as it is stored."""

    position: int
    key: str
    model: str
    params: dict[str, Any]


class Database:
    """A connection to one run's SQLite file."""

    def __init__(self, path: Path, *, writable: bool = False) -> None:
        self.path = path
        with self._explaining():
            # Even a reader may have to roll back the journal of a writer that was killed.
            address = f"{path.resolve().as_uri()}?mode={'rwc' if writable else 'rw'}"
            self._db = sqlite3.connect(address, uri=True, timeout=60)
        try:
            self._check(writable)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def fact(self, name: str) -> Any:
        rows = self._read("SELECT value FROM facts WHERE name = ?", name)
        with self._explaining():
            return json.loads(rows[0][0]) if rows else None

    def info(self) -> RunInfo | None:
        stored = self.fact(_INFO)
        return None if stored is None else RunInfo.from_dict(stored)

    def set_info(self, info: RunInfo, **facts: Any) -> None:
        self.set_facts(**{_INFO: vars(info)}, **facts)

    def set_facts(self, **facts: Any) -> None:
        rows = [(name, json.dumps(value)) for name, value in facts.items()]
        with self._explaining(), self._db:
            self._db.executemany("REPLACE INTO facts VALUES (?, ?)", rows)

    def write(self, candidates: Iterable[Enrolled], entries: Iterable[Entry]) -> None:
        """All of it, or none."""
        # Encoded first: a value that cannot be is no fault of the store.
        named = [(*c[:3], json.dumps(c.params)) for c in candidates]
        rows = [(*_outcome_row(entry.outcome), *entry[1:]) for entry in entries]
        with self._explaining(), self._db:
            self._db.executemany("REPLACE INTO candidates VALUES (?, ?, ?, ?)", named)
            self._db.executemany(
                "REPLACE INTO outcomes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows
            )

    def forget(self, pairs: Iterable[tuple[str, int]]) -> None:
        with self._explaining(), self._db:
            self._db.executemany("DELETE FROM outcomes WHERE candidate = ? AND fold = ?", pairs)

    def candidates(self) -> list[Enrolled]:
        rows = self._read("SELECT position, key, model, params FROM candidates ORDER BY position")
        with self._explaining():
            return [Enrolled(row[0], row[1], row[2], json.loads(row[3])) for row in rows]

    def entries(self, candidates: Sequence[str], *, predictions: bool = False) -> list[Entry]:
        rows = self._read(
            f"SELECT {_OUTCOME_COLUMNS}, fit_timeout, {'predictions' if predictions else 'NULL'} "
            "FROM outcomes WHERE candidate IN (SELECT value FROM json_each(?))",
            json.dumps(candidates),
        )
        with self._explaining():
            return [Entry(_outcome_from(row[:-2]), row[-2], row[-1]) for row in rows]

    def predictions(self, candidate: str, folds: Sequence[int]) -> list[Arrays | None]:
        query = (
            "SELECT fold, predictions FROM outcomes "
            "WHERE candidate = ? AND fold IN (SELECT value FROM json_each(?))"
        )
        with self._explaining():
            packed = dict(self._db.execute(query, (candidate, json.dumps(list(folds)))))
            return [unpack_arrays(packed[fold]) if packed.get(fold) else None for fold in folds]

    def _check(self, writable: bool) -> None:
        [(version,)] = self._read("PRAGMA user_version")
        if version > FORMAT:
            raise CrossfoldError(
                f"{self.path} has format version {version}, and this crossfold reads up to "
                f"{FORMAT}.",
                fix="Upgrade crossfold, or choose another output folder.",
            )
        if not (version or writable):
            raise CrossfoldError(f"The run in {self.path.parent} has not stored anything yet.")
        with self._explaining():
            if writable and self._read("PRAGMA quick_check(1)") != [("ok",)]:
                raise sqlite3.DatabaseError("it fails SQLite's integrity check")
            if writable and not version:
                self._db.executescript(_SCHEMA)

    def _read(self, query: str, *values: Any) -> list[Any]:
        with self._explaining():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.ProgrammingError, sqlite3.InterfaceError, UnicodeEncodeError):
            raise  # These are about what was given, not about the file.
        except (sqlite3.Error, ValueError, TypeError) as error:
            name = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
            if name and not name.startswith(_DAMAGE):
                raise CrossfoldError(
                    f"Cannot use the store {self.path}: {error}. The results already in it "
                    "are safe.",
                    fix="Check the disk's free space and permissions, then run again to resume.",
                ) from error
            raise CrossfoldError(
                f"The store {self.path} is damaged: {error}. It has been left as it is.",
                fix="Restore it from a backup, or move its folder away to start this run afresh.",
            ) from error


def _outcome_row(outcome: Outcome) -> tuple[Any, ...]:
    messages = None
    if outcome.failures or outcome.notices:
        failures = [(f.cause, f.details, f.metric) for f in outcome.failures]
        transient = [at for at, failure in enumerate(outcome.failures) if failure.transient]
        messages = json.dumps(
            {"failures": failures, "transient": transient, "warnings": outcome.notices}
        )
    train_scores = None if outcome.train_scores is None else json.dumps(outcome.train_scores)
    return (
        outcome.candidate,
        outcome.fold,
        outcome.status,
        json.dumps(outcome.scores),
        train_scores,
        outcome.fit_time,
        outcome.score_time,
        messages,
    )


def _outcome_from(row: Sequence[Any]) -> Outcome:
    candidate, fold, status, scores, train_scores, fit_time, score_time, messages = row
    messages = json.loads(messages) if messages else {}
    return Outcome(
        candidate,
        fold,
        status,
        json.loads(scores),
        train_scores and json.loads(train_scores),
        fit_time,
        score_time,
        tuple(
            Failure(cause, details, metric, transient=at in messages.get("transient", ()))
            for at, (cause, details, metric) in enumerate(messages.get("failures", ()))
        ),
        tuple(Notice(*notice) for notice in messages.get("warnings", ())),
    )


def pack_arrays(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """A line of JSON with names, types and shapes, then the arrays' bytes."""
    layout = json.dumps([(name, array.dtype.str, array.shape) for name, array in arrays.items()])
    return b"".join([layout.encode(), b"\n", *(array.tobytes() for array in arrays.values())])


def unpack_arrays(packed: bytes) -> Arrays:
    offset, arrays = packed.index(b"\n") + 1, {}
    for name, dtype, shape in _layout(packed[:offset]):
        arrays[name] = np.frombuffer(packed, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return arrays
