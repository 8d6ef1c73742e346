import pickle

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, roc_auc_score

from crossfold_workers.job import Metric
from crossfold_workers.scoring.predictions import (
    KeepPredictions,
    prediction_columns,
    response_methods,
)
from support.kept import named

X, CODES = load_iris(return_X_y=True)
CLASSES = np.array(["a", "b", "c"], dtype=object)
Y = CLASSES[CODES]


def test_columns_are_aligned_where_a_fold_lacks_a_class():
    model = LinearDiscriminantAnalysis().fit(X[Y != "b"], Y[Y != "b"])
    keep = pickle.loads(pickle.dumps(KeepPredictions(CLASSES, [named("neg_log_loss")])))
    kept = keep(model, X)
    assert kept["predict"].dtype == np.uint8
    columns = prediction_columns(kept, CLASSES)
    assert list(columns["prediction"]) == list(model.predict(X))
    assert not columns["probability_b"].any()
    np.testing.assert_array_equal(columns["probability_c"], model.predict_proba(X)[:, 1])


def test_later_metrics_are_served_for_two_classes_or_when_pooled():
    metrics = [named("accuracy"), named("average_precision")]
    model = LinearDiscriminantAnalysis().fit(X, Y)
    assert set(KeepPredictions(CLASSES, metrics)(model, X)) == {"predict"}
    assert "decision_function" in KeepPredictions(CLASSES, metrics, pooled=True)(model, X)
    model.fit(X[50:], Y[50:])
    kept = KeepPredictions(CLASSES[1:], metrics)(model, X)
    np.testing.assert_array_equal(kept["decision_function"], model.decision_function(X))


def test_numbers_are_kept_and_are_never_taken_for_classes():
    model = Ridge().fit(X, CODES)
    kept = KeepPredictions(None, [named("r2")])(model, X)
    np.testing.assert_array_equal(prediction_columns(kept, None)["prediction"], model.predict(X))
    assert KeepPredictions(np.arange(3), [named("r2")])(model, X) == {}


@pytest.mark.parametrize(
    ("method", "expected"),
    [("predict", ()), (("predict_proba", "decision_function"),) * 2],
)
def test_a_custom_scorer_is_asked_what_it_reads(method, expected):
    scorer = make_scorer(roc_auc_score, response_method=method)
    assert response_methods(Metric("mine", scorer)) == expected
