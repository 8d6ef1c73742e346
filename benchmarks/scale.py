"""Many pairs, large data and many workers: `python benchmarks/scale.py --help`."""

import json
import logging
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import psutil
from distributed import Client, LocalCluster
from sklearn.base import BaseEstimator

from crossfold import GridSearchCV
from markdown import Table
from processes import measure

FOLDS = 5
MB = 2**20


@click.group()
def main() -> None:
    """Each command prints one table."""


@main.command()
@click.argument("sizes", nargs=-1, type=int)
def pairs(sizes: tuple[int, ...]) -> None:
    """Trivial pairs through the command line, store and all (default: 100,000 and 1,000,000)."""
    table = Table(["pairs", "first result", "whole run", "pairs a second", "driver's peak"], 9)
    for size in sizes or (100_000, 1_000_000):
        grid = {"constant": {"linear": [0, 300], "n": size // FOLDS}}
        model = {"estimator": "DummyRegressor", "params": {"strategy": "constant"}, "grid": grid}
        spec = {"data": {"path": "sklearn:diabetes"}, "models": {"constant": model}}
        with TemporaryDirectory() as folder:
            Path(folder, "spec.yaml").write_text(json.dumps(spec))
            first, whole, peak = _follow(Path(folder))
        cells = [f"{first:.1f} s", f"{whole:.0f} s", f"{size / whole:,.0f}", f"{peak / MB:.0f} MB"]
        table.print_row([f"{size:,}", *cells])


def _follow(folder: Path) -> tuple[float, float, int]:
    """Seconds to the first stored result and to the exit, and the driver's largest memory."""
    start, first, peak = time.perf_counter(), np.inf, 0
    command = [sys.executable, "-m", "crossfold", "run", "spec.yaml"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, psutil.Process(run.pid).memory_info().rss)
            for store in folder.glob("*/*/store.sqlite") if first == np.inf else ():
                with suppress(sqlite3.Error), closing(sqlite3.connect(store)) as db:
                    if db.execute("SELECT 1 FROM outcomes LIMIT 1").fetchone():
                        first = time.perf_counter() - start
            time.sleep(0.1)
    if run.returncode:
        raise click.ClickException(f"The run exited with {run.returncode}.")
    return first, time.perf_counter() - start, peak


class Sleeper(BaseEstimator):
    def __init__(self, seconds: float = 0.0, number: int = 0) -> None:
        self.seconds = seconds
        self.number = number

    def fit(self, X: Any, y: Any = None) -> "Sleeper":
        self.start_ = time.time()
        time.sleep(self.seconds)
        return self


def _times(model: Sleeper, X: Any, y: Any = None) -> dict[str, float]:
    return {"start": model.start_, "seconds": model.seconds, "end": time.time()}


@contextmanager
def _cluster(workers: int, threads: int) -> Iterator[Client]:
    """Worker processes that talk to their scheduler over TCP, on loopback."""
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        memory_limit=0,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.ERROR,
    )
    with cluster, Client(cluster) as client:
        yield client


@main.command()
@click.argument("counts", nargs=-1, type=int)
@click.option("--each", default=4, show_default=True, help="Candidates for each slot.")
def slots(counts: tuple[int, ...], each: int) -> None:
    """The share of slot time that sleeping fits use (default: 64 and 256 slots)."""
    table = Table(["slots", "durations", "pairs", "first fit to last", "whole call"], 5)
    for count in counts or (64, 256):
        skewed = np.random.default_rng(0).lognormal(0, 1, each * count).clip(max=8)
        with _cluster(4, count // 4) as client:
            for name, durations in (
                ("even", np.full(each * count, 2.0)),
                ("skewed", 1.25 * skewed),
            ):
                grid = [{"seconds": [float(s)], "number": [n]} for n, s in enumerate(durations)]
                search = GridSearchCV(Sleeper(), grid, scoring=_times, refit=False, client=client)
                start = time.time()
                results = search.fit(np.zeros((FOLDS, 1))).cv_results_
                whole = time.time() - start
                starts, ends = (
                    [results[f"split{fold}_test_{side}"] for fold in range(FOLDS)]
                    for side in ("start", "end")
                )
                busy = FOLDS * results["mean_test_seconds"].sum() / count
                shares = [f"{busy / span:.1%}" for span in (np.max(ends) - np.min(starts), whole)]
                table.print_row([str(count), name, f"{FOLDS * len(grid):,}", *shares])


@main.command()
def tasks() -> None:
    """The processor time of one Dask task in the driver and scheduler, which share a process."""
    with _cluster(2, 4) as client:
        grid = {"number": list(range(400))}
        search = GridSearchCV(Sleeper(), grid, scoring=_times, refit=False, client=client)
        start = time.process_time()
        search.set_params(share=False).fit(np.zeros((FOLDS, 1)))
        click.echo(f"{(time.process_time() - start) / (400 * FOLDS) * 1000:.2f} ms a task")


_LARGE_SEARCH = """
import numpy as np, {module}
from sklearn.dummy import DummyRegressor
X = np.ones(({rows}, 128))
grid = dict(constant=list(range(20)))
{module}.GridSearchCV(DummyRegressor(strategy="constant"), grid, n_jobs=-1).fit(X, X[:, 0])
"""


@main.command()
@click.option("--megabytes", default=1024, show_default=True)
def data(megabytes: int) -> None:
    """The copies that are made of a large array, on this machine and on a cluster."""
    rows = megabytes * MB // (128 * 8)
    table = Table(["on this machine", "time", "peak of all processes"], 23)
    for module in ("sklearn.model_selection", "crossfold"):
        run = measure(
            [sys.executable, "-c", _LARGE_SEARCH.format(module=module, rows=rows)], Path()
        )
        if run.exit_code:
            raise click.ClickException(run.stderr)
        table.print_row([module, f"{run.seconds:.1f} s", f"{run.peak_bytes / MB:,.0f} MB"])
    with _cluster(2, 1) as client:
        grid = {"seconds": [0.5], "number": list(range(8))}
        before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        search = GridSearchCV(Sleeper(), grid, scoring=_times, refit=False, client=client)
        search.fit(np.random.default_rng(0).random((rows, 128)))
        sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before
    click.echo(f"\nWith two workers, {sent / MB / megabytes:.2f} times the data crossed loopback.")


if __name__ == "__main__":
    main()
