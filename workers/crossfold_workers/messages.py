"""What a task tells the driver while it runs. Plain data: reading it imports no user code."""

import math
import re
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NotRequired, Self, TypedDict

import cloudpickle

Status = Literal["ok", "error", "crashed", "timeout"]

_MACHINE_FAULTS = (MemoryError, OSError, ImportError)
# Compiled libraries have exceptions of their own, and wrappers pass on only an error's text.
_MACHINE_FAULT_TEXT = re.compile(
    r"MemoryError|OSError|\[Errno \d+\]|bad.alloc|out of memory|to allocate|can(no|')t allocate"
    r"|no space left|can't start new thread|TerminatedWorkerError|BrokenProcessPool|CUDA error",
    re.IGNORECASE,
)


class Mismatch(Exception):
    """Raised where a library or the data is not what the driver identified. It ends the search."""


@dataclass(frozen=True, slots=True)
class Failure:
    """An exception of a fit or a metric, as plain data."""

    cause: str
    details: str = ""
    metric: str | None = None
    """The metric that could not be computed, or None if the fit failed."""
    exception: bytes | None = None
    """Pickled, for callers who asked for errors to be raised. Never stored."""
    misuse: bool = False
    """A scorer returned something other than a number, which no `error_score` excuses."""
    transient: bool = False
    """The machine may be at fault rather than the candidate, so another try could succeed."""

    @classmethod
    def of(cls, error: BaseException) -> Self:
        pickled = None
        with suppress(Exception):
            pickled = cloudpickle.dumps(error)
        details = "".join(traceback.format_exception(error))
        transient = isinstance(error, _MACHINE_FAULTS) or bool(_MACHINE_FAULT_TEXT.search(details))
        cause = f"{type(error).__name__}: {error}"
        return cls(cause, details, exception=pickled, transient=transient)


class Notice(NamedTuple):
    """A warning that a fit or a metric gave."""

    category: str
    message: str


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result of one pair."""

    candidate: str
    fold: int
    status: Status
    """Of the fit. A metric that failed is missing from `scores` and has a failure."""
    scores: Mapping[str, float] = field(default_factory=dict)
    train_scores: Mapping[str, float] | None = None
    fit_time: float = 0.0
    """What the fit would take if nothing were shared, as nearly as is known."""
    score_time: float = 0.0
    failures: tuple[Failure, ...] = ()
    notices: tuple[Notice, ...] = ()
    predictions: Any = None
    model: Any = None
    fit_share: float | None = None
    """Its share of the time that was really spent on fits, where that is known. Never stored."""

    @property
    def seconds_spent(self) -> float:
        return (self.fit_time if self.fit_share is None else self.fit_share) + self.score_time

    @property
    def transient(self) -> bool:
        """Whether a fault of the machine may have spoilt it."""
        return self.status == "crashed" or any(failure.transient for failure in self.failures)

    def fault(self, metric: str) -> str | None:
        """Why this pair keeps its candidate from being ranked by that metric, if it does."""
        for failure in self.failures:
            if failure.metric in (None, metric):
                return failure.cause
        score = self.scores.get(metric, 0.0)
        return None if math.isfinite(score) else f"Its {metric} was {score} on a fold."


class Decline(NamedTuple):
    """Why a shortcut left a candidate to the plain fit."""

    shortcut: str
    reason: str
    fault: str = ""
    """The traceback, if the reason is an unexpected exception."""


class Saving(TypedDict):
    """The pairs that one kind of sharing served, and the fits that it took."""

    pairs: int
    fits: int
    declined: NotRequired[dict[str, int]]
    """The pairs that it left alone, by reason."""


class Began(NamedTuple):
    """The message that a fit has started. If the process now dies, its pairs are the suspects."""

    fold: int
    node: str


@dataclass(frozen=True)
class Ended:
    """The message that a task is over. Pairs with no outcome yet are left for other tasks."""

    savings: Mapping[str, tuple[int, int]]
    """Kind of sharing -> the pairs that it served, and the fits that it took."""
    fold: int
    opened: frozenset[str]
    """The fits begun on that fold, which no longer bind their pairs together."""
    has_result: bool
    """Whether the task returns a model, or stages for the pairs that it left."""
    declines: Mapping[Decline, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Died:
    """The message that a fit process is gone, through the fault of the fit that it ran."""

    status: Literal["crashed", "timeout"]
    cause: str


@dataclass(frozen=True)
class Lost:
    """The message that a task is gone, through no fault of its own."""


@dataclass(frozen=True)
class Refused:
    """The message that a worker cannot run any of this search."""

    reason: str
    fix: str = ""


Message = Outcome | Began | Ended | Died | Lost | Refused
