"""The plan: which pairs share a fit, in what order they queue, and what a task is asked to do.

All of it is frozen data and pure functions, which need no cluster and no clock.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from crossfold.search.engine.runner import TaskHandle
from crossfold_workers.fitting.batch import Batch, Family, Recipe, Step
from crossfold_workers.fitting.evaluation import SHARED_STEPS
from crossfold_workers.messages import Decline, Saving

Pair = tuple[str, int]
"""A recipe's key, and a fold."""


@dataclass(frozen=True, slots=True)
class QueuedFamily:
    """A family that is yet to run, with what earlier tasks did for it and how it must be run."""

    family: Family
    begun: frozenset[str] = frozenset()
    """The keys of the fits that earlier tasks made for it."""
    inherits: TaskHandle | None = None
    """The task that holds those fits."""
    alone: bool = False
    """Whether it is suspected of a crash or time-out, and so shares neither a fit nor a task."""
    keep_model: bool = False
    losses: int = 0
    """How often it has been lost along with its worker."""

    def can_join(self, other: "QueuedFamily") -> bool:
        """Whether the two may be in one task."""
        solitary = self.alone or self.keep_model or other.alone or other.keep_model
        same_needs = self.family.recipes[0].needs == other.family.recipes[0].needs
        return not solitary and same_needs and self.inherits is other.inherits


def batch_of(parts: Sequence[QueuedFamily], seconds: float = math.inf) -> Batch:
    """What one task is asked to do for families that can join, in a time slice of `seconds`."""
    first = parts[0]
    return Batch(tuple(part.family for part in parts), seconds, not first.alone, first.keep_model)


def narrowed(parts: Iterable[QueuedFamily], keep: Callable[[Pair], bool]) -> Iterator[QueuedFamily]:
    """The families with only the pairs to keep."""
    for part in parts:
        fold = part.family.fold
        recipes = tuple(recipe for recipe in part.family.recipes if keep((recipe.key, fold)))
        if len(recipes) == len(part.family.recipes):
            yield part
        elif recipes:
            yield replace(part, family=Family(fold, recipes))


def queues_of(
    by_fold: Mapping[int, Sequence[Recipe]], idle_slots: int = 0, ranked: Sequence[Recipe] = ()
) -> tuple[tuple[Family, ...], ...]:
    """The families of these pairs, in queues that are to be started one after the other.

    One fold goes first and times every candidate, so that the rest can go longest first. Recipes
    that are `ranked` go a few at a time from the top, even though steps are then fitted again.
    """
    groups = [by_fold]
    if ranked:
        groups = [
            {fold: [r for r in recipes if r.key in keys] for fold, recipes in by_fold.items()}
            for keys in _doubling_groups(ranked)
        ]
    queues: list[tuple[Family, ...]] = []
    first = min(by_fold)
    for group in groups:
        found = [family for fold in group for family in families(fold, group[fold])]
        if idle_slots and not queues:
            found = spread(found, idle_slots)
        early = tuple(family for family in found if family.fold == first)
        queues += filter(None, [early, tuple(family for family in found if family.fold != first)])
    return tuple(queues)


def families(fold: int, recipes: Iterable[Recipe], begun: Collection[str] = ()) -> list[Family]:
    """Groups recipes by the first fit that they still need, so that no fit is repeated."""
    groups: dict[Hashable, list[Recipe]] = defaultdict(list)
    for recipe in recipes:
        needed = next((node for node in recipe.path if node not in begun), recipe.key)
        groups[needed, recipe.needs].append(recipe)
    return [Family(fold, tuple(group)) for group in groups.values()]


