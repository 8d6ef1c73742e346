"""Points out, before any fit, what would inflate or break a score."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from crossfold.data.dataset import Dataset
from crossfold.data.folds.cutting import RowCodes
from crossfold.data.folds.splits import Splits
from crossfold_workers.job import Fold, Indices

_ROWS_TO_VISIT = 5_000_000

_FEWEST_ROWS = 3
_SMALLEST_SHARE = 0.01

Array = NDArray[Any]

_SAMPLE_VALUES = 400_000
_SPARSE_COLUMNS = 200
_SUM_COLUMNS = 100
_FEWEST_CHANCES = 12
_MISTAKES_ALLOWED = 0.02
_ADVICE = "Unless that is known when predicting, the score is too high: use --drop or data.drop."


def find_hazards(splits: Splits) -> list[str]:
    # Each fold takes a pass over the rows, so of very many folds an even sample is examined.
    affordable = max(20, _ROWS_TO_VISIT // len(splits.train))
    folds = splits.folds[:: 1 + (len(splits.folds) - 1) // affordable]
    return [
        *_find_duplicates(splits.train, splits.test, folds),
        *_find_giveaways(splits.train),
        *_find_shared_with_test_set(splits),
        *(() if splits.test is None else _find_unlike_training(splits.train, splits.test)),
        *(_find_scarce_classes(splits, folds) if splits.train.task == "classification" else ()),
    ]


def _find_shared_with_test_set(splits: Splits) -> list[str]:
    train, test = splits.train, splits.test
    if test is None or train.groups is None or test.groups is None or train.time is not None:
        return []
    shared = sorted(set(train.groups.tolist()) & set(test.groups.tolist()), key=str)
    message = f"The test set shares groups with the training data ({_some(shared)})."
    return [f"{message} Its score will not hold for new groups."] if shared else []


def _find_unlike_training(train: Dataset, test: Dataset) -> list[str]:
    found = []
    if train.task == "classification" and (unseen := ~pd.Index(test.y).isin(train.y)).any():
        found.append(
            f"{unseen.sum():,} of {len(test):,} test rows have labels that no training row has: "
            f"{_some(np.unique(test.y[unseen]))}. They cannot be predicted. Check their spelling."
        )
    if train.time is not None and test.time is not None:
        comparable = (train.time.dtype.kind == "M") == (test.time.dtype.kind == "M")
        if comparable and (early := int((test.time < train.time.max()).sum())):
            found.append(
                f"{early:,} of {len(test):,} test rows lie before the last training row in time, "
                "so the test score comes from a model that has seen their future."
            )
    return found


def _find_scarce_classes(splits: Splits, folds: list[Fold]) -> list[str]:
    codes, classes = pd.factorize(splits.train.y, sort=True)
    counts = np.bincount(codes)
    tested = np.array([np.bincount(codes[f.test], minlength=len(classes)) for f in folds])
    trained = np.array([np.bincount(codes[f.train], minlength=len(classes)) for f in folds])
    # Repeats add folds, but do not spread a class more thinly.
    n_folds = min(len(splits.folds), round(len(codes) / tested.sum(axis=1).mean()))
    is_rare = counts < (2 if splits.single_rows else n_folds)
    found = []
    if is_rare.any():
        found.append(
            f"Some classes have fewer rows than there are folds: {_some(classes[is_rare])} "
            f"(the smallest has {counts.min()}). Merge or drop them, or use fewer folds."
        )
    unseen = (trained == 0) & (tested > 0) & ~is_rare
    expected = np.outer(tested.sum(axis=1), counts / len(codes))
    unscored = (tested == 0) & (expected >= 1) & ~is_rare
    if unseen.any():
        found.append(
            f"Some folds lack classes to train on: {_some(classes[unseen.any(axis=0)])}. "
            "Rows of those classes cannot be predicted there, which lowers every score."
        )
    elif unscored.any():
        found.append(
            f"Some folds lack classes to score: {_some(classes[unscored.any(axis=0)])}. "
            "Metrics such as ROC AUC and recall are undefined or skewed there."
        )
    return found


def _some(labels: Iterable[object]) -> str:
    names = [repr(str(label)) for label in labels]
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _find_duplicates(train: Dataset, test: Dataset | None, folds: list[Fold]) -> list[str]:
    """Warnings of identical rows on both sides of a split."""
    parts = [train] if test is None else [train, test]
    n_rows = sum(map(len, parts))
    alike = _match(_columns(parts), n_rows)
    if not (n_alike := _count_repeats(alike)):
        return []
    y = pd.concat([pd.Series(part.y) for part in parts]).array
    same = _match([alike, y], n_rows)
    # Rows that are alike by coincidence often differ in their target, and copies do not.
    if _count_repeats(same) < 0.9 * n_alike:
        return []
    splits = {"validation": [(fold.train, fold.test) for fold in folds]}
    if test is not None:
        splits["test set"] = [(np.arange(len(train)), np.arange(len(train), n_rows))]
    found = []
    for name, pairs in splits.items():
        seen = np.concatenate([np.isin(same[b], same[a], kind="table") for a, b in pairs])
        if seen.sum() >= _FEWEST_ROWS and seen.mean() >= _SMALLEST_SHARE:
            found.append(
                f"{seen.mean():.0%} of the {name} rows are identical to a training row. If they "
                "are copies the score is too high: remove the duplicates, or group them."
            )
    return found if found and not _is_coincidence(parts, n_alike) else []


def _is_coincidence(parts: list[Dataset], n_repeats: int) -> bool:
    """Whether the columns have so few values that rows repeat anyway."""
    n_rows, X = sum(map(len, parts)), parts[0].X
    if sparse.issparse(X) or X.shape[1] == 1:
        return n_repeats > 0.6 * n_rows
    rng = np.random.default_rng(0)
    shuffled = (column[rng.permutation(n_rows)] for column in _columns(parts))
    return 2 * _count_repeats(_match(shuffled, n_rows)) > n_repeats


def _columns(parts: list[Dataset]) -> Iterator[Any]:
    first = parts[0].X
    if sparse.issparse(first):
        mix = np.random.default_rng(0).random(first.shape[1])
        yield np.concatenate([part.X @ mix for part in parts])
    elif isinstance(first, pd.DataFrame):
        for name in first:
            yield pd.concat([part.X[name] for part in parts]).array
    else:
        tables = [part.X.reshape(len(part), -1) for part in parts]
        for position in range(tables[0].shape[1]):
            yield np.concatenate([table[:, position] for table in tables])


def _match(columns: Iterable[Any], n_rows: int) -> Indices:
    """A code that equal rows share. A row is dropped as soon as it differs from all others."""
    rows, codes = np.arange(n_rows), np.zeros(n_rows, np.int64)
    for column in columns:
        values, distinct = pd.factorize(column[rows])
        codes = pd.factorize(codes * (len(distinct) + 1) + values + 1)[0]
        repeated = np.bincount(codes)[codes] > 1
        rows, codes = rows[repeated], codes[repeated]
        if not len(rows):
            break
    matched = np.arange(n_rows, 2 * n_rows)
    matched[rows] = codes
    return matched


def _count_repeats(codes: Indices) -> int:
    return len(codes) - int(np.count_nonzero(np.bincount(codes)))


def _find_giveaways(data: Dataset) -> list[str]:
    """Warnings of features that give the target away, judged from a sample of the rows."""
    originals = np.arange(len(data)) if data.augmented_from is None else RowCodes.of(data).originals
    size = min(len(originals), 2000, max(300, _SAMPLE_VALUES // max(data.X.shape[1], 1)))
    # In random order, so that a file sorted by its target does not show through ties.
    sample = data.take(np.random.default_rng(0).choice(originals, size, replace=False))
    names, values, is_number = _as_numbers(sample.X)
    is_regression = data.task == "regression"
    y = sample.y.astype(np.float64) if is_regression else pd.factorize(sample.y)[0]
    alone = names[_predicts_alone(values, is_number, y, is_regression)]
    if len(alone):
        more = f" So do {len(alone) - 1} more: {_join(alone[1:6], ', ')}." if len(alone) > 1 else ""
        return [f"The feature {_join(alone[:1], '')} alone gives the target away.{more} {_ADVICE}"]
    usable = is_number & np.isfinite(values).all(axis=1)
    if is_regression and len(terms := names[usable][_terms_of_sum(values[usable], y)]):
        return [f"The features {_join(terms, ' and ')} add up to the target. {_ADVICE}"]
    return []


def _join(names: Array, separator: str) -> str:
    return separator.join(repr(str(name)) for name in names)


def _as_numbers(X: Any) -> tuple[Array, Array, Array]:
    """Names, columns x rows with gaps as infinity, and which columns were numbers before."""
    if sparse.issparse(X):
        fullest = np.argsort(-np.asarray((X != 0).sum(axis=0)).ravel())[:_SPARSE_COLUMNS]
        X = pd.DataFrame(X.tocsr()[:, fullest].toarray(), columns=fullest)
    elif not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(X.reshape(len(X), -1))
    is_number = np.array([dtype.kind in "biuf" for dtype in X.dtypes], dtype=bool)
    values = np.empty(X.shape[::-1])
    values[is_number] = X.loc[:, is_number].to_numpy(np.float64, na_value=np.inf).T
    for position in np.flatnonzero(~is_number):
        values[position] = pd.factorize(X.iloc[:, position])[0]
    return X.columns.to_numpy(), values, is_number


def _predicts_alone(values: Array, is_number: Array, y: Array, is_regression: bool) -> Array:
    """Sort the rows by each column, and see whether neighbours agree on the target."""
    order = values.argsort(axis=1, kind="stable")
    ordered, targets = np.take_along_axis(values, order, axis=1), y[order]
    tied, changes = ordered[:, 1:] == ordered[:, :-1], targets[:, 1:] != targets[:, :-1]
    shares = np.unique_counts(y).counts / len(y)
    chance = 1 - (shares**2).sum()
    is_lookup = _far_below_chance((changes & tied).sum(axis=1), tied.sum(axis=1) * chance)
    # A column with a value of its own for most rows is no lookup table; its ties are copies.
    is_lookup &= tied.mean(axis=1) > 0.8 if len(y) > 1 else False
    if is_regression:
        ranks = pd.Series(y).rank().to_numpy() - (len(y) + 1) / 2
        places = np.arange(len(y)) - (len(y) - 1) / 2
        perfect = np.sort(ranks) @ places
        in_order = (abs(ranks[order] @ places) > 0.999 * perfect) & (
            len(y) * chance >= _FEWEST_CHANCES
        )
    else:
        unavoidable = len(shares) - 1
        in_order = _far_below_chance(
            changes.sum(axis=1) - unavoidable, len(y) * chance - unavoidable
        )
    return np.asarray(is_lookup | (is_number & in_order))


def _far_below_chance(mistakes: Array, by_chance: Any) -> Array:
    return np.asarray((by_chance >= _FEWEST_CHANCES) & (mistakes <= _MISTAKES_ALLOWED * by_chance))


def _terms_of_sum(values: Array, y: Array) -> Array:
    """Positions of two or three columns of which the target is exactly a weighted sum."""
    none = np.arange(0)
    if not 2 <= len(values) <= min(_SUM_COLUMNS, len(y) // 3) or np.ptp(y) == 0:
        return none
    columns = values - values.mean(axis=1, keepdims=True)
    columns /= np.maximum(abs(columns).max(axis=1, keepdims=True), np.finfo(float).tiny)
    target = (y - y.mean()) / y.std()
    weights = np.linalg.lstsq(columns @ columns.T, columns @ target)[0]
    terms = np.flatnonzero(abs(weights) > 1e-4)
    is_exact = abs(weights @ columns - target).max() < 1e-5
    return terms if is_exact and 2 <= len(terms) <= 3 else none
