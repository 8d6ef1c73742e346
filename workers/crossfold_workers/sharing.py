"""Fits the alternatives for one step on the same data, through shortcuts where they apply."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from crossfold_workers.batch import Link, Step
from crossfold_workers.reports import Failure
from crossfold_workers.shortcuts.protocol import Products, Split

StepProducts = Iterator[tuple[Step, Any]]


class Observer(Protocol):
    def may_pause(self) -> None:
        """Nothing is half done, so the rest could be left to another task."""

    def begin(self, node: str) -> None:
        """Work on this link or step starts or goes on."""

    def charge(self, steps: Sequence[Step]) -> None:
        """The time since the last charge was spent on these steps."""

    def served(self, step: Step, link: Link, new_fit: bool) -> None:
        """A shortcut has given this step's product."""

    def declined(self, steps: Sequence[Step], link: Link, error: Exception) -> None:
        """A shortcut has raised instead of giving these steps' products."""


class _Raised(Exception):
    """Carries the exception of a shortcut."""


class Sharing:
    def __init__(
        self,
        fit_plainly: Callable[[Step], Any],
        split_for: Callable[[Step], Split] | None,
        observer: Observer,
    ) -> None:
        """Without `split_for`, no shortcut is used."""
        self._fit_plainly = fit_plainly
        self._split_for = split_for
        self._observer = observer

    def products(self, steps: Sequence[Step], level: int = 0, inner: bool = False) -> StepProducts:
        """Each step with what its fit gave, or its `Failure`. `inner` when a shortcut is asking."""
        groups: dict[str, list[Step]] = defaultdict(list)
        for step in steps:
            groups[step.links[level].key if self._linked(step, level) else step.key].append(step)
        for group in groups.values():
            if self._linked(group[0], level):
                yield from self._shared(group, level, inner)
            else:
                yield group[0], self._plain(group[0], inner)

    def _linked(self, step: Step, level: int) -> bool:
        return self._split_for is not None and level < len(step.links)

    def _plain(self, step: Step, inner: bool) -> Any:
        if not inner:
            self._observer.may_pause()
        self._observer.begin(step.key)
        try:
            return self._fit_plainly(step)
        except (Exception, SystemExit) as error:
            return Failure.of(error)
        finally:
            self._observer.charge([step])

    def _shared(self, group: list[Step], level: int, inner: bool) -> StepProducts:
        while group:
            if not inner:
                self._observer.may_pause()
            link, served, declined = group[0].links[level], set(), None
            try:
                for step, product in self._one_fit(group, level):
                    served.add(step.key)
                    yield step, product
            except _Raised as raised:
                declined = raised.args[0]
            group = [step for step in group if step.key not in served]
            if declined and group:
                self._observer.declined(group, link, declined)
            if declined or not served:
                yield from self.products(group, level + 1, inner)
                return

    def _one_fit(self, group: list[Step], level: int) -> StepProducts:
        assert self._split_for
        link = group[0].links[level]
        failed: list[tuple[Step, Failure]] = []
        split = replace(self._split_for(group[0]), fit=partial(self._ask, group, level, failed))
        self._observer.begin(link.key)
        first = True
        try:
            for position, product in link.shortcut.fit([s.estimator for s in group], split):
                self._observer.charge(group if first else [group[position]])
                self._observer.served(group[position], link, first)
                first = False
                yield group[position], product
                self._observer.begin(link.key)
        except Exception as error:
            yield from failed
            raise _Raised(error) from None
        yield from failed

    def _ask(
        self,
        group: list[Step],
        level: int,
        failed: list[tuple[Step, Failure]],
        asked: Sequence[int],
    ) -> Products:
        """`Split.fit`. Failures go around the shortcut, which only knows of fits that worked."""
        positions = {group[position].key: position for position in asked}
        for step, product in self.products([group[p] for p in asked], level + 1, inner=True):
            if isinstance(product, Failure):
                failed.append((step, product))
            else:
                yield positions[step.key], product
