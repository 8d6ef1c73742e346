"""Kills drivers, Dask workers and fit processes at random, and counts what that costs.

python benchmarks/soak.py [--kills 200] [--seed 0]

Searches run in turn on the local cluster and on a scheduler with two workers, each until it is
complete. After every kill the store must still hold all that it held, and at the end the scores
must be scikit-learn's. Only processes that this script started, or their children, are killed.
"""

import random
import sqlite3
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from statistics import median
from subprocess import DEVNULL
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import click
import psutil
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import crossfold
from crossfold.cluster.settings import cores
from crossfold.runs.store.result_store import RunStore

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.clusters import Cluster
from support.commands import start, write_spec
from support.probes import Probe, fits_in
from support.waiting import alive, until

DEPTHS = list(range(1, 61))
FOLDS = 5
WORKERS = 2
LONGEST_PAUSE = 0.4
KILLS_A_SEARCH = 10
TURNS = 3

Scores = dict[int, list[float]]


class Search:
    """One run, through however many drivers it takes."""

    def __init__(self, folder: Path, cluster: Cluster | None, tally: Counter[str]) -> None:
        folder.mkdir()
        self._folder, self._cluster, self._tally = folder, cluster, tally
        self._log = folder / "fits"
        self._seen: dict[tuple[str, int], Any] = {}
        model = {"estimator": "support.probes:Probe", "params": {"log": self._log}}
        self._spec = write_spec(
            folder,
            data={"path": "sklearn:digits"},
            cv={"kind": "stratified-kfold", "n_splits": FOLDS},
            scoring=["accuracy"],
            models={"tree": model | {"grid": {"value": DEPTHS}}},
        )
        self.start()

    def start(self) -> None:
        cluster = self._cluster
        where = ("--scheduler", cluster.address) if cluster else ("--workers", WORKERS)
        with (self._folder / "errors").open("w") as errors:
            self.driver = start(
                self._folder, "run", self._spec, *where, stdout=DEVNULL, stderr=errors
            )

    def next_fit(self) -> int | None:
        """The process of the next fit to start, or None if the driver ends first."""
        before = len(fits_in(self._log))
        until(lambda: self.driver.poll() is not None or len(fits_in(self._log)) > before)
        return None if self.driver.poll() is not None else int(fits_in(self._log)[-1][3])

    def audit(self) -> None:
        now: dict[Any, Any] = {}
        # A complete run with a crashed pair continues in a second folder.
        for path in sorted(self._folder.glob("crossfold-runs/*-*/store.sqlite")):
            with closing(sqlite3.connect(path, timeout=60)) as store:
                rows = store.execute(
                    "SELECT candidate, fold, scores, fit_time, predictions FROM outcomes "
                    "WHERE status = 'ok'"
                )
                now |= {row[:2]: row[2:] for row in rows}
        self._tally["stored results lost"] += len(self._seen.keys() - now.keys())
        self._tally["stored results changed"] += sum(
            now.get(pair, result) != result for pair, result in self._seen.items()
        )
        self._seen = now

    def finish(self, expected: Scores) -> None:
        summary = self._summary()
        if summary is None or summary["pairs"]["failed"]:
            # Killed twice in a row, a fit counts as crashed, and the next run tries it again.
            self._tally["searches run again for a fit killed twice"] += 1
            self.start()
            summary = self._summary()
        assert summary, (self._folder / "errors").read_text()
        found = {c["params"]["value"]: c["scores"]["accuracy"] for c in summary["candidates"]}
        pairs = len(DEPTHS) * FOLDS
        self._tally["scores unlike scikit-learn's"] += sum(
            ours != theirs
            for d in DEPTHS
            for ours, theirs in zip(found[d], expected[d], strict=True)
        )
        self._tally.update(searches=1, pairs=pairs)
        refits = len(list(self._folder.glob("crossfold-runs/*-*/model.joblib")))
        self._tally["fits repeated"] += len(fits_in(self._log)) - pairs - refits

    def _summary(self) -> Any:
        exit_code = self.driver.wait(300)
        self.audit()
        if exit_code:
            assert "SIGKILL" in (errors := (self._folder / "errors").read_text()), errors
            return None
        return crossfold.load(self._folder / "crossfold-runs").summary


