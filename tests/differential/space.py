"""An estimator with a grid over it, and how one is drawn from a table of parameters."""

from dataclasses import dataclass, field
from math import prod
from typing import Any


@dataclass
class Space:
    """An unfitted estimator, and the values to try for some of its parameters."""

    estimator: Any
    grid: dict = field(default_factory=dict)

    def under(self, name):
        """The grid, for the estimator as the part `name` of another."""
        return {f"{name}__{key}": values for key, values in self.grid.items()}


def draw_space(chance, estimator, shared, settings):
    """Search some of `shared`, which shortcuts share across, and fix some other parameters.

    Parameters that the estimator does not have are left out, so related classes use one table.
    """
    known = estimator.get_params(deep=False)
    shared = {name: values for name, values in shared.items() if name in known}
    settings = {name: values for name, values in settings.items() if name in known}
    share = chance.one(0.1, 0.25, 0.5)
    fixed = {k: chance.choice(v) for k, v in (shared | settings).items() if chance.maybe(share)}
    if "random_state" in known:
        fixed["random_state"] = chance.random_state()
    names = chance.some(shared, chance.one(1, 1, 2))
    if settings and (not names or chance.maybe(0.15)):
        names += chance.some(settings, 1)
    count = chance.one(2, 3, 3) if len(names) == 1 else 2
    grid = {name: chance.some((shared | settings)[name], count) for name in names}
    if "random_state" in known and chance.maybe(0.03):
        grid["random_state"] = [chance.random_state(), chance.random_state()]
    return Space(estimator.set_params(**fixed), grid)


def trimmed(chance, grid, most):
    """`grid` with at most `most` candidates. Parameters that lose all but one value stay set."""
    grid = dict(grid)
    while prod(map(len, grid.values())) > most:
        name = chance.choice([name for name, values in grid.items() if len(values) > 1])
        grid[name] = grid[name][:-1]
    return grid
