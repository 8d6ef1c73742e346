"""The space that a search chooses from, and the candidates that a grid or random search takes."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from math import prod
from random import Random
from typing import Any

from crossfold.models.candidates import Candidate, Model
from crossfold.spec.dimensions import Choice, Dimension
from crossfold.spec.schema import SearchOptions


@dataclass(frozen=True, eq=False)
class Grid:
    """One estimator, and the dimensions along which it is searched."""

    model: Model
    dimensions: Mapping[str, Dimension]
    """By the names that the user wrote, in the order written."""
    real_names: Mapping[str, str]
    fixed: Mapping[str, Any]
    """The alternatives that `model` stands for, as they are shown."""

    @property
    def size(self) -> int | None:
        """The number of candidates, or None where a dimension is continuous."""
        return prod(dimension.size or 0 for dimension in self.dimensions.values()) or None

    def candidate(self, chosen: Mapping[str, Any]) -> Candidate:
        """The candidate at `chosen`: a position for each Choice, and a number for each Range."""
        params, shown = {}, dict(self.fixed)
        for name, dimension in self.dimensions.items():
            value = shown[name] = chosen[name]
            if isinstance(dimension, Choice):
                value, shown[name] = dimension.values[value], dimension.shown[value]
            params[self.real_names[name]] = value
        return Candidate(self.model, params, shown)

    def every_candidate(self) -> Iterator[Candidate]:
        """Yields all candidates, in the order of scikit-learn's ParameterGrid."""
        names = sorted(self.dimensions)
        axes = [_points(self.dimensions[name]) for name in names]
        return (self.candidate(dict(zip(names, point, strict=True))) for point in product(*axes))

    def draws(self, random: Random) -> Iterator[Candidate]:
        """Yields candidates at random and without repeats, until a finite grid is used up."""
        dimensions = sorted(self.dimensions.items())
        while self.size is None:
            yield self.candidate({name: _draw(dimension, random) for name, dimension in dimensions})
        for number in _shuffled(self.size, random):
            chosen = {}
            for name, dimension in dimensions:
                number, position = divmod(number, dimension.size or 1)
                chosen[name] = _at(dimension, position)
            yield self.candidate(chosen)


def _at(dimension: Dimension, position: int) -> float:
    return position if isinstance(dimension, Choice) else dimension.point(position)


def _points(dimension: Dimension) -> list[float]:
    return [_at(dimension, position) for position in range(dimension.size or 0)]


def _draw(dimension: Dimension, random: Random) -> float:
    if isinstance(dimension, Choice) or dimension.size:
        return _at(dimension, random.randrange(dimension.size or 1))
    return dimension.quantile(random.random())


def _shuffled(size: int, random: Random) -> Iterator[int]:
    """Fisher and Yates's shuffle of range(size), keeping only the entries that have moved."""
    moved: dict[int, int] = {}
    for last in range(size - 1, -1, -1):
        picked = random.randint(0, last)
        yield moved.get(picked, picked)
        moved[picked] = moved.pop(last, last)


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """The grids of all models, and how candidates are taken from them."""

    grids: Mapping[str, Sequence[Grid]]
    """By the model's name, in the order of the spec."""
    options: SearchOptions
    seed: int
    notes: tuple[str, ...]
    ids: Sequence[str]
    """The features that no model reads, because they only name the rows."""

    @property
    def models(self) -> list[Model]:
        """The model of each grid. A name repeats where a model has several grids or variants."""
        return [grid.model for grids in self.grids.values() for grid in grids]

    @property
    def size(self) -> int:
        """How many candidates there are, found without making them."""
        sizes = [grid.size for grids in self.grids.values() for grid in grids]
        if (draws := self.options.draws) is None:
            return sum(size or 0 for size in sizes)
        return min(draws, sum(size or draws for size in sizes))

    def candidates(self) -> list[Candidate]:
        if self.options.draws is None:
            return [c for grids in self.grids.values() for g in grids for c in g.every_candidate()]
        # Each grid has its own generator, so a larger n_iter repeats the earlier draws.
        streams = [
            _in_turn([g.draws(Random(f"{self.seed}/{name}/{at}")) for at, g in self._mixed(name)])
            for name in self.grids
        ]
        order = {name: at for at, name in enumerate(self.grids)}
        drawn = islice(_in_turn(streams), self.options.draws)
        return sorted(drawn, key=lambda candidate: order[candidate.model.name])

    def _mixed(self, name: str) -> list[tuple[int, Grid]]:
        """A model's grids, shuffled so that those written first do not get all of a few draws."""
        grids = list(enumerate(self.grids[name]))
        return Random(f"{self.seed}/{name}").sample(grids, len(grids))


def _in_turn(streams: Sequence[Iterator[Candidate]]) -> Iterator[Candidate]:
    waiting = deque(streams)
    while waiting:
        stream = waiting.popleft()
        if candidate := next(stream, None):
            yield candidate
            waiting.append(stream)
