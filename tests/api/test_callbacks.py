import time

import numpy as np
import pytest
from sklearn import callback
from sklearn import model_selection as reference
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, FitCallback, ProgressBar, with_callbacks
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import crossfold
from crossfold import GridSearchCV, RacingSearchCV, cross_validate

X, Y = load_iris(return_X_y=True)
MODEL = make_pipeline(StandardScaler(), LogisticRegression())
GRID = {"logisticregression__C": [0.01, 1]}
# scikit-learn 1.9 knows such a callback by its attribute alone.
Propagating = getattr(callback, "AutoPropagatedCallbackMixin", type("Propagating", (), {}))


class Diary(FitCallback):
    def __init__(self):
        self.entries = []

    def setup(self, estimator, context):
        self.entries.append(("setup", type(estimator).__module__.partition(".")[0]))

    def teardown(self, estimator, context):
        self.entries.append(("teardown",))

    def on_fit_task_begin(self, estimator, context, *, X=None, y=None, metadata=None):
        sums = [
            None if v is None else v.sum() for v in (X, y, metadata and metadata["sample_weight"])
        ]
        self.entries.append(("begin", context.task_name, context.task_id, *sums))

    def on_fit_task_end(self, estimator, context):
        self.entries.append(("end", context.task_name, context.task_id, context.max_subtasks))


class StopAtOnce(Propagating, FitCallback):
    def __init__(self, depth):
        self.max_propagation_depth = depth

    def setup(self, estimator, context):
        pass

    teardown = on_fit_task_begin = setup

    def on_fit_task_end(self, estimator, context):
        return context.estimator_name == "Counter"


class Counter(CallbackSupportMixin, BaseEstimator):
    """Scores the rounds that it was allowed."""

    def __init__(self, rounds=1):
        self.rounds = rounds

    @with_callbacks
    def fit(self, X, y):
        context, self.done_ = self._init_callback_context(max_subtasks=self.rounds), 0
        while self.done_ < self.rounds:
            self.done_ += 1
            if context.subcontext().call_on_fit_task_end(estimator=self):
                break
        return self

    def score(self, X, y):
        return self.done_


def test_callbacks_hear_of_the_same_tasks_as_in_scikit_learn_also_on_resuming(tmp_path):
    def entries(kind, **options):
        search = kind(LogisticRegression(max_iter=500), {"C": [0.01, 0.1]}, cv=2, **options)
        search.set_callbacks(diary := Diary()).fit(X, Y, sample_weight=np.linspace(1, 2, len(Y)))
        return diary.entries[1:]

    expected = entries(reference.GridSearchCV)
    for _ in range(2):
        found = entries(GridSearchCV, n_jobs=1, out=tmp_path)
        assert (found[:2], found[-5:]) == (expected[:2], expected[-5:])
        assert sorted(found[2:-5]) == sorted(expected[2:-5])


@pytest.mark.parametrize("kind", [GridSearchCV, RacingSearchCV])
def test_a_progress_bar_leaves_the_folder_and_sharing_on(kind, tmp_path, capsys):
    search = kind(MODEL, GRID, cv=2, n_jobs=1, out=tmp_path).set_callbacks(ProgressBar()).fit(X, Y)
    assert crossfold.load(tmp_path).best["params"] == search.best_params_
    assert search.savings() == kind(MODEL, GRID, cv=2, n_jobs=1).fit(X, Y).savings() != {}
    assert "100%" in capsys.readouterr().out


def test_a_time_out_holds_with_callbacks_and_they_are_torn_down():
    search = GridSearchCV(Sleeper(), {}, cv=2, n_jobs=2, fit_timeout=0.2, error_score="raise")
    with pytest.raises(TimeoutError):
        search.set_callbacks(diary := Diary()).fit(X, Y)
    assert diary.entries[-1] == ("teardown",)


class Sleeper(LogisticRegression):
    def fit(self, X, y):
        time.sleep(60)


@pytest.mark.parametrize("depth", [0, 1, 2, None])
def test_a_callback_that_stops_fits_early_gives_the_scores_of_scikit_learn(depth):
    model = make_pipeline(StandardScaler(), Counter())
    for kind in (reference.GridSearchCV, GridSearchCV):
        search = kind(model, {"counter__rounds": [2, 3]}, cv=2, n_jobs=1)
        scores = search.set_callbacks(StopAtOnce(depth)).fit(X, Y).cv_results_["mean_test_score"]
        assert list(scores) == ([2, 3] if depth in (0, 1) else [1, 1])
        assert search.score(X, Y) == search.best_score_


@pytest.mark.parametrize("kind", [GridSearchCV, reference.GridSearchCV])
def test_a_nested_search_runs_its_callbacks_on_our_engine(kind):
    search = kind(MODEL, GRID, cv=2, n_jobs=1)
    expected = reference.cross_validate(search, X, Y, cv=2)["test_score"]
    found = cross_validate(search.set_callbacks(diary := Diary()), X, Y, cv=2, n_jobs=1)
    np.testing.assert_array_equal(found["test_score"], expected)
    assert diary.entries.count(("setup", "crossfold")) == 2
    assert sum(e[:2] == ("end", "candidate-split-evaluation") for e in diary.entries) == 8


def test_a_nested_search_shows_progress_from_other_processes():
    search = GridSearchCV(MODEL, GRID, cv=2).set_callbacks(ProgressBar())
    scores = cross_validate(search, X, Y, cv=2, n_jobs=2, error_score="raise")["test_score"]
    np.testing.assert_array_equal(
        scores, reference.cross_val_score(reference.GridSearchCV(MODEL, GRID, cv=2), X, Y, cv=2)
    )


def test_scores_are_reused_only_under_the_same_callbacks_within_fits(tmp_path):
    def best(*callbacks):
        search = GridSearchCV(Counter(), {"rounds": [2, 3]}, cv=2, n_jobs=1, out=tmp_path)
        score = search.set_callbacks(*callbacks).fit(X, Y).best_score_
        assert crossfold.load(tmp_path).best["mean"] == score
        return score

    assert [best(StopAtOnce(1)), best(), best(StopAtOnce(1))] == [1, 3, 1]
    assert len(list(tmp_path.glob("Counter-*"))) == 2


def test_a_pipeline_with_callbacks_of_its_own_tells_them_of_each_fit():
    model = make_pipeline(StandardScaler(), Counter()).set_callbacks(diary := Diary())
    GridSearchCV(model, {"counter__rounds": [2, 3]}, cv=2, n_jobs=1).fit(X, Y)
    assert diary.entries.count(("teardown",)) == 2 * 2 + 1
