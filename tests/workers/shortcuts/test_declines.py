"""Declines are counted with their reasons, and a broken shortcut fails the tests."""

import lightgbm
import numpy as np
import pytest
from scipy import sparse
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.svm import SVC

import crossfold
from crossfold.cli import views
from crossfold.models.candidates import Candidate, Model
from crossfold.search.engine.plan import describe_savings, plan_of
from crossfold.search.engine.recipes import Planner
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold_workers.fitting.declines import ShortcutFault
from crossfold_workers.job import Job, Metric
from workers.shortcuts.side_by_side import X, Y, same_scores


class Broken:
    name = "broken"
    classes = ("sklearn.dummy.DummyRegressor",)

    def __init__(self, where):
        self.where = where

    def varies(self, estimator):
        return {"fit": ["strategy"]}[self.where]

    def fit(self, estimators, split):
        raise KeyError("oversight")


STRATEGIES = {"strategy": ["mean", "median"]}


@pytest.mark.parametrize(("where", "n_jobs"), [("varies", 1), ("fit", 1), ("fit", 2)])
def test_a_broken_shortcut_fails_the_tests(where, n_jobs, restored_registry):
    crossfold.register_shortcut(Broken(where))
    with pytest.raises(ShortcutFault, match="KeyError"):
        crossfold.GridSearchCV(DummyRegressor(), STRATEGIES, scoring="r2", cv=2, n_jobs=n_jobs).fit(
            X, Y
        )


@pytest.mark.parametrize("where", ["varies", "fit"])
def test_users_get_the_plain_fit_instead(where, restored_registry, monkeypatch):
    monkeypatch.delenv("CROSSFOLD_STRICT_SHORTCUTS")
    crossfold.register_shortcut(Broken(where))
    declined = {"it raised an unexpected KeyError": 4}
    savings = same_scores(DummyRegressor(), STRATEGIES, scoring="r2").savings()
    assert savings == {"broken": {"pairs": 0, "fits": 0, "declined": declined}}


def test_an_error_of_the_plain_fit_is_no_fault_of_the_shortcut():
    data = X.copy()
    data[0, 0] = np.nan
    folds = [(np.arange(40), np.arange(40, 80)), (np.arange(40, 80), np.arange(1, 40))]
    search = crossfold.GridSearchCV(SVC(), {"C": [1, 2]}, cv=folds, n_jobs=1, refit=False)
    with pytest.warns(FitFailedWarning), pytest.warns(UserWarning, match="non-finite"):
        search.fit(data, Y)
    assert search.savings()["kernel"]["declined"] == {"a plain fit or its scoring fails too": 2}


def test_a_decline_that_depends_on_the_data_has_its_reason():
    search = same_scores(SVC(), {"C": [1, 2]}, sparse.csr_matrix(X))
    assert search.savings()["kernel"]["declined"] == {"the input is sparse": 4}


def test_the_plan_shows_declines():
    job, model = Job(X, Y, [], [Metric("", None)]), Model("svm", SVC(kernel="sigmoid"))
    candidates = [Candidate(model, {"C": C}, {"C": C}) for C in (1, 2)]
    plan = plan_of(Planner(job, Fingerprint(), True).recipes(candidates), 3)
    [line] = views._declines(describe_savings(plan.sharing, plan.declines))
    assert "kernel, for 6 pairs: the kernel is not rbf, poly or linear" in str(line)


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_only_proved_fit_parameters_are_accepted():
    model = lightgbm.LGBMRegressor(n_jobs=1, verbose=-1, min_child_samples=2, learning_rate=0.5)
    stopping = lightgbm.early_stopping(3, verbose=False)
    params = {"eval_set": [(X[::3] + 0.3, Y[::3])], "callbacks": [stopping]}
    search = same_scores(model, {"max_depth": [3, 4, -1]}, params=params)
    assert search.savings()["LightGBM depth"]["declined"] == {"fit is given callbacks, eval_set": 6}
