"""The strategy for each `search.kind` of a spec."""

from collections.abc import Callable, Mapping

from crossfold.models.space import SearchSpace
from crossfold.search.strategies.base import Strategy
from crossfold.search.strategies.exhaustive import Exhaustive
from crossfold.search.strategies.halving import halving_for
from crossfold.search.strategies.race import Race
from crossfold.search.strategies.tpe import Tpe

STRATEGIES: Mapping[str, Callable[[SearchSpace], Strategy]] = {
    "grid": lambda space: Exhaustive(),
    "random": lambda space: Exhaustive(),
    "race": lambda space: Race(),
    "halving": halving_for,
    "tpe": Tpe,
}
