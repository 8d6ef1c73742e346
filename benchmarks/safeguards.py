"""Hits, false alarms and cost of the safeguards: `python benchmarks/safeguards.py --help`."""

import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from scipy import sparse

from crossfold.data.dataset import Dataset
from crossfold.data.folds.leaks import find_leaks
from crossfold.data.load import load_dataset
from crossfold.errors import InputError
from crossfold.spec.options import DataOptions
from markdown import Table

FILES: dict[str, dict[str, Any]] = {
    "titanic.csv": {"target": "Survived"},
    "olivetti.npz": {},
    "adult.csv": {"target": -1},
    "california.csv": {"target": "median_house_value"},
    "diamonds.csv": {"target": "price"},
    "bike_hour.csv": {"target": "cnt"},
    "wine_white.csv": {"target": "quality"},
    "bank.csv": {"target": "y"},
    "sms_spam.tsv": {"target": 0},
    "parkinsons.csv": {"target": "total_UPDRS", "drop": "motor_UPDRS"},
    "mammography.csv": {"target": -1},
    "spambase.csv": {"target": -1},
    "penguins.csv": {"target": "species"},
    "energy.xlsx": {"target": "Y1", "drop": "Y2"},
    "credit_g.arff": {"target": "class"},
    "heart_scale.svm": {},
    "messy_air_quality.csv": {"target": "C6H6(GT)", "missing": -200},
    "messy_beer.csv": {"target": -1},
    "messy_seoul_bike.csv": {"target": "Rented Bike Count"},
    "messy_fires.csv": {"target": "Classes"},
    "repeated_subjects.csv": {"target": "ill"},
    "time_order.csv": {"target": "price"},
    "copies_and_repriced.csv": {"target": "price"},
    "copies_text_plus_sparse_column.csv": {"target": "label"},
    "id_running_number.csv": {"target": "y"},
    "id_one_repeat.csv": {"target": "y"},
    "leak_by_gaps_date.csv": {"target": "sold"},
    "leak_by_gaps_text.csv": {"target": "sold"},
}

Random = np.random.Generator
Made = tuple[pd.DataFrame, np.ndarray]


def plain(rng: Random, n: int) -> Made:
    X = pd.DataFrame(rng.normal(size=(n, 4)).round(3), columns=list("abcd"))
    return X, (X.a + X.b * X.c / 2 + rng.normal(size=n)).to_numpy()


def days(numbers: np.ndarray) -> np.ndarray:
    return np.datetime64("2000-01-01", "s") + numbers * np.timedelta64(1, "D")


def members(rng: Random, n: int, fewest: int) -> np.ndarray:
    """Each row's group, of `fewest` or more groups of uneven size."""
    count = int(np.exp(rng.uniform(np.log(fewest), np.log(n / 4))))
    return np.sort(rng.choice(count, n, p=rng.dirichlet(np.full(count, 8))))


def subjects(rng: Random, n: int) -> Made:
    (X, y), who = plain(rng, n), members(rng, n, 12)
    traits = rng.normal(size=(n, 5))[who]
    return (X / 4 + traits[:, :4]).assign(key=who), y / 4 + traits[:, 4]


def shops(rng: Random, n: int) -> Made:
    (X, y), who = plain(rng, n), members(rng, n, 35)
    return X.assign(key=[f"s{each}" for each in who]), y + rng.normal(0, 1.5, n)[who]


def walk(rng: Random, n: int) -> Made:
    X, y = plain(rng, n)
    return X.assign(key=days(np.arange(n))), y / 2 + rng.normal(size=n).cumsum()


