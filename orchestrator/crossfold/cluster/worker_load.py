"""Which worker a task goes to, given what it needs and what each worker is doing."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from crossfold.cluster.settings import BackendSettings
from crossfold.errors import InputError


@dataclass(frozen=True)
class Needs:
    """What a task takes of its worker while it runs."""

    threads: int = 1
    resources: tuple[tuple[str, float], ...] = ()

    @property
    def reserved(self) -> bool:
        """Whether it is more than the one thread that any worker has."""
        return self.threads > 1 or bool(self.resources)

    def __str__(self) -> str:
        threads = [f"threads: {self.threads}"] * (self.threads > 1)
        return ", ".join([*threads, *(f"{name}: {amount:g}" for name, amount in self.resources)])


class Capacities(Protocol):
    """The threads and resources of each worker, by its address."""

    threads: dict[str, int]
    resources: dict[str, dict[str, float]]


class WorkerLoad:
    """Counts what the submitted tasks take of each worker, and picks a worker for the next."""

    def __init__(self, capacities: Capacities) -> None:
        self.silent_at: dict[str, float] = {}
        """When a worker was last found not to answer, unless it has answered since."""
        self._capacities = capacities
        self._threads: Counter[str] = Counter()
        self._reserved: dict[str, list[Needs]] = defaultdict(list)

    def add(self, worker: str, needs: Needs) -> None:
        self._threads[worker] += needs.threads
        if needs.reserved:
            self._reserved[worker].append(needs)

    def remove(self, worker: str, needs: Needs) -> None:
        self._threads[worker] -= needs.threads
        if needs.reserved:
            self._reserved[worker].remove(needs)

    @property
    def busy_workers(self) -> int:
        return len(+self._threads)

    def has_idle_thread(self, worker: str) -> bool:
        return self._threads[worker] < self._capacities.threads[worker]

    def offered(self, needs: Needs) -> bool:
        """Whether some worker could meet these needs, if it had nothing else to do."""
        return any(self._holds(worker, [needs]) for worker in self._capacities.threads)

    def idlest(self, workers: Collection[str], needs: Needs) -> str | None:
        """The least loaded worker with room. Only reserved needs count against that room.

        Ordinary tasks keep coming, so a task that waited for them to end would never start.
        """

        def rank(worker: str) -> tuple[float, ...]:
            share = self._threads[worker] / self._capacities.threads[worker]
            return share >= 1, self.silent_at.get(worker, 0.0), share

        if needs.reserved:
            workers = [w for w in workers if self._holds(w, [*self._reserved[w], needs])]
        return min(workers, key=rank, default=None)

    def _holds(self, worker: str, tasks: Collection[Needs]) -> bool:
        offer = self._capacities.resources.get(worker, {})
        enough = sum(needs.threads for needs in tasks) <= self._capacities.threads.get(worker, 0)
        return enough and all(n <= offer.get(name, 0) for name, n in _total(tasks).items())


def shortage(needs: Needs, settings: BackendSettings) -> tuple[str, str]:
    """The problem and its fix. Raises where all workers are alike, so that waiting is no use."""
    problem = f"No worker offers what a model asks for ({needs})"
    if settings.local:
        variable = f'DASK_DISTRIBUTED__WORKER__RESOURCES="{dict(needs.resources)}"'
        raise InputError(f"{problem}.", fix=f"If this machine has it, say so with {variable}.")
    if settings.cluster:
        fix = "Give it to the workers through `params` under cluster."
        raise InputError(f"{problem}.", fix=fix)
    return problem, "Start one with enough --nthreads and --resources"


def _total(tasks: Iterable[Needs]) -> Mapping[str, float]:
    amounts = defaultdict(list)
    for needs in tasks:
        for name, amount in needs.resources:
            amounts[name].append(amount)
    return {name: math.fsum(each) for name, each in amounts.items()}
