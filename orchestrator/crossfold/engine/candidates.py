"""What a search chooses among."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    estimator: Any
    arguments: Mapping[str, str] = field(default_factory=dict)
    """Keyword of `estimator.fit` -> the entry of `Job.metadata` that it receives."""
    threads: int | None = None
    """What one fit should have. None takes what is left when the cores are shared out."""
    resources: Mapping[str, float] = field(default_factory=dict)
    """Dask resources that one fit holds, such as a GPU."""


@dataclass(frozen=True, eq=False, slots=True)
class Candidate:
    model: Model
    params: Mapping[str, Any]
    """For `set_params` on a clone of the model's estimator."""
    shown: Mapping[str, Any]
    """The same choice as the user wrote it, for summaries."""
