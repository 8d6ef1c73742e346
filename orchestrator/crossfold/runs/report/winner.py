"""Where the winner goes wrong, from its out-of-fold predictions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from crossfold.runs.report.charts import MOST_DOTS, SIDE, Axis, Chart, HeatMap, Plane, sample
from crossfold.runs.summary.effects import Floats
from crossfold.runs.summary.wording import NumberFormat, count
from crossfold.runs.writing import FORMULA_GUARD

_MOST_CLASSES = 15
_MOST_CURVES = 6
_WORST_KEPT = 300


def winner_charts(path: Path, task: str) -> list[Chart | HeatMap]:
    """Empty if the predictions are gone or unreadable: the rest of the report still stands."""
    kind = pa.string() if task == "classification" else pa.float64()
    try:
        with path.open("rb") as file:
            table = csv.read_csv(
                file,
                parse_options=csv.ParseOptions(newlines_in_values=True),
                convert_options=csv.ConvertOptions(
                    column_types={"actual": kind, "prediction": kind, "id": pa.string()}
                ),
            )
    except (OSError, pa.ArrowInvalid):
        return []
    if not len(table) or "actual" not in table.column_names:
        return []
    return list(_of_classes(table) if task == "classification" else _of_numbers(table))


def roc_curve(is_positive: NDArray[np.bool_], scores: Floats) -> tuple[Floats, Floats, float]:
    """False and true positive rates, and the area. scikit-learn takes a second to import."""
    order = np.argsort(-scores)
    last_of_equals = np.append(scores[order][1:] != scores[order][:-1], True)
    false, true = (
        np.append(0, np.cumsum(side[order])[last_of_equals]) / side.sum()
        for side in (~is_positive, is_positive)
    )
    return false, true, float(np.trapezoid(true, false))


def _of_numbers(table: pa.Table) -> Iterator[Chart]:
    if "prediction" not in table.column_names:
        return
    both = np.array([table[name].to_numpy() for name in ("actual", "prediction")])
    rows = np.flatnonzero(np.isfinite(both).all(axis=0))
    if not len(rows):
        return
    ends, errors = (
        [both[:, rows].min(), both[:, rows].max()],
        np.abs(np.diff(both[:, rows].T))[:, 0],
    )
    x = Axis.around("predicted", both[1, rows])
    half, most = np.quantile(errors, [0.5, 0.9]).tolist()
    form, remark = NumberFormat.around(half or most), ""
    if len(rows) > MOST_DOTS:
        worst = np.argpartition(-errors, _WORST_KEPT)[:_WORST_KEPT]
        rows = rows[np.union1d(worst, sample(len(rows), MOST_DOTS - _WORST_KEPT))]
        remark = f" The {_WORST_KEPT} largest errors are drawn, and a sample of the rest."
    actual, predicted = both[:, rows]
    residuals, key = actual - predicted, "id" if "id" in table.column_names else "row"
    keys = table[key].take(rows).to_pylist() if key in table.column_names else rows.tolist()
    names = [
        f"{key} {FORMULA_GUARD.sub('', str(value))}: actual {form(a)}, predicted {form(p)}"
        for value, a, p in zip(keys, actual.tolist(), predicted.tolist(), strict=True)
    ]
    plane = Plane(Axis.around("predicted", ends), Axis.around("actual", ends))
    layers = [plane.line("guide", ends, ends), plane.dots("c0", predicted, actual, names)]
    caption = "Perfect predictions lie on the line."
    yield Chart("Actual against predicted", plane, layers, caption + remark)
    plane = Plane(x, Axis.around("actual - predicted", [residuals.min(), 0, residuals.max()]))
    zero = plane.line("guide", [x.low, x.high], [0, 0])
    layers = [zero, plane.dots("c0", predicted, residuals, names)]
    caption = f"Half of the predictions are within {form(half)}, and 9 in 10 within {form(most)}."
    yield Chart("Residuals", plane, layers, caption + remark)


def _of_classes(table: pa.Table) -> Iterator[Chart | HeatMap]:
    columns = [table[name] for name in ("actual", "prediction") if name in table.column_names]
    encoded = pa.chunked_array([c for column in columns for c in column.chunks]).dictionary_encode()
    labels = [FORMULA_GUARD.sub("", text) for text in encoded.chunks[-1].dictionary.to_pylist()]
    codes = np.concatenate([c.indices.to_numpy() for c in encoded.chunks]).reshape(len(columns), -1)
    sizes = np.bincount(codes[0], minlength=len(labels))
    commonest = np.argsort(-sizes, kind="stable").tolist()

    def first(n: int) -> list[int]:
        return sorted(commonest[:n], key=lambda at: (_meaning(labels[at]), labels[at]))

    if len(columns) == 2:
        yield _confusion(codes[0], codes[1], labels, first(_MOST_CLASSES))
    plane = Plane(Axis("false positive rate", 0, 1), Axis("true positive rate", 0, 1))
    layers = [plane.line("guide", [0, 1], [0, 1])]
    for at in first(2)[1:] if len(labels) == 2 else first(_MOST_CURVES):
        scores = _scores_for(table, labels[at])
        if scores is not None and 0 < sizes[at] < len(table):
            false, true, area = roc_curve(codes[0] == at, scores)
            # Evenly along the curve, so that a rare class keeps its steps.
            kept = np.searchsorted(false + true, np.linspace(0, 2, SIDE))
            label = f"{labels[at]}: area {area:.4f}"
            layers.append(plane.line(f"c{len(layers) - 1}", false[kept], true[kept], label))
    if layers[1:]:
        caption = "All folds together, so the area can differ from the folds' mean."
        if len(labels) > 2:
            which = "Each class" if len(labels) <= _MOST_CURVES else "The commonest classes, each"
            caption = f"{which} against the rest. {caption}"
        yield Chart("ROC curve", plane, layers, caption)


def _confusion(
    actual: NDArray[np.intp], predicted: NDArray[np.intp], labels: Sequence[str], shown: list[int]
) -> HeatMap:
    names = [labels[at] for at in shown] + ["(others)"] * (len(shown) < len(labels))
    place = np.full(len(labels), len(shown))
    place[shown] = range(len(shown))
    n = len(names)
    counts = np.bincount(place[actual] * n + place[predicted], minlength=n * n).reshape(n, n)
    cells = [[(f"{c:,}", round(c / (sum(row) or 1), 2)) for c in row] for row in counts.tolist()]
    right = int((actual == predicted).sum())
    caption = f"{right:,} of {count(len(actual), 'prediction')} are right. Shaded by share of row."
    return HeatMap("Confusion matrix", "actual", "predicted", names, names, cells, caption)


def _scores_for(table: pa.Table, label: str) -> Floats | None:
    for prefix in ("probability_", "decision_"):
        names = [name for name in table.column_names if name.startswith(prefix)]
        # A cell says 1 or true where a column's name says 1.0 or True.
        alike = [n for n in names if _meaning(n.removeprefix(prefix)) == _meaning(label)]
        if alike:
            column = table[prefix + label if prefix + label in alike else alike[0]]
            scores: Floats = column.to_numpy()
            return scores if scores.dtype.kind in "if" and not column.null_count else None
    return None


def _meaning(label: str) -> tuple[float, str]:
    with suppress(ValueError):
        return float(label), ""
    return np.inf, label.casefold()
