"""A problem made of scikit-learn's objects has all that one made of a spec has."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import crossfold
from crossfold.api.problem import Call, Routed, make_job, make_problem
from crossfold.cluster.backend import Backend
from crossfold.models.candidates import Candidate
from crossfold.runs.assessment import assess, summarise_solution
from crossfold.runs.attempts import RunOptions
from crossfold.runs.preparation import prepare
from crossfold.spec.reading import read_spec

X, Y = load_iris(return_X_y=True)
SIZES = [1, 7, 99]
MODEL = {"estimator": "KNeighborsClassifier", "grid": {"n_neighbors": SIZES}, "scale": False}
SPEC = {"data": {"path": "sklearn:iris"}, "scoring": "accuracy", "models": {"near": MODEL}}


def test_objects_get_the_estimate_baseline_and_summary_that_a_spec_gets(tmp_path):
    expected = crossfold.run(SPEC, out=tmp_path, n_jobs=1).summary
    cv = [(fold.train, fold.test) for fold in prepare(read_spec(SPEC)).splits.folds]
    job, model = make_job(KNeighborsClassifier(), X, Y, cv, ["accuracy"], Routed({}, {}, {}))
    candidates = [Candidate(model, {"n_neighbors": k}, {"n_neighbors": k}) for k in SIZES]
    problem = make_problem(job, candidates).keeping_predictions()
    with Call(RunOptions(backend=Backend(this_process=True)), np.nan).attempt(problem) as attempt:
        solution = attempt.search().ranked()
        predicted = attempt.out_of_fold(solution.best)["prediction"]
    summary = summarise_solution(solution, problem.info(), tmp_path, assess(solution))
    assert summary.best["params"] == expected["best"]["params"]
    assert summary.estimate == expected["estimate"] is not None
    baseline = cross_val_score(DummyClassifier(), X, Y, cv=cv).mean()
    assert summary.baseline == expected["baseline"] == {"accuracy": pytest.approx(baseline)}
    ranking = [(each["rank"], each["tied"]) for each in summary.candidates]
    assert ranking == [(each["rank"], each["tied"]) for each in expected["candidates"]]
    winner = KNeighborsClassifier(**solution.best.params)
    assert predicted.tolist() == cross_val_predict(winner, X, Y, cv=cv).tolist()
