import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline as ImbalancedPipeline
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from crossfold_workers.wrappers import EarlyStopping, EncodedLabels, ResamplingPipeline
from support.specs import Repeat, numeric

ROWS = pd.DataFrame({"row": np.arange(200)})
LABELS = (np.arange(200) % 5 == 0).astype(int)


class Booster(ClassifierMixin, BaseEstimator):
    """Keeps the rows that it was given."""

    def __init__(self, early_stopping_rounds=1):
        self.early_stopping_rounds = early_stopping_rounds

    def fit(self, X, y, sample_weight=None, eval_set=(), sample_weight_eval_set=None, verbose=True):
        self.train_ = list(X["row"])
        self.stop_ = [row for rows, _ in eval_set for row in rows["row"]]
        self.weights_ = sample_weight, sample_weight_eval_set
        return self


@pytest.mark.parametrize("scoring", [None, "roc_auc", "neg_log_loss"])
def test_resampling_pipeline_scores_as_imbalanced_learns(scoring):
    data = numeric((0, 0, 1))
    steps = [
        ("scale", StandardScaler()),
        ("more", SMOTE(random_state=0)),
        ("skip", "passthrough"),
        ("model", LogisticRegression()),
    ]
    ours, theirs = (
        cross_val_score(kind(steps), data.X, data.y, scoring=scoring)
        for kind in (ResamplingPipeline, ImbalancedPipeline)
    )
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_encoded_labels_score_as_numbered_ones(scoring):
    booster, text, numbered = (
        XGBClassifier(n_estimators=3, n_jobs=1),
        numeric(["a", "b"]),
        numeric(),
    )
    np.testing.assert_array_equal(
        cross_val_score(EncodedLabels(booster), text.X, text.y, scoring=scoring),
        cross_val_score(booster, numbered.X, numbered.y, scoring=scoring),
    )


def test_class_weights_follow_their_labels():
    data, model = numeric((1, 2)), LogisticRegression(class_weight={1: 9})
    np.testing.assert_allclose(
        EncodedLabels(model).fit(data.X, data.y).predict_proba(data.X),
        model.fit(data.X, data.y).predict_proba(data.X),
    )


def test_the_stopping_set_is_stratified_and_keeps_its_weights():
    model = EarlyStopping(Booster(), random_state=0).fit(ROWS, LABELS, np.arange(200)).estimator_
    assert sorted(model.train_ + model.stop_) == list(range(200))
    assert (len(model.stop_), LABELS[model.stop_].sum()) == (30, 6)
    assert (list(model.weights_[0]), list(model.weights_[1][0])) == (model.train_, model.stop_)


def test_ordered_rows_stop_on_the_latest():
    model = EarlyStopping(Booster(), ordered=True).fit(ROWS, LABELS).estimator_
    assert model.stop_ == list(range(170, 200))


def test_groups_stay_whole():
    groups = np.arange(200) // 10
    model = EarlyStopping(Booster(), random_state=0).fit(ROWS, LABELS, groups=groups).estimator_
    assert model.stop_
    assert not set(groups[model.train_]) & set(groups[model.stop_])


def test_no_copy_of_a_stopping_row_is_trained_on():
    pipeline = ResamplingPipeline([("more", Repeat()), ("model", Booster())])
    model = EarlyStopping(pipeline, random_state=0).fit(ROWS, LABELS).estimator_[-1]
    assert (len(model.train_), len(model.stop_)) == (340, 30)
    assert not set(model.train_) & set(model.stop_)


def test_a_class_is_never_lost_to_the_stopping_set():
    labels = np.where(np.arange(200) == 199, 2, LABELS)
    assert 199 in EarlyStopping(Booster(), ordered=True).fit(ROWS, labels).estimator_.train_


def test_without_stopping_rounds_all_rows_train():
    assert len(EarlyStopping(Booster(None)).fit(ROWS, LABELS).estimator_.train_) == 200
