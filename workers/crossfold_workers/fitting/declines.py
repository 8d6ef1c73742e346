"""Counts what shortcuts left to plain fits, and tells their faults from their candidates'."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from crossfold_workers.messages import Decline, Failure, Outcome
from crossfold_workers.shortcuts.protocol import Declined


class ShortcutFault(RuntimeError):
    """Raised under CROSSFOLD_STRICT_SHORTCUTS=1 when a shortcut fails where plain fits work."""


def decline_of(shortcut: str, error: Exception) -> Decline:
    if isinstance(error, Declined):
        return Decline(shortcut, str(error))
    if isinstance(error, MemoryError):
        return Decline(shortcut, "there is too little memory")
    # Only the class is shown, since a message may quote the data.
    reason = f"it raised an unexpected {type(error).__name__}"
    return Decline(shortcut, reason, Failure.of(error).details)


def raise_if_strict(declines: Iterable[Decline]) -> None:
    for decline in declines:
        if decline.fault and os.environ.get("CROSSFOLD_STRICT_SHORTCUTS") == "1":
            raise ShortcutFault(f"The shortcut {decline.shortcut!r} failed.\n{decline.fault}")


class _Suspicion(NamedTuple):
    """An exception of a shortcut, and the pairs whose plain fits will show whose fault it is."""

    decline: Decline
    uses: int
    pairs: set[tuple[str, int]]


class Declines:
    """Counts the declines of one task."""

    def __init__(self) -> None:
        self._counts: Counter[Decline] = Counter()
        self._suspicions: list[_Suspicion] = []
        self._worked: dict[tuple[str, int], bool] = {}

    def add(self, decline: Decline, uses: int, pairs: Collection[tuple[str, int]] = ()) -> None:
        if decline.fault and pairs:
            self._suspicions.append(_Suspicion(decline, uses, set(pairs)))
        else:
            self._counts[decline] += uses

    def observe(self, outcome: Outcome) -> None:
        if self._suspicions:
            self._worked[outcome.candidate, outcome.fold] = not outcome.failures

    def counts(self) -> dict[Decline, int]:
        """Suspicions about pairs that are left for another task are that task's to count."""
        counts = self._counts.copy()
        for decline, uses, pairs in self._suspicions:
            worked = {self._worked.get(pair) for pair in pairs}
            if False in worked:
                counts[Decline(decline.shortcut, "a plain fit or its scoring fails too")] += uses
            elif worked == {True}:
                counts[decline] += uses
        return dict(counts)
