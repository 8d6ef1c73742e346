"""A fit time is what the candidate would take alone. The clock moves only when a fit moves it."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from crossfold import GridSearchCV
from crossfold.search.engine.backlog import Timings
from crossfold_workers.shortcuts.models.svm import KernelMatrices
from crossfold_workers.shortcuts.transformers import text
from workers.shortcuts.side_by_side import X, Y


@pytest.fixture
def takes(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    for module in (
        "fitting.evaluation",
        "fitting.recording",
        "fitting.outcomes",
        "shortcuts.cache",
    ):
        monkeypatch.setattr(f"crossfold_workers.{module}.perf_counter", lambda: clock.now)

    def slow_down(owner, name, seconds):
        original = getattr(owner, name)

        def slow(self, *args, **keywords):
            clock.now += seconds(self)
            return original(self, *args, **keywords)

        monkeypatch.setattr(owner, name, slow)

    return slow_down


def fit_times(estimator, grid, data=X):
    search = GridSearchCV(estimator, grid, cv=2, n_jobs=1, refit=False).fit(data, Y)
    assert any(counts["pairs"] > counts["fits"] for counts in search.savings().values())
    return pytest.approx(list(search.cv_results_["mean_fit_time"]))


def test_a_prefix_counts_in_full_and_the_scheduler_learns_the_shares(takes, monkeypatch):
    takes(StandardScaler, "fit", lambda _: 0.06)
    takes(Ridge, "fit", lambda _: 0.01)
    seen, observe = [], Timings.observe
    monkeypatch.setattr(Timings, "observe", lambda *args: seen.append(args[2]) or observe(*args))
    pipeline = make_pipeline(StandardScaler(), Ridge())
    assert fit_times(pipeline, {"ridge__alpha": [1, 2]}) == [0.07, 0.07]
    assert seen == pytest.approx([0.04] * 4)


def test_an_ensemble_counts_by_its_size(takes):
    takes(GradientBoostingRegressor, "fit", lambda model: model.n_estimators / 100)
    grid = {"max_depth": [1, 30, 40], "n_estimators": [2, 6]}
    assert fit_times(GradientBoostingRegressor(), grid) == [0.02, 0.06] * 3


def test_a_fit_that_serves_several_counts_for_each(takes):
    takes(LogisticRegression, "fit", lambda _: 0.05)
    assert fit_times(LogisticRegression(), {"max_iter": [500, 900]}) == [0.05, 0.05]


def test_a_kernel_counts_for_each_and_a_solver_for_its_own(takes):
    takes(KernelMatrices, "of_training_rows", lambda _: 0.1)
    takes(SVC, "fit", lambda model: model.C / 100)
    assert fit_times(SVC(), {"C": [3, 1, 2]}) == [0.13, 0.11, 0.12]


def test_cached_work_counts_each_time_that_it_is_used(takes):
    takes(text, "_count", lambda _: 0.1)
    documents = [f"word{n % 7} word{n % 5}" for n in np.arange(len(Y))]
    pipeline = make_pipeline(CountVectorizer(), Ridge())
    assert fit_times(pipeline, {"countvectorizer__min_df": [1, 2]}, documents) == [0.1, 0.1]
