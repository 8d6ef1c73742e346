import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from crossfold.search.statistics.intervals import Withheld
from crossfold.search.statistics.pooling import needs_pooling, pooled_score
from crossfold_workers.job import Metric
from support.kept import folds_of, keep_folds, named

rng = np.random.default_rng(0)
X, WEIGHTS = rng.normal(size=(30, 2)), rng.random(30)
NUMBERS = X[:, 0] + rng.normal(size=30)
LABELS = np.where(NUMBERS > 0, "yes", "no")
FOLDS = folds_of(LeaveOneOut(), NUMBERS)
F2 = Metric("f2", metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="no"))


def test_only_accuracy_and_plain_errors_come_from_one_row():
    names = metrics.get_scorer_names()
    errors = {n for n in names if n.startswith("neg_") and n.endswith(("error", "deviance"))}
    expected = errors | {"accuracy", "f1_micro", "precision_micro", "recall_micro"}
    assert {name for name in names if not needs_pooling(named(name))} == expected


def test_custom_scorers():
    assert needs_pooling(F2)
    assert not needs_pooling(Metric("mine", metrics.make_scorer(metrics.hamming_loss)))
    assert not needs_pooling(Metric("mine", lambda model, X, y: 0))


@pytest.mark.parametrize(
    ("metric", "y", "method", "function"),
    [
        (named("r2"), NUMBERS, "predict", metrics.r2_score),
        (named("d2_absolute_error_score"), NUMBERS, "predict", metrics.d2_absolute_error_score),
        (named("roc_auc"), LABELS, "predict_proba", metrics.roc_auc_score),
        (named("d2_log_loss_score"), LABELS, "predict_proba", metrics.d2_log_loss_score),
        (
            F2,
            LABELS,
            "predict",
            lambda *a, **k: metrics.fbeta_score(*a, beta=2, pos_label="no", **k),
        ),
    ],
)
def test_pooled_score_equals_the_metric_of_cross_val_predict(metric, y, method, function):
    model, classes = (Ridge(), None) if y is NUMBERS else (GaussianNB(), np.unique(y))
    predicted = cross_val_predict(model, X, y, cv=LeaveOneOut(), method=method)
    expected = function(
        y, predicted[:, 1] if predicted.ndim == 2 else predicted, sample_weight=WEIGHTS
    )
    kept = keep_folds(model, X, y, FOLDS, metric)
    shared = {"metric": metric, "y": y, "classes": classes, "folds": FOLDS, "weights": WEIGHTS}
    assert pooled_score(kept, **shared) == pytest.approx(expected, rel=1e-12)
    assert isinstance(pooled_score([*kept[:-1], None], **shared), Withheld)