def kill_something(
    search: Search, workers: list[Any], cluster: Cluster, dice: random.Random
) -> str:
    """What was killed, if anything. `workers` is empty for a search on the local cluster."""
    kind = dice.choice(["driver", "fit process", "fit process", *["worker"] * bool(workers)])
    pause, position = dice.uniform(0, LONGEST_PAUSE), dice.randrange(WORKERS)
    if (fitting := search.next_fit()) is None:
        return ""
    time.sleep(pause)
    if search.driver.poll() is not None:
        return ""
    search.audit()
    if kind == "driver":
        search.driver.kill()
        search.driver.wait()
        search.audit()
        search.start()
    elif kind == "worker":
        workers[position].kill()
        workers[position] = cluster.start_worker()
    else:
        ours = psutil.Process().children(recursive=True)
        with suppress(StopIteration, psutil.NoSuchProcess):
            next(process for process in ours if process.pid == fitting and alive(process)).kill()
            return kind
        return ""
    return kind


def soak(root: Path, kills: int, seed: int) -> Counter[str]:
    dice, tally, expected = random.Random(seed), Counter[str](), reference_scores()
    with Cluster(root) as cluster:
        cluster.start_scheduler()
        workers = [cluster.start_worker() for _ in range(WORKERS)]
        while tally["kills"] < kills:
            remote = tally["searches"] % 2
            search = Search(root / str(tally["searches"]), cluster if remote else None, tally)
            enough = min(kills, tally["kills"] + KILLS_A_SEARCH)
            try:
                while tally["kills"] < enough and search.driver.poll() is None:
                    if kind := kill_something(search, workers if remote else [], cluster, dice):
                        tally.update(["kills", f"kills of a {kind}"])
                search.finish(expected)
            finally:
                search.driver.kill()
    return tally


def reference_scores() -> Scores:
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    search = GridSearchCV(Probe(), {"value": DEPTHS}, cv=folds, refit=False)
    results = search.fit(*load_digits(return_X_y=True)).cv_results_
    return {
        depth: [results[f"split{fold}_test_score"][at] for fold in range(FOLDS)]
        for at, depth in enumerate(DEPTHS)
    }


def storing_cost(out: Path) -> Iterator[str]:
    """On 3,000 small fits, which is as hard on the store as a search gets."""
    spent = 0.0

    def timed(method: Any) -> Any:
        def call(*arguments: Any) -> Any:
            nonlocal spent
            began = time.thread_time()
            result = method(*arguments)
            spent += time.thread_time() - began
            return result

        return call

    data = load_breast_cancer(return_X_y=True)
    grid = {
        "criterion": ["gini", "entropy"],
        "max_depth": [2, 3, 4, 5, 6, 7, 8, 10, 12, None],
        "min_samples_split": [2, 5, 10, 20, 40],
        "min_samples_leaf": [1, 2, 4, 6, 10, 20],
    }
    models = {"tree": {"estimator": "sklearn.tree.DecisionTreeClassifier", "grid": grid}}
    with patch.multiple(RunStore, record=timed(RunStore.record), commit=timed(RunStore.commit)):
        began = time.perf_counter()
        crossfold.run({"data": {"path": "sklearn:breast_cancer"}, "models": models}, out=out)
    whole = (time.perf_counter() - began) * cores()
    yield f"store's CPU time: {spent:.2f} s of {whole:.1f} core-seconds ({spent / whole:.1%})"

    def seconds(folder: Path | None) -> float:
        began = time.perf_counter()
        crossfold.GridSearchCV(DecisionTreeClassifier(random_state=0), grid, out=folder).fit(*data)
        return time.perf_counter() - began

    extra = median(seconds(out / str(turn)) / seconds(None) - 1 for turn in range(TURNS))
    yield f"GridSearchCV's wall time with out= against without: {extra:+.1%} (median of {TURNS})"


@click.command(help=__doc__)
@click.option("--kills", default=200, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(kills: int, seed: int) -> None:
    # In the current folder, since the temporary one may be in memory, where syncs are free.
    with TemporaryDirectory(prefix="soak-", dir=Path.cwd()) as root:
        for line in storing_cost(Path(root, "timed")):
            click.echo(line)
        tally = soak(Path(root), kills, seed)
    for name, number in sorted(tally.items()):
        click.echo(f"{name}: {number}")
    harm = ("stored results lost", "stored results changed", "scores unlike scikit-learn's")
    sys.exit(any(tally[name] for name in harm))


if __name__ == "__main__":
    main()
