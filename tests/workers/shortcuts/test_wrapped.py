"""The members of a wrapper are really fitted less often, and stay apart where they must."""

from unittest.mock import patch

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.multioutput import MultiOutputClassifier
from sklearn.tree import ExtraTreeClassifier

import crossfold
from workers.shortcuts.side_by_side import X, Y, same_scores


def count_fits(kind, estimator, grid):
    with patch.object(kind, "fit", autospec=True, side_effect=kind.fit) as fit:
        crossfold.GridSearchCV(estimator, grid, cv=2, refit=False, n_jobs=1).fit(X, Y)
    return fit.call_count


def test_each_inner_fold_is_fitted_once_for_all_sizes_and_methods():
    model = CalibratedClassifierCV(GradientBoostingClassifier(), cv=3)
    grid = {"estimator__n_estimators": [2, 3, 4], "method": ["sigmoid", "isotonic"]}
    assert count_fits(GradientBoostingClassifier, model, grid) == 2 * 3


def test_a_member_that_does_not_change_is_fitted_once_per_fold():
    same = GradientBoostingClassifier(n_estimators=2, random_state=0)
    members = [("same", same), ("m", LogisticRegression())]
    grid = {"m__C": [0.1, 1, 10]}
    assert count_fits(GradientBoostingClassifier, VotingClassifier(members), grid) == 2


def test_a_wrappers_own_score_keeps_the_shortcut():
    model = MultiOutputClassifier(RandomForestClassifier(random_state=0))
    labels = np.column_stack([Y, X[:, 0] > 3])
    search = same_scores(model, {"estimator__n_estimators": [2, 3]}, y=labels)
    assert search.savings()["wrapped models"] == {"pairs": 4, "fits": 2}


def test_equal_members_without_a_seed_draw_apart():
    model = VotingClassifier([(name, ExtraTreeClassifier()) for name in "ab"], voting="soft")
    split_votes = make_scorer(lambda y, p: np.sum(p == 0.5), response_method="predict_proba")
    assert crossfold.cross_val_score(model, X, Y, scoring=split_votes, cv=2, n_jobs=1).sum() > 0


def test_a_seeded_candidate_scores_the_same_beside_any_others():
    members = [("forest", RandomForestClassifier()), ("other", RandomForestClassifier(2))]
    model = VotingClassifier([*members, ("m", LogisticRegression())], voting="soft")

    def last_score(sizes, costs):
        np.random.seed(0)
        grid = {"forest__n_estimators": sizes, "m__C": costs}
        search = crossfold.GridSearchCV(model, grid, scoring="neg_log_loss", cv=2, n_jobs=1)
        return search.fit(X, Y).cv_results_["mean_test_score"][-1]

    assert last_score([3], [1]) == last_score([5, 3], [0.1, 1])
