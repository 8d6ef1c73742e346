"""Ties a search to its run folder, and to the results of earlier runs beside it."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from crossfold.errors import CrossfoldError
from crossfold.models.candidates import Candidate
from crossfold.runs.records import ChosenWinner, RunInfo, RunSummary, Standing
from crossfold.runs.store import folders
from crossfold.runs.store.database import Arrays, Database, Enrolled, Entry, pack_arrays
from crossfold.runs.store.folders import MODEL, REPORT, RESULTS, STORE
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold_workers.job import Job
from crossfold_workers.messages import Outcome
from crossfold_workers.notices import raising
from crossfold_workers.user_code.content import digest
from crossfold_workers.versions import PYTHON, version_of

_LIBRARIES = ("crossfold", "sklearn", "numpy", "scipy", "pandas")
_SETTINGS_THAT_CHANGE_NO_SCORE = ("display", "print_changed_only")


def versions() -> dict[str, str]:
    return {"python": PYTHON, **{library: version_of(library) for library in _LIBRARIES}}


class RunStore:
    """A run's `ResultStore`: its own database, and those of earlier runs that it may reuse."""

    def __init__(
        self,
        database: Database,
        relatives: list[Path],
        fit_timeout: float | None,
        retry_failed: bool,
    ) -> None:
        self.database = database
        self.folder = database.path.parent
        self.answer: RunSummary | None = None
        """The summary of a complete run with nothing left to do. If set, write nothing."""
        self._relatives = relatives
        self._fit_timeout, self._retry_failed = fit_timeout, retry_failed
        self._enrolled = 0
        self._new_candidates: list[Enrolled] = []
        self._new_entries: list[Entry] = []

    def begin(self, info: RunInfo, **facts: Any) -> RunInfo:
        """Store what `show` needs to know. A summary of an earlier attempt is now out of date."""
        earlier = self.database.info()
        info = replace(info, attempt=earlier.attempt + 1 if earlier else 1, versions=versions())
        self.database.set_info(info, **facts)
        return info

    def note_standing(
        self, enrolled: Collection[Candidate], own: Set[Candidate], dropped: Set[Candidate]
    ) -> None:
        """Tell `show` which candidates count. The others are stand-ins, or of inner searches."""
        hidden = [at for at, candidate in enumerate(enrolled) if candidate not in own]
        behind = [at for at, candidate in enumerate(enrolled) if candidate in dropped]
        self._amend(standing=Standing(hidden=hidden, dropped=behind))
        self.commit()

    def note_choice(self, position: int, mean: float, std: float) -> None:
        """Name the winner that a search class chose, by its position among those enrolled."""
        self._amend(choice=ChosenWinner(position=position, mean=mean, std=std))

    def _amend(self, **changes: Any) -> None:
        """Change fields of the `RunInfo` that `begin` stored."""
        info = self.database.info()
        assert info is not None
        self.database.set_info(replace(info, **changes))

    def enrol(self, candidates: Mapping[Candidate, str]) -> list[Outcome]:
        for candidate, key in candidates.items():
            row = Enrolled(self._enrolled, key, candidate.model.name, dict(candidate.shown))
            self._new_candidates.append(row)
            self._enrolled += 1
        keys = list(dict.fromkeys(candidates.values()))
        stored = self.database.entries(keys)
        found = {_pair(entry): entry.outcome for entry in stored if self._stands(entry)}
        # Those to be tried again are pending from now on, also for `show`.
        self.database.forget([_pair(entry) for entry in stored if _pair(entry) not in found])
        self.commit()
        for path in self._relatives:
            for entry in _entries_of(path, keys):
                if _pair(entry) not in found and self._stands(entry):
                    found[_pair(entry)] = entry.outcome
                    self._new_entries.append(entry)
            self.commit()
        return list(found.values())

    def record(self, outcome: Outcome) -> None:
        if not any(failure.misuse for failure in outcome.failures):
            predictions = pack_arrays(outcome.predictions) if outcome.predictions else None
            self._new_entries.append(Entry(outcome, self._fit_timeout, predictions))

    def commit(self) -> None:
        if self._new_candidates or self._new_entries:
            self.database.write(self._new_candidates, self._new_entries)
            self._new_candidates, self._new_entries = [], []

    def predictions(self, candidate: str, folds: Sequence[int]) -> list[Arrays | None]:
        self.commit()
        return self.database.predictions(candidate, folds)

    def has_nothing_to_do(self, summary: RunSummary) -> bool:
        """Whether a complete run has its files, and no pair that would be tried again."""
        if not all((self.folder / name).exists() for name in (MODEL, REPORT, RESULTS)):
            return False
        if not (summary.pairs["failed"] or summary.failures):
            return True
        keys = [candidate.key for candidate in self.database.candidates()]
        return all(map(self._stands, self.database.entries(keys)))

    def _stands(self, entry: Entry) -> bool:
        """Whether trying the pair again could only give the same."""
        outcome = entry.outcome
        if outcome.transient or (outcome.failures and self._retry_failed):
            return False
        more_time = (self._fit_timeout or math.inf) > (entry.fit_timeout or math.inf)
        return not (outcome.status == "timeout" and more_time)


