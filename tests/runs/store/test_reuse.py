"""What a later run takes over from an earlier one, and what it never does."""

import warnings

import numpy as np
import pytest
from scipy.stats import randint
from sklearn.model_selection import KFold, ShuffleSplit

import crossfold
from crossfold.runs.store import result_store
from support.probes import Probe, fits_in
from support.searches_on_probes import FOLDS, IRIS, reference, searched

X, y = IRIS


@pytest.fixture
def fits(tmp_path):
    """Runs a search in one output folder, and gives the number of fits that it took."""

    def search(grid, data=IRIS, **options):
        before = len(fits_in(log := tmp_path / "log"))
        searched(Probe(log=str(log)), grid, data, out=tmp_path, **{"n_jobs": 1, **options})
        return len(fits_in(log)) - before

    return search


def test_a_wider_grid_computes_only_what_is_new(fits, tmp_path):
    assert [fits({"value": v}) for v in ([1, 2], [1, 2], [3, 2, 1])] == [6, 0, 3]
    assert len(list(tmp_path.glob("*/store.sqlite"))) == 2
    candidates = crossfold.load(tmp_path).summary["candidates"]
    found = {c["params"]["value"]: next(iter(c["scores"].values())) for c in candidates}
    assert found == {value: reference(Probe(value)) for value in (1, 2, 3)}


@pytest.mark.parametrize(
    "change",
    [
        {"data": (X + np.eye(150, 4), y)},
        {"data": (X, np.roll(y, 1))},
        {"cv": KFold(3, shuffle=True, random_state=1)},
        {"scoring": "f1_macro"},
        "library",
    ],
    ids=["X", "y", "folds", "scorer", "library"],
)
def test_a_change_reuses_nothing_and_overwrites_nothing(fits, tmp_path, monkeypatch, change):
    fits({"value": [1]})
    [first] = tmp_path.glob("*/store.sqlite")
    content = first.read_bytes()
    if change == "library":
        monkeypatch.setattr(result_store, "version_of", lambda library: "99")
    assert fits({"value": [1]}, **({} if change == "library" else change)) == 3
    assert first.read_bytes() == content


def test_a_spec_reuses_pairs_for_another_model_but_not_for_another_seed(tmp_path):
    def pairs(seed, *values):
        models = {
            f"m{v}": {"estimator": "support.probes:Probe", "params": {"value": v}} for v in values
        }
        cv = {"kind": "stratified-kfold", "n_splits": 3}
        spec = {"data": {"path": "sklearn:iris"}, "cv": cv, "seed": seed, "models": models}
        counts = crossfold.run(spec, out=tmp_path, n_jobs=1).summary["pairs"]
        return counts["computed"], counts["reused"]

    assert [pairs(0, 1), pairs(0, 1, 2), pairs(1, 1, 2)] == [(3, 0), (3, 3), (6, 0)]


def test_unseeded_samplers_and_splitters_resume(tmp_path):
    def results():
        search = crossfold.RandomizedSearchCV(
            Probe(log=str(tmp_path / "log")),
            {"value": randint(1, 10**9)},
            n_iter=2,
            cv=ShuffleSplit(3),
            refit=False,
            out=tmp_path,
        )
        found = search.fit(X, y).cv_results_
        return found["params"], list(found["mean_test_score"])

    assert results() == results()
    assert len(fits_in(tmp_path / "log")) == 6


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_crashes_are_tried_again_and_timeouts_when_there_is_more_time(fits, tmp_path):
    grid = {"fault": [None, "raise", "exit", "wait"]}
    options = {"cv": [next(FOLDS.split(X, y))], "error_score": 0, "n_jobs": 2}
    # A crash is two fits: the second shows that it was the culprit.
    assert [fits(grid, fit_timeout=3, **options) for _ in range(2)] == [5, 2]
    (tmp_path / "log-go").touch()
    assert [fits(grid, fit_timeout=60, **options) for _ in range(2)] == [3, 2]


def test_pairs_that_are_being_retried_show_as_pending(tmp_path):
    log = tmp_path / "log"
    grid = {"fault": [None, "raise"]}
    model = {"estimator": "support.probes:Probe", "params": {"log": str(log)}, "grid": grid}
    spec = {"data": {"path": "sklearn:iris"}, "models": {"probe": model}}

    def statuses(**options):
        path = crossfold.run(spec, out=tmp_path, n_jobs=1, **options).path
        (path / "summary.json").unlink()  # As while it runs.
        return [candidate["status"] for candidate in crossfold.load(path).summary["candidates"]]

    assert statuses() == statuses() == ["ok", "error"]
    before = len(fits_in(log))
    assert statuses(retry_failed=True, time_limit=1e-6) == ["ok", "pending"]
    assert statuses(retry_failed=True) == ["ok", "error"]
    assert len(fits_in(log)) == before + 5 + 1  # And the refit.


@pytest.mark.parametrize("order", [("error", "ignore"), ("ignore", "error"), ("always", "error")])
def test_a_result_follows_the_warning_filters_of_its_own_run(tmp_path, order):
    for action in order:
        with warnings.catch_warnings(record=True):
            warnings.resetwarnings()
            warnings.filterwarnings(action, "asked to warn")
            grid = {"fault": ["warn", None]}
            scores = searched(Probe(), grid, n_jobs=1, out=tmp_path, error_score=-1)
        assert scores[0] == ([-1] * 3 if action == "error" else reference(Probe()))


def test_filters_that_raise_nothing_do_not_prevent_reuse(fits):
    with warnings.catch_warnings():
        warnings.resetwarnings()
        assert fits({"value": [1]}) == 3
        warnings.simplefilter("ignore", FutureWarning)
        assert fits({"value": [1]}) == 0
        with np.errstate(divide="raise"):
            assert fits({"value": [1]}) == 3
