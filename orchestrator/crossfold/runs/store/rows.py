"""Outcomes as rows: JSON and raw numbers, so that reading a store never runs code."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossfold_workers.messages import Failure, Notice, Outcome

OUTCOME_COLUMNS = "candidate, fold, status, scores, train_scores, fit_time, score_time, messages"

_layout = lru_cache(json.loads)  # All candidates of a fold have the same.


def outcome_row(outcome: Outcome) -> tuple[Any, ...]:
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


def outcome_from(row: Sequence[Any]) -> Outcome:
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


def unpack_arrays(packed: bytes) -> dict[str, NDArray[Any]]:
    offset, arrays = packed.index(b"\n") + 1, {}
    for name, dtype, shape in _layout(packed[:offset]):
        arrays[name] = np.frombuffer(packed, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return arrays
