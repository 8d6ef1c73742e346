"""Settings that the differential test draws too rarely for its quick share to cover."""

import pytest
from sklearn import config_context
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.tree import DecisionTreeRegressor

from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.scoring.quick import quick_scorer
from workers.shortcuts.side_by_side import X, Y, same_scores


@pytest.mark.filterwarnings("ignore:X has feature names")  # In scikit-learn too.
@pytest.mark.parametrize("wrapper", [StackingRegressor, VotingRegressor])
def test_a_wrapper_scores_where_transformers_give_frames(wrapper):
    model = wrapper([("ridge", Ridge()), ("tree", DecisionTreeRegressor(random_state=0))])
    with config_context(transform_output="pandas"):
        same_scores(model, {"ridge__alpha": [0.1, 1]}, error_score="raise")


@pytest.mark.parametrize("name", ["r2", "explained_variance"])
def test_a_huge_score_is_left_to_scikit_learn(name):
    wild = Ridge().fit(X, Y * 1e9)
    assert get_scorer(name)(wild, X, Y) < -1e9
    assert quick_scorer(name, None, Y, None)(Predictor(wild), X) is None
