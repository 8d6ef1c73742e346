"""Builds the metrics of a search, and refuses one that some fold or model could never give."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics as sklearn_metrics
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from crossfold.data.dataset import Dataset
from crossfold.errors import InputError, suggest
from crossfold.imports import Key, import_object
from crossfold.models.candidates import Candidate
from crossfold.models.estimators import parameters_of
from crossfold.spec.schema import Spec
from crossfold_workers.job import Fold, Metric, takes_weights
from crossfold_workers.pipelines import leaves
from crossfold_workers.scoring.predictions import Array, response_methods
from crossfold_workers.wrappers import likelihood_ratio

_RARE_SHARE = 0.1
_AFFIRMATIVE = ("1", "true", "yes", "y", "positive")

_FOR_REGRESSION = ("r2", "explained_variance", "d2_absolute_error_score")
_LIKELIHOOD_RATIOS = ("positive_likelihood_ratio", "neg_negative_likelihood_ratio")
_AVERAGED = ("f1", "precision", "recall", "jaccard")
_FOR_MANY_CLASSES = {
    **{name: f"{name}_macro or {name}_weighted" for name in _AVERAGED},
    **dict.fromkeys(_LIKELIHOOD_RATIOS, "balanced_accuracy"),
    "roc_auc": "roc_auc_ovr or roc_auc_ovo",
}
# scikit-learn's scorers that take a positive class: the function, and make_scorer's arguments.
_WITH_POSITIVE: dict[str, tuple[str, dict[str, Any]]] = {
    **{name: (f"{name}_score", {}) for name in _AVERAGED},
    "average_precision": (
        "average_precision_score",
        {"response_method": ("decision_function", "predict_proba")},
    ),
    "neg_brier_score": (
        "brier_score_loss",
        {"response_method": "predict_proba", "greater_is_better": False},
    ),
    "d2_brier_score": ("d2_brier_score", {"response_method": "predict_proba"}),
}
_ALSO_KNOWN_AS = {
    "auc": "roc_auc",
    "logloss": "neg_log_loss",
    "mae": "neg_mean_absolute_error",
    "mape": "neg_mean_absolute_percentage_error",
    "mcc": "matthews_corrcoef",
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
}


def build_metrics(
    spec: Spec, dataset: Dataset, folds: Sequence[Fold] = ()
) -> tuple[list[Metric], list[str]]:
    """The metrics, of which the first ranks, and notes for the user."""
    names, notes = (spec.scoring, []) if spec.scoring else infer_scoring(dataset, folds)
    classes = np.unique(dataset.y).tolist() if dataset.task == "classification" else []
    positive = _positive_class(spec.positive, classes, dataset)
    metrics = [
        _build(name, classes, positive, ("scoring", at))
        for at, name in enumerate(dict.fromkeys(names))
    ]
    if sided := [metric.name for metric in metrics if metric.positive is not None]:
        other = "" if spec.positive is not None else " To choose the other, set `positive:`."
        notes.append(f"The positive class for {', '.join(sided)} is {positive!r}.{other}")
    if dataset.weights is not None:
        metrics = [_weighted(metric, len(classes)) for metric in metrics]
        if unweighted := [metric.name for metric in metrics if not metric.arguments]:
            notes.append(f"Scored without weights, as they take none: {', '.join(unweighted)}.")
    return metrics, notes


def infer_scoring(
    dataset: Dataset, folds: Sequence[Fold] = ()
) -> tuple[tuple[str, ...], list[str]]:
    if dataset.task == "regression":
        return ("r2",), []
    shares = np.unique(dataset.y, return_counts=True)[1] / len(dataset)
    if len(shares) == 2 and shares.min() < _RARE_SHARE:
        name = "roc_auc" if _can_give_auc(dataset, folds) else "balanced_accuracy"
        note = f"Ranked by {name}: always naming the common class is {shares.max():.1%} accurate."
        return (name, "accuracy"), [note]
    return ("accuracy",), []


def _can_give_auc(dataset: Dataset, folds: Sequence[Fold]) -> bool:
    if any(len(fold.test) == 1 for fold in folds):
        return True  # From their pooled predictions.
    is_first = dataset.y == dataset.y[0]
    return all(0 < is_first[rows].mean() < 1 for fold in folds for rows in (fold.test, fold.train))


def _usual_positive(classes: list[Any], dataset: Dataset) -> Any:
    if not isinstance(classes[0], str):
        return classes[0] if classes[0] == 1 else classes[1]
    return min(
        reversed(classes),
        key=lambda label: (label.casefold() not in _AFFIRMATIVE, (dataset.y == label).sum()),
    )


def _positive_class(wanted: Any, classes: list[Any], dataset: Dataset) -> Any:
    if len(classes) != 2:
        if wanted is None:
            return None
        found = f"has {len(classes)}" if classes else "is a quantity"
        raise InputError(
            f"`positive` needs a target of two classes, and this one {found}.",
            ("positive",),
            fix="Remove it.",
        )
    if wanted is None:
        return _usual_positive(classes, dataset)
    exact = [label for label in classes if label == wanted]
    loose = [label for label in classes if str(label).casefold() == str(wanted).casefold()]
    if matches := exact or loose:
        return matches[0]
    raise InputError(f"{wanted!r} is not a class.", ("positive",), fix=suggest(wanted, classes))


def _build(name: str, classes: list[Any], positive: Any, key: Key) -> Metric:
    if ":" in name or "." in name:
        return Metric(name, _import_scorer(name, key))
    _check_name(name, key)
    _check_task(name, len(classes), key)
    if positive is not None and name in _WITH_POSITIVE:
        function, options = _WITH_POSITIVE[name]
        scorer = make_scorer(getattr(sklearn_metrics, function), pos_label=positive, **options)
        return Metric(name, scorer, name, positive)
    if name not in _LIKELIHOOD_RATIOS:
        return Metric(name, get_scorer(name), name)
    if positive == classes[1]:
        return Metric(name, get_scorer(name), name, positive)
    which = _LIKELIHOOD_RATIOS.index(name)
    options = {"greater_is_better": which == 0, "labels": classes[::-1], "which": which}
    scorer = make_scorer(likelihood_ratio, **options)
    return Metric(name, scorer, positive=positive)


def _check_name(name: str, key: Key) -> None:
    valid = get_scorer_names()
    if name not in valid:
        plain = name.casefold().removesuffix("_score")
        meant = f"neg_{plain}" if f"neg_{plain}" in valid else _ALSO_KNOWN_AS.get(plain, plain)
        raise InputError(f"Unknown metric {name!r}.", key, fix=suggest(meant, valid))


def _check_task(name: str, n_classes: int, key: Key) -> None:
    for_regression = name in _FOR_REGRESSION or name.endswith(("_error", "_deviance"))
    if for_regression and n_classes:
        problem = "measures regression, and the target is read as classes."
        fix = (
            "Use accuracy or f1_macro, or set `task: regression` under data if the target is a "
            "quantity."
        )
    elif not for_regression and not n_classes:
        problem = "measures classification, and the target is read as a quantity."
        fix = "Use r2 or neg_mean_absolute_error, or set `task: classification` under data."
    elif name.endswith("_samples"):
        fix = f"Use {name.replace('samples', 'macro')}."
        raise InputError(f"{name} is for rows with several labels.", key, fix=fix)
    elif n_classes > 2 and name in _FOR_MANY_CLASSES:
        fix = f"Use {_FOR_MANY_CLASSES[name]}."
        raise InputError(
            f"{name} is for two classes, and the target has {n_classes}.", key, fix=fix
        )
    else:
        return
    raise InputError(f"{name} {problem}", key, fix=fix, section="data")


def _import_scorer(name: str, key: Key) -> Callable[..., Any]:
    scorer: Callable[..., Any] = import_object(name, key)
    try:
        signature(scorer).bind("estimator", "X", "y")
    except (TypeError, ValueError):
        raise InputError(
            f"{name} is not a scorer, which is called with (estimator, X, y).",
            key,
            fix="Wrap a function of (y_true, y_pred) in sklearn.metrics.make_scorer, and name the "
            "result.",
        ) from None
    return scorer


def _weighted(metric: Metric, n_classes: int) -> Metric:
    refuses_them = metric.name.startswith("roc_auc_ovo") and n_classes > 2
    if refuses_them or not takes_weights(metric.scorer):
        return metric
    return replace(metric, arguments={"sample_weight": "weights"})


def check_folds_give(metric: Metric, data: Dataset, folds: Sequence[Fold]) -> None:
    """Tries the metric once for each way in which the folds lack classes."""
    # Folds of one row have their predictions pooled.
    if data.task != "classification" or not metric.formula or any(len(f.test) == 1 for f in folds):
        return
    codes, classes = pd.factorize(data.y, sort=True)
    tried = set()
    for fold in folds:
        trained, scored = (
            np.bincount(codes[rows], minlength=len(classes)) > 0 for rows in (fold.train, fold.test)
        )
        if (trained & scored).all() or (case := (trained.tobytes(), scored.tobytes())) in tried:
            continue
        tried.add(case)
        if not _has_score(metric, classes[trained], classes[scored]):
            lacking = int(np.argmin(trained & scored))
            raise InputError(
                f"{metric.name} cannot be computed on a fold that lacks the class "
                f"{str(classes[lacking])!r} ({(codes == lacking).sum():,} of {len(codes):,} rows).",
                ("scoring", 0),
                fix="Use fewer folds, stratified if they can be, merge or drop rare classes, or "
                "rank by balanced_accuracy.",
            )


def _has_score(metric: Metric, trained: Array, scored: Array) -> bool:
    assert metric.scorer is not None
    model = DummyClassifier().fit(trained, trained)
    y = np.repeat(scored, 2)
    try:
        with warnings.catch_warnings(action="ignore"):
            return not np.isnan(metric.scorer(model, y, y))
    except ValueError:
        return False


def check_models_give(metric: Metric, candidates: Sequence[Candidate]) -> None:
    if not (methods := response_methods(metric)):
        return
    able: dict[str, bool] = {}
    for candidate in candidates:
        name = candidate.model.name
        able[name] = able.get(name) or _may_have(candidate, methods)
    if unable := next((name for name in able if not able[name]), None):
        raise InputError(
            f"{metric.name} needs {' or '.join(methods)}, which no candidate of the model "
            f"{unable!r} has.",
            ("models", unable),
            fix="Leave the model out, wrap it in CalibratedClassifierCV, or rank by another "
            "metric.",
        )


def models_giving(
    name: str, data: Dataset, folds: Sequence[Fold], candidates: Sequence[Candidate]
) -> dict[str, bool]:
    """Whether a search of each model would accept this metric, so that advice to use it works."""
    metric, examples = Metric(name, get_scorer(name), name), {c.model.name: c for c in candidates}
    accepted = dict.fromkeys(examples, False)
    with suppress(InputError):
        check_folds_give(metric, data, folds)
        for model, candidate in examples.items():
            accepted[model] = _may_have(candidate, response_methods(metric))
    return accepted


def _may_have(candidate: Candidate, methods: Sequence[str]) -> bool:
    estimator = candidate.model.estimator
    if candidate.params:
        estimator = clone(estimator).set_params(**candidate.params)
    _, final = list(leaves(estimator))[-1]
    # One that holds others may only know its methods once it is fitted.
    holds_others = any(hasattr(value, "fit") for value in parameters_of(final).values())
    return holds_others or any(hasattr(final, method) for method in methods)
