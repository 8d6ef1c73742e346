"""Orders for work that a strategy has ranked: what to finish first, and what to start early."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from crossfold_workers.fitting.batch import Family, Recipe

Pair = tuple[str, int]


class Lookahead:
    """The pairs that the next round is likely to hold, for cores that this one leaves idle."""

    def __init__(self) -> None:
        self.taken: set[Pair] = set()
        self._families: deque[Family] = deque()
        self._last_fits: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._families)

    def offer(self, recipes: Sequence[Recipe], folds: Sequence[int]) -> None:
        self._last_fits |= {recipe.key: _last_fit(recipe) for recipe in recipes}
        groups = _by_last_fit(recipes)
        self._families += (Family(fold, group) for fold in folds for group in groups)

    def take(
        self, slots: int, waiting: Iterable[Pair], tried: Callable[[Pair], bool]
    ) -> list[Family]:
        """A family for each slot that the fits of the `waiting` pairs cannot fill."""
        fits = set()
        for key, fold in waiting:
            fits.add((self._last_fits.get(key, key), fold))
            if len(fits) >= slots:
                return []
        taken: list[Family] = []
        while self._families and len(fits) + len(taken) < slots:
            family = self._families.popleft()
            if recipes := tuple(r for r in family.recipes if not tried((r.key, family.fold))):
                taken.append(Family(family.fold, recipes))
                self.taken.update((recipe.key, family.fold) for recipe in recipes)
        return taken


def tranches(recipes: Iterable[Recipe]) -> Iterator[set[str]]:
    """Keys of the first 1, 2, 4, ... model fits. Each tranche fits its pipeline steps anew."""
    groups = _by_last_fit(recipes)
    for size in (2**power for power in range(len(groups).bit_length())):
        yield {recipe.key for group in groups[size - 1 : 2 * size - 1] for recipe in group}


def _last_fit(recipe: Recipe) -> str:
    return recipe.steps[-1].path[0]


def _by_last_fit(recipes: Iterable[Recipe]) -> list[tuple[Recipe, ...]]:
    """Groups that share their model's fit, in the order of their first members."""
    groups: dict[str, dict[str, Recipe]] = defaultdict(dict)
    for recipe in recipes:
        groups[_last_fit(recipe)][recipe.key] = recipe
    return [tuple(group.values()) for group in groups.values()]
