"""Reads the public data files, at any number of rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

ORIGINS = {
    "adult.csv": "adult.data of the Adult data set, UCI Machine Learning Repository",
    "bank.csv": "bank.csv of the Bank Marketing data set, UCI Machine Learning Repository",
    "california.csv": "datasets/housing/housing.csv of github.com/ageron/handson-ml2",
    "diamonds.csv": "data-raw/diamonds.csv of github.com/tidyverse/ggplot2",
    "sms_spam.tsv": "SMSSpamCollection of the SMS Spam Collection, UCI Machine Learning Repository",
    "spambase.csv": "spambase.data of the Spambase data set, UCI Machine Learning Repository",
    "titanic.csv": "train.csv of Kaggle's Titanic competition",
}
FEWEST_ROWS = 200
SWAPPED_CELLS = 0.1
RELATIVE_NOISE = 0.01

Rows = tuple[Any, Any]
"""X and y."""


@dataclass(frozen=True)
class Data:
    """A folder of the files in `ORIGINS`. Each method gives `rows` (default: all) times `scale`."""

    folder: Path
    scale: float

    def adult(self, rows: int | None = None) -> Rows:
        table = self._read("adult.csv", header=None, skipinitialspace=True).add_prefix("c")
        X, y = self._draw(table, "c14", rows)
        return X, (y == ">50K").to_numpy(int)

    def bank(self, rows: int | None = None) -> Rows:
        X, y = self._draw(self._read("bank.csv", sep=";"), "y", rows)
        return X, (y == "yes").to_numpy(int)

    def diamonds(self, rows: int | None = None, target: str = "price") -> Rows:
        X, y = self._draw(self._read("diamonds.csv"), target, rows)
        return X, y.to_numpy()

    def houses(self, rows: int | None = None) -> Rows:
        X, y = self._draw(self._read("california.csv").dropna(), "median_house_value", rows)
        return X.iloc[:, :8].to_numpy(), y.to_numpy() / 1e5

    def messages(self, rows: int | None = None) -> Rows:
        X, y = self._draw(self._read("sms_spam.tsv", sep="\t", header=None, quoting=3), 0, rows)
        return X[1].tolist(), (y == "spam").to_numpy(int)

    def spam(self, rows: int | None = None) -> Rows:
        X, y = self._draw(self._read("spambase.csv", header=None), 57, rows)
        return X.to_numpy(), y.to_numpy()

    def titanic(self) -> Rows:
        X, y = self._draw(self._read("titanic.csv"), "Survived", None)
        return X, y.to_numpy()

    def _read(self, name: str, **options: Any) -> pd.DataFrame:
        if not (path := self.folder / name).is_file():
            raise click.ClickException(f"{path} is missing. Save there {ORIGINS[name]}.")
        return pd.read_csv(path, **options)

    def _draw(self, table: pd.DataFrame, target: str | int, rows: int | None) -> Rows:
        """Shuffled rows: the file's own as far as they go, and then noisy copies of them."""
        wanted = max(round((rows or len(table)) * self.scale), FEWEST_ROWS)
        drawn = table.sample(min(wanted, len(table)), random_state=0, ignore_index=True)
        if wanted > len(table):
            copies = _noisy_copies(table, target, wanted - len(table))
            drawn = pd.concat([drawn, copies]).sample(frac=1, random_state=0, ignore_index=True)
        return drawn.drop(columns=target), drawn[target]


def _noisy_copies(table: pd.DataFrame, target: str | int, rows: int) -> pd.DataFrame:
    """Zeros, whole numbers and categories stay what they are, and floats gain distinct values."""
    rng = np.random.default_rng(0)
    copies = table.sample(rows, replace=True, random_state=rng, ignore_index=True)
    for name in table.columns.drop(target):
        others = table[name].sample(rows, replace=True, random_state=rng, ignore_index=True)
        copies[name] = copies[name].mask(rng.random(rows) < SWAPPED_CELLS, others)
        if pd.api.types.is_float_dtype(table[name]):
            copies[name] *= rng.normal(1, RELATIVE_NOISE, rows)
    return copies


def dummies(X: Any, y: Any) -> Rows:
    return pd.get_dummies(X, drop_first=True, dtype=float), y


def standardised(X: Any, y: Any) -> Rows:
    return StandardScaler().fit_transform(X), y


def products(X: Any, y: Any) -> Rows:
    """Adds the products of all pairs of columns, so that a small grid takes long enough to time."""
    X = PolynomialFeatures(interaction_only=True, include_bias=False).fit_transform(X)
    return X[:, X.any(axis=0)], y
