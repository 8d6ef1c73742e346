"""The typed records of a run, from which its JSON, terminal output and report are all drawn.

The small records are dicts, so that a summary of many candidates is read and written as it is.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, NotRequired, Self, TypedDict

import numpy as np

from crossfold_workers.messages import Saving, Status

if TYPE_CHECKING:
    from crossfold.data.dataset import Task
    from crossfold.data.folds.overview import FoldOverview
    from crossfold.data.folds.splits import Safeguard

FORMAT = 1

Params = Mapping[str, Any]
CandidateStatus = Status | Literal["dropped", "pending"]
RunStatus = Literal["complete", "incomplete", "failed"]


class DataInfo(TypedDict):
    """The data that was searched on, with what it takes to read new rows in the same way."""

    name: str
    target: str
    task: Task
    rows: int
    features: int
    dtypes: Mapping[str, str]
    held_as: Literal["frame", "array", "sparse"]
    spelling: dict[str, Any] | None
    """The fields of a `Spelling`."""
    ids: list[str]
    text_labels: bool
    text_ids: bool
    unused: list[str]
    options: dict[str, Any]
    """The `DataOptions` that were set."""


class Standing(TypedDict):
    """The candidates of a store that are not ranked like the others, by their positions in it."""

    hidden: list[int]
    dropped: list[int]


class ChosenWinner(TypedDict):
    """The winner that a search class chose, by its position in the store."""

    position: int
    mean: float
    std: float


@dataclass(frozen=True, kw_only=True)
class RunInfo:
    """What is known of a run apart from its scores. It is stored, so that `show` needs no spec."""

    kind: Literal["spec", "python"]
    """What started the run. One of a search class or a `cross_val` function saves no model."""
    metrics: Sequence[str]
    n_folds: int
    n_candidates: int
    started: str | None = None
    data: DataInfo | None = None
    scheme: str | None = None
    seed: int | None = None
    select: str = "best"
    """The rule that picks the winner."""
    test_rows: int | None = None
    """The size of the final test set, if there is one and it is not streamed."""
    roc_models: Mapping[str, bool] = field(default_factory=dict)
    """With more than two classes: whether each model can be ranked by `roc_auc_ovr`."""
    safeguards: Sequence[Safeguard] = ()
    doubts: Sequence[str] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    command: str | None = None
    directory: str | None = None
    attempt: int = 0
    versions: Mapping[str, str] = field(default_factory=dict)
    ranked_by: str | None = None
    """The metric that ranks, if that need not be the first."""
    awaits_choice: bool = False
    """Whether the run is complete only once it has stored a `choice`."""
    choice: ChosenWinner | None = None
    standing: Standing | None = None

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        kind = "spec" if "data" in stored else "python"  # 0.1.0 stored none.
        return cls(**_fields_in({"kind": kind, **stored}, cls))


class NamedCandidate(TypedDict):
    """A candidate, as people tell it from the others."""

    model: str
    params: Params


class Best(NamedCandidate):
    """The winner, or the leader of an unfinished run."""

    mean: float
    std: float | None
    folds: int
    """The number of folds behind the mean."""


class CandidateSummary(NamedCandidate):
    """One candidate's place and scores. A score that is missing is NaN, or None if from JSON."""

    rank: int | None
    status: CandidateStatus
    mean: float
    std: float
    tied: bool | None
    scores: dict[str, list[float]]
    fit_time: float | None
    failure: NotRequired[int]
    """If it failed, the position of the cause in the summary's `failures`."""


class FailureSummary(NamedCandidate):
    """One cause of failure, with the first candidate that met it."""

    cause: str
    pairs: int
    status: Status
    metric: str | None
    details: str


class PairCounts(TypedDict):
    """A run's pairs. Those that failed are also among the computed or the reused."""

    total: int
    computed: int
    reused: int
    failed: int


class EstimateSummary(TypedDict):
    """The score to expect of the winner on new data, with its interval."""

    value: float
    low: float
    high: float
    method: str


class NestedScores(TypedDict):
    """The scores of the whole search on outer folds, and the winner within each."""

    mean: float
    scores: dict[str, list[float]]
    winners: list[NamedCandidate | None]