def spread(found: Sequence[Family], slots: int) -> list[Family]:
    """Halve shortcuts' families while there are cores to spare, at the cost of repeating a fit.

    Families that start with a pipeline step stay whole: their task passes the fitted step on.
    """
    kept = [family for family in found if not _divisible(family)]
    divisible = [family for family in found if _divisible(family)]
    while divisible and len(kept) + len(divisible) < slots:
        divisible.sort(key=lambda family: len(family.recipes))
        largest = divisible.pop()
        recipes = sorted(largest.recipes, key=lambda recipe: recipe.steps[-1].links[-1].core)
        for half in (recipes[: len(recipes) // 2], recipes[len(recipes) // 2 :]):
            family = Family(largest.fold, tuple(half))
            (divisible if _divisible(family) else kept).append(family)
    return kept + divisible


def _divisible(family: Family) -> bool:
    return len(family.recipes) > 1 and len(family.recipes[0].steps) == 1


def last_fit(recipe: Recipe) -> str:
    """The key of the fit that gives the recipe its model."""
    return recipe.steps[-1].path[0]


def by_last_fit(recipes: Iterable[Recipe]) -> list[tuple[Recipe, ...]]:
    """Groups that share their model's fit, in the order of their first members."""
    groups: dict[str, dict[str, Recipe]] = defaultdict(dict)
    for recipe in recipes:
        groups[last_fit(recipe)][recipe.key] = recipe
    return [tuple(group.values()) for group in groups.values()]


def _doubling_groups(recipes: Iterable[Recipe]) -> Iterator[set[str]]:
    """The keys of the recipes that the first model fit serves, then the next 2, 4, 8..."""
    groups = by_last_fit(recipes)
    for size in (2**power for power in range(len(groups).bit_length())):
        yield {recipe.key for group in groups[size - 1 : 2 * size - 1] for recipe in group}


@dataclass(frozen=True)
class Plan:
    """The fits and tasks that a search takes, as far as can be told without fitting."""

    candidates: int
    distinct_candidates: int
    folds: int
    tasks: int
    """Counted before short tasks are fused and long ones divided by their measured times."""
    fits: int
    """The fewest fits of single steps that sharing could leave."""
    unshared_fits: int
    sharing: dict[str, tuple[int, int]]
    """Kind of sharing -> the pairs that it may serve, and the fewest fits that could take."""
    declines: dict[Decline, int]
    """The pairs that shortcuts decline, for reasons that are known without the data."""

    @property
    def pairs(self) -> int:
        return self.candidates * self.folds


def plan_of(recipes: Sequence[Recipe], n_folds: int) -> Plan:
    distinct = list({recipe.key: recipe for recipe in recipes}.values())
    steps = {step.key: step for recipe in distinct for step in recipe.steps}.values()
    # For each kind of sharing: what is shared, and what it would serve.
    uses: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for recipe in distinct:
        uses[SHARED_STEPS].update((step.key, recipe.key) for step in recipe.steps[:-1])
    for step in steps:
        inner = [*(link.key for link in step.links), step.key][1:]
        for link, served in zip(step.links, inner, strict=True):
            uses[link.shortcut.name].add((link.key, served))
    counts = {kind: (len(found), len(dict(found))) for kind, found in uses.items()}
    sharing = {kind: (p * n_folds, f * n_folds) for kind, (p, f) in counts.items() if p > f}
    declines = Counter(decline for step in steps for decline in step.declines)
    return Plan(
        candidates=len(recipes),
        distinct_candidates=len(distinct),
        folds=n_folds,
        tasks=len(families(0, distinct)) * n_folds,
        fits=len(set(map(own_fit, steps))) * n_folds,
        unshared_fits=sum(len(recipe.steps) for recipe in recipes) * n_folds,
        sharing=sharing,
        declines={decline: uses * n_folds for decline, uses in declines.items()},
    )


def describe_savings(
    sharing: Mapping[str, Sequence[int]], declines: Mapping[Decline, int]
) -> dict[str, Saving]:
    """Kind of sharing -> its `pairs` and `fits`, and any pairs `declined`, by reason."""
    savings: dict[str, Saving] = {
        kind: {"pairs": pairs, "fits": fits} for kind, (pairs, fits) in sharing.items()
    }
    for (kind, reason, _), pairs in sorted(declines.items()):
        reasons = savings.setdefault(kind, {"pairs": 0, "fits": 0}).setdefault("declined", {})
        reasons[reason] = reasons.get(reason, 0) + pairs
    return savings


def own_fit(step: Step) -> str:
    """The key of the fit that the step gets from the shortcut nearest to it."""
    whole_fit = step.links and not getattr(step.links[-1].shortcut, "fits_each", False)
    return step.links[-1].core if whole_fit else step.key
