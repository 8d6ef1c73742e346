"""Runs a library call on the engine, with a store if it has an `out` folder."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from crossfold.api.failures import raise_if_fatal
from crossfold.cluster.backend import Backend
from crossfold.data.locations import local_path
from crossfold.errors import InputError
from crossfold.models.candidates import Candidate
from crossfold.search.engine.engine import Engine, Progress
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold.text import seconds
from crossfold_workers.job import Job
from crossfold_workers.messages import Outcome
from crossfold_workers.seeding import Seed, draw_seed, generators_kept, seed_generators


@dataclass(frozen=True)
class Session:
    """Where and how one call runs."""

    n_jobs: int | None
    client: Any
    out: str | os.PathLike[str] | None
    fit_timeout: float | str | None
    share: bool
    error_score: float | str

    def __post_init__(self) -> None:
        if self.out is not None:
            local_path(self.out)

    @contextmanager
    def repeatable(self) -> Iterator[None]:
        """With `out`, unseeded splitters and samplers draw what they drew there the first time."""
        if self.out is None:
            yield
            return
        seed = self._seed
        with generators_kept():
            seed_generators(seed, 0, "splitters and samplers")
            yield

    @contextmanager
    def engine(
        self,
        job: Job,
        candidates: Sequence[Candidate],
        on_outcome: Callable[[Candidate, Outcome], None] | None = None,
        outline: Mapping[str, Any] = {},
    ) -> Iterator[Engine]:
        """`outline` has further facts for the run's summary."""
        timeout = None if self.fit_timeout is None else seconds(self.fit_timeout)
        backend = Backend.for_n_jobs(self.n_jobs, self.client, timeout)
        job = replace(job, seed=self._seed)
        fingerprint = Fingerprint()

        def watch(progress: Progress) -> None:
            for candidate, outcome in progress.news:
                raise_if_fatal(outcome, self.error_score)
                if on_outcome:
                    on_outcome(candidate, outcome)

        with backend.prepared(), ExitStack() as resources:
            keeper = None
            if self.out is not None:
                from crossfold.runs.records import RunInfo
                from crossfold.runs.store.result_store import identify, open_run

                run = open_run(
                    Path(self.out),
                    candidates[0].model.name,
                    job,
                    identify(candidates, fingerprint),
                    fingerprint,
                    fit_timeout=timeout,
                    retry_failed=self.error_score == "raise",
                )
                keeper = resources.enter_context(run)
                metrics = [metric.name for metric in job.metrics if metric.name]
                info = RunInfo(
                    kind="python",
                    metrics=metrics,
                    n_folds=len(job.folds),
                    n_candidates=len(candidates),
                    ranked_by=outline.get("ranked_by"),
                    awaits_choice="choice" in outline,
                )
                keeper.begin(info)
            engine = Engine(
                job, fingerprint, backend.connect, share=self.share, keeper=keeper, watch=watch
            )
            yield resources.enter_context(engine)

    def store_choice(self, engine: Engine, winner: Candidate, mean: float, std: float) -> None:
        """Make the folder, if there is one, name the winner that the search chose."""
        if self.out is None:
            return
        from crossfold.runs.store.result_store import RunStore

        keeper = engine.results.keeper
        assert isinstance(keeper, RunStore)
        choice = {"position": list(engine.results.keys).index(winner), "mean": mean, "std": std}
        keeper.amend(choice=choice)

    @cached_property
    def _seed(self) -> Seed:
        """Drawn from the caller's generators. A folder keeps its first, so that it can resume."""
        drawn = draw_seed()
        if self.out is None:
            return drawn
        from crossfold.runs.store.files import write_text

        path = Path(self.out, "seed")
        try:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                write_text(path, " ".join(map(str, drawn)))
            return tuple(map(int, path.read_text().strip().split(" ")))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot use {path}: {error}. Choose another `out` folder.") from error
