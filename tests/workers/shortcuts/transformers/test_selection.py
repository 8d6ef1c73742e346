import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.feature_selection import SelectKBest, SelectPercentile, chi2

from crossfold_workers.shortcuts.transformers.selection import OneFeatureScoring

TIED = np.tile(np.random.default_rng(0).poisson(2, (60, 5)), 2)


@pytest.mark.parametrize("form", [np.asarray, csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    "group",
    [
        [SelectKBest(chi2, k=k) for k in (1, 5, "all")],
        [SelectPercentile(percentile=percentile) for percentile in (10, 55, 100)],
    ],
)
def test_selects_the_same_among_ties(served, labels, form, group):
    assert served(OneFeatureScoring(), group, form(TIED), labels) == [0, 1, 2]


def test_keeps_pandas_output(served, labels):
    group = [SelectKBest(k=2), SelectKBest(k=3)]
    with config_context(transform_output="pandas"):
        assert served(OneFeatureScoring(), group, TIED, labels) == [0, 1]


def test_scores_once_and_still_warns(splits, labels):
    calls = []

    def score(X, y):
        calls.append(1)
        return chi2(X, y)

    group = [SelectKBest(score, k=k) for k in (2, 11)]
    with pytest.warns(UserWarning, match="k=11 is greater"):
        assert len(list(OneFeatureScoring().fit(group, next(splits(TIED, labels))))) == 2
    assert len(calls) == 1
