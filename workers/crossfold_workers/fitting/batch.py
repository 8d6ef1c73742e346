"""The work of one task, as plain data."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from crossfold_workers.messages import Decline
from crossfold_workers.shortcuts.protocol import Shortcut


@dataclass(frozen=True, slots=True)
class Link:
    """A step's place in a shortcut. Steps whose links have one key share a fit."""

    shortcut: Shortcut
    key: str
    core: str
    """Steps that also have this in common stay together when the group is divided."""


@dataclass(frozen=True, slots=True)
class Step:
    """One configured step of a candidate, with the shortcuts that accept it."""

    key: str
    """Identifies this step together with all those before it."""
    name: str
    estimator: Any
    """Configured, and never fitted itself."""
    origin: tuple[Any, Mapping[str, Any]] | None
    """What it was configured from, if a clone of it could lose what `set_params` did."""
    arguments: Mapping[str, str]
    """Keyword of `fit` -> entry of `Job.metadata`."""
    links: tuple[Link, ...]
    declines: tuple[Decline, ...]
    """Of the shortcuts that it has no link to, for reasons known without the data."""
    size: float
    """A guess at the relative cost: the number of members of an ensemble, else 1."""
    default_formula: str | None
    """The metric that the estimator's own `score` is known to compute."""
    own_key: str | None = None
    """Identifies this step alone. None unless equal data may share its fit."""

    @property
    def path(self) -> list[str]:
        return [*(node for link in self.links for node in (link.key, link.core)), self.key]


@dataclass(frozen=True, slots=True)
class Recipe:
    """How to fit one candidate."""

    steps: tuple[Step, ...]
    pairwise: bool
    pipeline: Any
    """What the fitted steps are put back into, for scorers that inspect the model."""
    threads: int | None = None
    resources: tuple[tuple[str, float], ...] = ()
    ranked_trees: bool = False
    """Whether a real forest may have its trees grown from ranked columns."""

    @property
    def needs(self) -> Hashable:
        """Only recipes with equal needs go into one task."""
        return self.threads, self.resources

    @property
    def key(self) -> str:
        return self.steps[-1].key

    @property
    def path(self) -> list[str]:
        """The keys of the fits that it needs, in order. Any of them may serve other recipes."""
        return [node for step in self.steps for node in step.path]


@dataclass(frozen=True, slots=True)
class Family:
    """Pairs on one fold that have a fit still to come in common, or a lone pair."""

    fold: int
    recipes: tuple[Recipe, ...]


@dataclass(frozen=True)
class Batch:
    """The families that one task evaluates, in order."""

    families: tuple[Family, ...]
    seconds: float = float("inf")
    """After this long the task starts no further fit, and leaves the rest for other tasks."""
    shortcuts: bool = True
    keep_model: bool = False
    """Whether the task's result is the fitted estimator of its one pair."""

    @property
    def threads(self) -> int | None:
        return self.families[0].recipes[0].threads

    @property
    def resources(self) -> dict[str, float]:
        return dict(self.families[0].recipes[0].resources)
