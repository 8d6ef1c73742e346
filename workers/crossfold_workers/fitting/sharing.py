"""Fits the alternatives for one step on the same data, through shortcuts where they apply."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from crossfold_workers.copies import BufferPool, PrivateCopies
from crossfold_workers.fitting.batch import Link, Step
from crossfold_workers.fitting.recording import FitRecorder
from crossfold_workers.messages import Failure
from crossfold_workers.shortcuts.cache import Cache
from crossfold_workers.shortcuts.protocol import Declined, Products, Split, WholeData

StepProducts = Iterator[tuple[Step, Any]]


class Unshareable:
    """The product of a step whose pairs have to be fitted from the start, each by itself."""


class _Raised(Exception):
    """Carries the exception of a shortcut."""


class _SparseCopies(PrivateCopies):
    """Copies only sparse data, whose entries SciPy reorders even when they are just converted."""

    def of(self, data: Any) -> Any:
        return super().of(data) if hasattr(data, "tocsr") else data


class Sharing:
    """Offers steps to their shortcuts in turn, and fits plainly what those leave."""

    def __init__(
        self,
        fit_plainly: Callable[[Step], Any],
        split_for: Callable[[Step], Split] | None,
        recorder: FitRecorder,
        pool: BufferPool,
    ) -> None:
        """Without `split_for`, no shortcut is used."""
        self._fit_plainly = fit_plainly
        self._split_for = split_for
        self._recorder, self._pool = recorder, pool
        self.copies = PrivateCopies(pool)
        """Those of the latest product, which knows its queries by identity."""
        self.seconds_alone: dict[str, float] = {}
        """For each step given so far, what its fit would take if nothing were shared."""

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

    def _start_fit(self, reads_only: bool = False) -> None:
        self._recorder.task.may_pause()
        self.copies = (_SparseCopies if reads_only else PrivateCopies)(self._pool)

    def _plain(self, step: Step, inner: bool) -> Any:
        if not inner:
            self._start_fit()
        self._recorder.begin(step.key)
        try:
            return self._fit_plainly(step)
        except (Exception, SystemExit) as error:
            return Failure.of(error)
        finally:
            self.seconds_alone[step.key] = self._recorder.charge([step])

    def _shared(self, group: list[Step], level: int, inner: bool) -> StepProducts:
        while group:
            link, served, declined = group[0].links[level], set(), None
            if not inner:
                self._start_fit(getattr(link.shortcut, "reads_only", False))
            try:
                for step, product in self._one_fit(group, level):
                    served.add(step.key)
                    yield step, product
            except _Raised as raised:
                declined = raised.args[0]
            group = [step for step in group if step.key not in served]
            if declined and group:
                self._recorder.declined(group, link, declined)
            if declined or not served:
                yield from self.products(group, level + 1, inner)
                return

    def _one_fit(self, group: list[Step], level: int) -> StepProducts:
        assert self._split_for
        link, shared = group[0].links[level], self._split_for(group[0])
        bypassing: list[tuple[Step, Any]] = []
        asked: list[Step] = []
        clock = _Clock(group, self._recorder, shared.cache)
        ask = partial(self._ask, group, level, bypassing, asked)
        shared = replace(shared, fit=ask, end_shared_work=clock.end_shared_work)
        split = _private_split(shared, self.copies)
        self._recorder.begin(link.key)
        products = self._unless_changed(link, [step.estimator for step in group], split)
        try:
            for count, (position, product) in enumerate(products):
                step = group[position]
                seconds = clock.seconds_alone(step)
                # A product that comes from another step's fit would take what that fit took.
                self.seconds_alone[step.key] = (
                    self.seconds_alone[asked[-1].key] if asked else seconds
                )
                self._recorder.served(link, not count)
                yield step, product
                self._recorder.begin(link.key)
        except Exception as error:
            yield from bypassing
            raise _Raised(error) from None
        yield from bypassing

    def _unless_changed(self, link: Link, estimators: list[Any], split: Split) -> Products:
        """What a shortcut gives or caches after its data has changed is no plain fit's result."""
        copies, once = self.copies, getattr(link.shortcut, "checked_once", False)
        try:
            for count, product in enumerate(link.shortcut.fit(estimators, split)):
                if not (once and count) and copies.changed():
                    raise Declined("the fit changes its input")
                yield product
        finally:
            if copies.changed():
                split.cache.clear()
                self.copies = PrivateCopies(self._pool)

    def _ask(
        self,
        group: list[Step],
        level: int,
        bypassing: list[tuple[Step, Any]],
        answered: list[Step],
        asked: Sequence[int],
    ) -> Products:
        """`Split.fit`. Failures go around the shortcut, which only knows of fits that worked."""
        positions = {group[position].key: position for position in asked}
        for step, product in self.products([group[p] for p in asked], level + 1, inner=True):
            if isinstance(product, Failure | Unshareable):
                bypassing.append((step, product))
            else:
                answered.append(step)
                yield positions[step.key], product


class _Clock:
    """Times one shared fit. What the cache saves counts as if it had been computed."""

    def __init__(self, group: list[Step], recorder: FitRecorder, cache: Cache) -> None:
        self._group, self._recorder, self._cache = group, recorder, cache
        self._saved = cache.seconds_saved
        self._per_size: float | None = None

    def end_shared_work(self) -> float:
        if self._per_size is None:
            self._per_size = self._lap(self._group) / max(step.size for step in self._group)
        return self._per_size

    def seconds_alone(self, step: Step) -> float:
        return self.end_shared_work() * step.size + self._lap([step])

    def _lap(self, steps: Sequence[Step]) -> float:
        before, self._saved = self._saved, self._cache.seconds_saved
        return self._recorder.charge(steps) + self._saved - before


class _OnDemand:
    """Gives a dataclass the fields that it was made without."""

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_makers", ()):
            raise AttributeError(name)
        return vars(self).setdefault(name, vars(self)["_makers"][name]())


class _PrivateSplit(_OnDemand, Split):
    """A `Split` whose data is copied on demand."""


class _PrivateWholeData(_OnDemand, WholeData):
    """A `WholeData` whose data is copied on demand."""


def _private_split(shared: Split, copies: PrivateCopies) -> Split:
    """The split that a shortcut is given: each field is copied when it is first read."""
    whole = shared.whole
    split: Split = _private(
        _PrivateSplit,
        shared,
        copies,
        fit_params=lambda: copies.of_params(shared.fit_params),
        whole=lambda: whole and _private(_PrivateWholeData, whole, copies, train=whole.train.copy),
    )
    return split


def _private(kind: type, shared: Any, copies: PrivateCopies, **makers: Callable[[], Any]) -> Any:
    makers |= {
        "X": lambda: copies.of(shared.X),
        "y": lambda: copies.of(shared.y),
        "queries": lambda: tuple(map(copies.of, shared.queries)),
    }
    private: Any = object.__new__(kind)
    vars(private).update({k: v for k, v in vars(shared).items() if k not in makers}, _makers=makers)
    return private
