"""Which worker a task goes to, given what it needs and what each is doing."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from crossfold.cluster.backend import Backend
from crossfold.cluster.membership import Membership
from crossfold.errors import InputError


@dataclass(frozen=True)
class Needs:
    seats: int = 1
    """How many of its worker's threads a task stands for."""
    resources: tuple[tuple[str, float], ...] = ()

    @property
    def special(self) -> bool:
        return self.seats > 1 or bool(self.resources)

    def __str__(self) -> str:
        threads = [f"threads: {self.seats}"] * (self.seats > 1)
        return ", ".join([*threads, *(f"{name}: {amount:g}" for name, amount in self.resources)])


def shortage(needs: Needs, backend: Backend) -> tuple[str, str]:
    """The problem and its remedy. Raises where all workers are alike, so that waiting is no use."""
    lack = f"No worker offers what a model asks for ({needs})"
    if backend.local:
        variable = f'DASK_DISTRIBUTED__WORKER__RESOURCES="{dict(needs.resources)}"'
        raise InputError(f"{lack}. If this machine has it, say so with {variable}.")
    if backend.cluster:
        raise InputError(f"{lack}. Give it to the workers through `params` under cluster.")
    return lack, "Start one with enough --nthreads and --resources"


class WorkerLoad:
    def __init__(self, members: Membership) -> None:
        self.silent_at: dict[str, float] = {}
        self._members = members
        self._load: Counter[str] = Counter()
        self._special: dict[str, list[Needs]] = defaultdict(list)

    def take(self, worker: str, needs: Needs) -> None:
        self._load[worker] += needs.seats
        if needs.special:
            self._special[worker].append(needs)

    def leave(self, worker: str, needs: Needs) -> None:
        self._load[worker] -= needs.seats
        if needs.special:
            self._special[worker].remove(needs)

    @property
    def busy_workers(self) -> int:
        return len(+self._load)

    def has_idle_thread(self, worker: str) -> bool:
        return self._load[worker] < self._members.threads[worker]

    def offered(self, needs: Needs) -> bool:
        """Whether some worker could run it, if that had nothing else to do."""
        return any(self._holds(worker, [needs]) for worker in self._members.threads)

    def idlest(self, workers: Collection[str], needs: Needs) -> str | None:
        """A special task does not wait here for ordinary ones, which would never leave it room."""

        def rank(worker: str) -> tuple[float, ...]:
            share = self._load[worker] / self._members.threads[worker]
            return share >= 1, self.silent_at.get(worker, 0.0), share

        if needs.special:
            workers = [w for w in workers if self._holds(w, [*self._special[w], needs])]
        return min(workers, key=rank, default=None)

    def _holds(self, worker: str, tasks: Collection[Needs]) -> bool:
        offer = self._members.resources.get(worker, {})
        enough_threads = sum(needs.seats for needs in tasks) <= self._members.threads.get(worker, 0)
        return enough_threads and all(n <= offer.get(name, 0) for name, n in _total(tasks).items())


def _total(tasks: Iterable[Needs]) -> Mapping[str, float]:
    amounts = defaultdict(list)
    for needs in tasks:
        for name, amount in needs.resources:
            amounts[name].append(amount)
    return {name: math.fsum(each) for name, each in amounts.items()}
