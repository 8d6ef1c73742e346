"""Groups pairs into families: the least that can run apart without any fit being repeated."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from crossfold_workers.fitting.batch import Family, Recipe, Step
from crossfold_workers.fitting.evaluation import SHARED_STEPS
from crossfold_workers.messages import Decline


def families(fold: int, recipes: Iterable[Recipe], begun: Collection[str] = ()) -> list[Family]:
    """Recipes belong together if the first fit that they still need is the same one."""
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


@dataclass(frozen=True)
class Plan:
    """What a search comes to, as far as can be told without fitting."""

    candidates: int
    distinct_candidates: int
    folds: int
    tasks: int
    """Before small ones are fused and long ones divided, which depends on measured times."""
    fits: int
    """Of single steps: the fewest that sharing could leave."""
    unshared_fits: int
    sharing: dict[str, tuple[int, int]]
    """Kind of sharing -> the pairs that it may serve, and the fewest fits that could take."""
    declines: dict[Decline, int]
    """Those that are known without the data."""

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
        fits=len(set(map(_own_fit, steps))) * n_folds,
        unshared_fits=sum(len(recipe.steps) for recipe in recipes) * n_folds,
        sharing=sharing,
        declines={decline: uses * n_folds for decline, uses in declines.items()},
    )


def describe_savings(
    sharing: Mapping[str, Sequence[int]], declines: Mapping[Decline, int]
) -> dict[str, dict[str, Any]]:
    """Kind of sharing -> its `pairs` and `fits`, and any pairs `declined`, by reason."""
    savings: dict[str, dict[str, Any]] = {
        kind: {"pairs": pairs, "fits": fits} for kind, (pairs, fits) in sharing.items()
    }
    for (kind, reason, _), pairs in sorted(declines.items()):
        reasons = savings.setdefault(kind, {"pairs": 0, "fits": 0}).setdefault("declined", {})
        reasons[reason] = reasons.get(reason, 0) + pairs
    return savings


def _own_fit(step: Step) -> str:
    """The key of the fit that the step gets from the shortcut nearest to it."""
    whole_fit = step.links and not getattr(step.links[-1].shortcut, "fits_each", False)
    return step.links[-1].core if whole_fit else step.key