def panel(rng: Random, n: int) -> Made:
    X, _ = plain(rng, n)
    prices = rng.normal(size=(n // 10, 10)).cumsum(axis=0) + rng.normal(0, 5, 10)
    return X.assign(key=days(np.arange(n) // 10), stock=np.arange(n) % 10), prices.ravel()


def numbered_days(rng: Random, n: int) -> Made:
    (X, y), day = plain(rng, n), np.arange(n) // 4
    return X.assign(key=day), y / 2 + rng.normal(size=n).cumsum()[day]


def copies(rng: Random, n: int) -> Made:
    X, y = plain(rng, n)
    n_copies = int(n * rng.uniform(0.15, 0.5))
    rows = np.r_[np.arange(n - n_copies), rng.integers(n - n_copies, size=n_copies)]
    return X.iloc[rows], y[rows]


def running_number(rng: Random, n: int) -> Made:
    X, y = plain(rng, n)
    return X.iloc[y.argsort()].assign(key=np.arange(n) + rng.integers(10**6)), np.sort(y)


def giveaway(rng: Random, n: int) -> Made:
    X, y = plain(rng, n)
    return X.assign(key=np.exp(y)), y


def sorted_by_target(rng: Random, n: int) -> Made:
    X, y = plain(rng, n)
    return X.iloc[y.argsort()], np.sort(y)


def idle_keys(rng: Random, n: int) -> Made:
    X, y = plain(rng, n)
    return X.assign(key=members(rng, n, 12), date=days(np.arange(n))), y


def measurements(rng: Random, n: int) -> Made:
    X, y = plain(rng, n)
    age, hour = rng.integers(18, 80, n), rng.integers(24, size=n)
    return X.assign(age=age, hour=hour), y + age / 15 + 2 * np.sin(hour / 24 * 2 * np.pi)


def category(rng: Random, n: int) -> Made:
    (X, y), kind = plain(rng, n), rng.integers(rng.integers(3, 13), size=n)
    return X.assign(key=[f"k{each}" for each in kind]), y + rng.normal(0, 1.5, 13)[kind]


def birth_dates(rng: Random, n: int) -> Made:
    (X, y), born = plain(rng, n), rng.integers(20_000, size=n)
    return X.assign(key=days(-born)), y + born / 4000


def few_values(rng: Random, n: int) -> Made:
    X = pd.DataFrame(rng.integers(3, size=(n, 5)), columns=list("abcde"))
    return X, (X.a * X.b - X.c + rng.normal(size=n) / 2).to_numpy()


# A maker of data, and the kind of safeguard that it calls for.
GENERATED: dict[Callable[[Random, int], Made], str | None] = {
    subjects: "groups",
    shops: "groups",
    walk: "time",
    panel: "time",
    numbered_days: "time",
    copies: "copies",
    running_number: "left-out",
    giveaway: "left-out",
    **dict.fromkeys(
        [plain, sorted_by_target, idle_keys, measurements, category, birth_dates, few_values]
    ),
}


def as_dataset(X: Any, y: np.ndarray, classes: bool = False) -> Dataset:
    task: Any = "classification" if classes else "regression"
    return Dataset("made", X, y > np.median(y) if classes else y, "y", task, np.arange(len(y)))


def large(rng: Random) -> Iterator[tuple[str, Dataset]]:
    yield "1,000,000 x 5, in groups", as_dataset(*subjects(rng, 1_000_000))
    yield "1,000,000 x 6, a panel", as_dataset(*panel(rng, 1_000_000))
    y = rng.normal(size=20_000)
    yield "500 x 20,000", as_dataset(pd.DataFrame(rng.normal(size=(500, 20_000))), y[:500])
    yield "2,000 x 2,000 counts", as_dataset(pd.DataFrame(rng.poisson(50, (2000, 2000))), y[:2000])
    rows = np.arange(20_000) % 15_000
    texts = [" ".join(map(str, words)) for words in rng.integers(9999, size=(15_000, 99))]
    yield "20,000 texts, with copies", as_dataset(pd.DataFrame({"text": texts}), y).take(rows)
    X = sparse.random_array((15_000, 1_000_000), density=1e-4, rng=rng, format="csr")
    yield "20,000 x 1,000,000 sparse, with copies", as_dataset(X, y).take(rows)


def print_found(table: Table, name: str, data: Dataset) -> None:
    start = time.process_time()
    leaks = find_leaks(data)
    spent = time.process_time() - start
    found = ", ".join(f"{leak.kind} {leak.column or ''}".strip() for leak in leaks)
    table.print_row([name, f"{spent:.2f} s", found or "nothing"])


@click.command()
@click.argument("folders", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--seeds", default=3, help="Seeds for each size, task and row order.")
@click.option("--sizes/--no-sizes", default=True, help="Time tall, wide, text and sparse data.")
def main(folders: tuple[Path, ...], seeds: int, sizes: bool) -> None:
    """Print what the checks find in the known files of FOLDERS, and in generated data."""
    find_leaks(as_dataset(*walk(np.random.default_rng(0), 100)))  # A run imports all this anyway.
    table = Table(["data", "CPU time", "found"], 38)
    for folder, (name, options) in product(folders, FILES.items()):
        if (path := folder / name).exists():
            try:
                print_found(table, name, load_dataset(DataOptions(path=str(path), **options)))
            except InputError:
                table.print_row([name, "", "cannot be read"])
    for name, data in large(np.random.default_rng(0)) if sizes else ():
        print_found(table, name, data)
    print()
    table = Table(["generated", "calls for", "data sets", "hits", "false alarms"], 18)
    settings = list(product(range(seeds), (200, 1000, 5000), (False, True), (False, True)))
    for make, wanted in GENERATED.items() if seeds else ():
        hits = alarms = 0
        for number, (_, n_rows, classes, shuffled) in enumerate(settings):
            rng = np.random.default_rng(number)
            data = as_dataset(*make(rng, n_rows), classes)
            data = data.take(rng.permutation(n_rows)) if shuffled else data
            kinds = {leak.kind for leak in find_leaks(data)}
            hits, alarms = hits + (wanted in kinds), alarms + bool(kinds - {wanted})
        counts = [len(settings), hits if wanted else "", alarms]
        table.print_row([make.__name__, wanted or "nothing", *map(str, counts)])


if __name__ == "__main__":
    main()