@dataclass(frozen=True, kw_only=True)
class RunSummary:
    """A run as it ended, or as its store stands. docs/results.md describes the fields."""

    info: RunInfo
    status: RunStatus
    run_dir: str
    metrics: Sequence[str]
    """The first one ranks."""
    best: Best | None
    pairs: PairCounts
    warnings: Sequence[str]
    failures: Sequence[FailureSummary]
    candidates: Sequence[CandidateSummary]
    estimate: EstimateSummary | None = None
    test: Mapping[str, float] | None = None
    baseline: Mapping[str, float] | None = None
    nested: NestedScores | None = None
    has_ended: bool = False
    """Whether the run made this summary as it ended. Only then are the fields below known."""
    error: str | None = None
    tasks: int | None = None
    savings: Mapping[str, Saving] = field(default_factory=dict)
    seconds: float = 0.0

    @property
    def metric(self) -> str:
        return self.metrics[0]

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`, for the summaries of every release."""
        info = RunInfo.from_dict({"n_candidates": len(stored["candidates"]), **stored})
        return cls(**_fields_in({**stored, "info": info, "has_ended": "seconds" in stored}, cls))

    def to_dict(self) -> dict[str, Any]:
        """What `summary.json` holds. Keys that do not apply to this kind of run are left out."""
        info = ["kind", "safeguards", "doubts", "n_folds", "attempt", "versions"]
        info += _OF_A_SPEC * (self.info.kind == "spec")
        own = ["estimate", "test", "baseline", "pairs", "warnings", "failures", "metrics"]
        own += ["nested"] * bool(self.nested) + _OF_AN_ENDING * self.has_ended
        return {
            "format": FORMAT,
            **{key: getattr(self, key) for key in ("status", "run_dir", "metric", "best")},
            **{key: getattr(self, key) for key in own},
            **{key: getattr(self.info, key) for key in info},
            "candidates": self.candidates,
        }

    def ranking_columns(self) -> dict[str, Sequence[Any]]:
        """The columns of `results.csv`, which has a row for each candidate, best first."""
        candidates: Sequence[Mapping[str, Any]] = self.candidates
        names = dict.fromkeys(name for each in candidates for name in each["params"])
        columns: dict[str, Any] = {
            key: [each[key] for each in candidates] for key in ("rank", "model", "status")
        }
        for name in names:
            columns[f"param_{name}"] = [_cell(each["params"], name) for each in candidates]
        for metric in self.metrics if candidates else ():
            table = np.array([each["scores"][metric] for each in candidates], dtype=float)
            with np.errstate(invalid="ignore"):
                columns |= {f"mean_{metric}": table.mean(1), f"std_{metric}": table.std(1)}
            columns |= {f"fold{fold}_{metric}": scores for fold, scores in enumerate(table.T)}
        return columns | {key: [each[key] for each in candidates] for key in ("tied", "fit_time")}


_OF_A_SPEC = ["started", "data", "scheme", "seed", "select", "notes", "command", "directory"]
_OF_A_SPEC += ["test_rows", "roc_models"]
_OF_AN_ENDING = ["error", "tasks", "savings", "seconds"]


class Remarks(TypedDict):
    """What is said of the data and the folds before anything is fitted."""

    scheme: str | None
    safeguards: Sequence[Safeguard]
    doubts: Sequence[str]
    notes: Sequence[str]
    warnings: Sequence[str]


class FoldsSummary(Remarks):
    """What `crossfold folds` prints."""

    n_folds: int
    folds: list[FoldOverview]


class PlanSummary(Remarks):
    """What `crossfold plan` prints."""

    data: DataInfo | None
    metrics: Sequence[str]
    models: dict[str, int]
    candidates: int
    distinct_candidates: int
    folds: int
    pairs: int
    streamed: bool
    """If so, `passes` and `partitions` take the place of `tasks`."""
    tasks: NotRequired[int]
    passes: NotRequired[int]
    partitions: NotRequired[int]
    fits: int
    unshared_fits: int
    savings: Mapping[str, Saving]


class Change(TypedDict):
    """How a winner differs from that of the same search's complete run before."""

    since: str
    mean: float
    new_winner: bool


class HistoryEntry(TypedDict):
    """One run of an output folder."""

    run_dir: str
    started: str | None
    status: RunStatus | Literal["unreadable"]
    error: str | None
    metric: str | None
    best: Best | None
    safeguards: Sequence[Safeguard]
    doubts: Sequence[str]
    rows: int | None
    change: Change | None
    latest: bool


class History(TypedDict):
    """What `crossfold runs` prints: the runs of an output folder, oldest first."""

    format: int
    runs: list[HistoryEntry]


def to_json(record: RunSummary | Mapping[str, object]) -> bytes:
    """NaN and infinity become null."""
    import pydantic_core

    plain = record.to_dict() if isinstance(record, RunSummary) else record
    return pydantic_core.to_json(plain, indent=1, inf_nan_mode="null", fallback=_plain)


def _fields_in(stored: Mapping[str, Any], record: type[RunInfo | RunSummary]) -> dict[str, Any]:
    return {each.name: stored[each.name] for each in fields(record) if each.name in stored}


def _cell(params: Params, name: str) -> object:
    """Empty where the candidate lacks the parameter, which is not the same as None."""
    if name not in params:
        return None
    value = params[name]
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=_plain)
    return "None" if value is None else value


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else repr(value)