@contextmanager
def open_run(
    out: Path,
    name: str,
    job: Job,
    search: str,
    fingerprint: Fingerprint,
    *,
    fit_timeout: float | None,
    retry_failed: bool,
) -> Iterator[RunStore]:
    """`search` identifies the candidates and whatever else, beside `job`, sets this run apart."""
    config = {k: v for k, v in job.config.items() if k not in _SETTINGS_THAT_CHANGE_NO_SCORE}
    folds = [vars(fold) for fold in job.folds]
    data = fingerprint(job.X, job.y)
    context = fingerprint(
        data, folds, job.metrics, job.metadata, job.train_scores, job.keep, job.seed
    )
    errors = raising(job.warning_filters), np.geterr()
    context = digest(context, fingerprint(config, errors, versions()))
    first = folders.run_folder(out, name, digest(context, search))
    with folders.holding(first):
        folder = folders.last_folder(first)
        summary = folders.complete_summary(folder)
        if summary and (folder / STORE).exists():
            with closing(Database(folder / STORE)) as database:
                finished = RunStore(database, [], fit_timeout, retry_failed)
                if finished.has_nothing_to_do(summary):
                    folders.note_start(folder)
                    finished.answer = summary
                    yield finished
                    return
        if summary or folder == folders.published_run(out):
            folder = folders.next_folder(first)
        folders.note_start(folder)
        with closing(Database(folder / STORE, writable=True)) as database:
            database.set_facts(context=context, data_fingerprint=data)
            yield RunStore(
                database, _relatives_of(folder, first, context), fit_timeout, retry_failed
            )


def _relatives_of(folder: Path, first: Path, context: str) -> list[Path]:
    """The stores to take pairs from: the same search's, then others, each newest first."""
    runs = [run for run in reversed(folders.runs_in(folder.parent)) if run != folder]
    runs.sort(key=lambda run: not run.name.startswith(first.name))
    # Even to read a killed run's store is to change it, and 0.1.0's scores are never reused.
    stores = (run / STORE for run in runs if not folders.is_from_first_release(run))
    return [path for path in stores if _context_of(path) == context]


def identify(candidates: Sequence[Candidate], fingerprint: Fingerprint) -> str:
    """Quick for large grids, whose candidates are combinations of a few objects."""
    described: dict[int, str] = {}

    def describe(value: Any) -> str:
        if id(value) not in described:
            described[id(value)] = fingerprint.describe(value)
        return described[id(value)]

    return digest(
        *(
            " ".join([describe(c.model), *c.params, *map(describe, c.params.values())])
            for c in candidates
        )
    )


def _pair(entry: Entry) -> tuple[str, int]:
    return entry.outcome.candidate, entry.outcome.fold


# Another run that cannot be read is only a saving missed.


def _context_of(path: Path) -> object:
    with suppress(CrossfoldError), closing(Database(path)) as database:
        return database.fact("context")
    return None


def _entries_of(path: Path, keys: list[str]) -> Iterator[Entry]:
    with suppress(CrossfoldError), closing(Database(path)) as database:
        yield from database.entries(keys, predictions=True)
