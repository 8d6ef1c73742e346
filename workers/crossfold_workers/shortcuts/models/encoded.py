"""XGBoost's sizes from one fit, where its labels have to be encoded first."""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from crossfold_workers.shortcuts.models.boosting import XGBoostSize
from crossfold_workers.shortcuts.models.twins import twins
from crossfold_workers.shortcuts.protocol import Products, Split


class EncodedXGBoostSize:
    name = "XGBoost size, any labels"
    classes = ("crossfold_workers.wrappers.EncodedLabels",)
    fit_params = ("sample_weight",)

    def varies(self, estimator: Any) -> Collection[str] | None:
        kind = type(estimator.estimator)
        is_xgboost = (kind.__module__, kind.__name__) == ("xgboost.sklearn", "XGBClassifier")
        return ("estimator",) if is_xgboost and XGBoostSize().varies(estimator.estimator) else None

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        boosters = [wrapper.estimator for wrapper in estimators]
        same = max(twins(boosters, [XGBoostSize.parameter]), key=len)
        classes, codes = np.unique(split.y, return_inverse=True)
        for i, predictor in XGBoostSize().fit([boosters[i] for i in same], replace(split, y=codes)):
            fitted = copy(estimators[same[i]])
            fitted.classes_, fitted.estimator_ = classes, predictor
            yield same[i], fitted
