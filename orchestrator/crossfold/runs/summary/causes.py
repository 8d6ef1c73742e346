"""Groups failures and warnings, so that each cause is told once."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from crossfold_workers.messages import Outcome

_NUMBER = re.compile(r"0x[0-9a-f]+|\d[\d.]*(?:e[+-]?\d+)?")


def failures_by_cause(
    candidates: Iterable[tuple[str, Mapping[str, Any], Sequence[Outcome | None]]],
) -> list[dict[str, Any]]:
    """Each with the first candidate that met it."""
    found: dict[str, dict[str, Any]] = {}
    for model, params, outcomes in candidates:
        for outcome in filter(None, outcomes):
            for kind, failure in {_kind(f.cause): f for f in outcome.failures}.items():
                example = {
                    "cause": failure.cause,
                    "pairs": 0,
                    "status": outcome.status,
                    "metric": failure.metric,
                    "model": model,
                    "params": dict(params),
                    "details": failure.details,
                }
                found.setdefault(kind, example)["pairs"] += 1
    return sorted(found.values(), key=lambda failure: -failure["pairs"])


def warnings_by_cause(outcomes: Iterable[Outcome]) -> list[str]:
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for outcome in outcomes:
        if outcome.notices:
            texts = (f"{name.rpartition('.')[2]}: {message}" for name, message in outcome.notices)
            kinds = {_kind(text): text for text in texts}
            counts.update(kinds.keys())
            examples.update({kind: text for kind, text in kinds.items() if kind not in examples})
    return [
        f"{_first_paragraph(examples[kind])} ({count:,} pair{'s' * (count > 1)})"
        for kind, count in counts.most_common()
    ]


def _kind(message: str) -> str:
    """Messages that differ only in their numbers have one cause."""
    return _NUMBER.sub("#", message)


def _first_paragraph(message: str) -> str:
    return " ".join(message.strip().partition("\n\n")[0].split())
