"""The leader's refit, started on an idle slot while the last folds run."""

import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import crossfold
from crossfold.cluster.backend import Backend
from crossfold.cluster.settings import cores
from crossfold.models.candidates import Candidate, Model
from crossfold.runs import early_refit
from crossfold.search.engine.dispatch import Dispatcher
from crossfold.search.engine.engine import Engine
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold_workers.job import Fold, Job, Metric
from support.probes import Probe, SlowLastScore, fits_in
from support.waiting import until, until_gone

X, y = make_classification(61, 4, random_state=0)
NAN = np.nan

two_cores = pytest.mark.skipif(cores() < 2, reason="It takes a second core.")


@two_cores
@pytest.mark.parametrize(("last_score", "depth", "is_used"), [(0.0, 2, True), (9.0, 1, False)])
def test_the_winner_is_the_same_whether_or_not_the_leader_holds(
    last_score, depth, is_used, tmp_path, monkeypatch
):
    go, claims = tmp_path / "go", []
    start, claim = Dispatcher.start_early, Dispatcher.claim_early
    monkeypatch.setattr(early_refit, "SHORTEST_FIT", 0)
    monkeypatch.setattr(Dispatcher, "start_early", lambda *given: (start(*given), go.touch()))
    monkeypatch.setattr(Dispatcher, "claim_early", lambda self: claims.append(claim(self)))
    tree, scorer = DecisionTreeClassifier(random_state=0), SlowLastScore(go, last_score)
    search = crossfold.GridSearchCV(
        tree, {"max_depth": [1, 2]}, scoring=scorer, cv=2, n_jobs=2, share=False
    ).fit(X, y)
    expected = clone(tree).set_params(max_depth=depth).fit(X, y)
    assert bool(claims) == is_used
    assert vars(search.best_estimator_).keys() == vars(expected).keys()
    assert search.best_estimator_.get_params() == expected.get_params()
    assert pickle.dumps(search.predict_proba(X)) == pickle.dumps(expected.predict_proba(X))


@two_cores
def test_a_dropped_fit_is_stopped_and_a_fault_shows_only_if_its_fit_is_wanted(tmp_path):
    model, log = Model("probe", Probe(log=str(tmp_path / "log"))), tmp_path / "log"
    hangs, raises, sound = (Candidate(model, {"fault": f}, {}) for f in ("hang", "raise", None))
    job = Job(X, y, [Fold.of(np.arange(len(y)), [], len(y))], [Metric("", None)])
    backend = Backend(workers=2)
    with backend.prepared(), Engine(job, Fingerprint(), backend.connect) as engine:
        engine.fit_early(hangs, 0)
        hung = psutil.Process(int(until(lambda: fits_in(log))[0][-1]))
        engine.fit_early(raises, 0)
        until_gone([hung])
        until(lambda: len(fits_in(log)) == 2)
        assert engine.fit(sound, [0])[0].status == "ok"
        engine.fit_early(raises, 0)
        assert engine.fit(raises, [0])[0].failures[0].cause == "ValueError: asked to fail"
    assert len(fits_in(log)) == 4


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([[NAN, NAN]], None),
        ([[0.5, 0.9], [0.6, NAN]], 1),
        ([[0.5, 0.9], [NAN, 0.8]], 0),
        ([[NAN, NAN], [0.5, 0.9], [0.5, 0.9]], 1),
    ],
)
def test_the_leader_is_compared_on_the_folds_in_common(scores, expected):
    assert early_refit.leader(np.array(scores)) == expected


@pytest.mark.parametrize(
    ("model", "is_as_here"),
    [
        (GradientBoostingClassifier(random_state=0), True),
        (LogisticRegression(solver="liblinear", random_state=0), True),
        (SVC(random_state=0), True),
        (GradientBoostingClassifier(), False),
        (GradientBoostingClassifier(random_state=np.random.RandomState(0)), False),
        (GradientBoostingClassifier(random_state=0, verbose=1), False),
        (LogisticRegression(random_state=0), False),
        (RandomForestClassifier(random_state=0), False),
        (SVC(kernel=np.dot, random_state=0), False),
    ],
)
def test_only_a_fit_that_threads_seeds_and_its_process_cannot_change_leaves_the_caller(
    model, is_as_here
):
    job = Job(X, y, [], [])
    assert early_refit._is_as_here(model, SimpleNamespace(job=job)) == is_as_here
    weighted = replace(job, metadata={"fit sample_weight": y})
    assert not early_refit._is_as_here(model, SimpleNamespace(job=weighted))
