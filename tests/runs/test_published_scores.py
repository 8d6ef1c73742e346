"""Wine with `LogisticRegression(max_iter=10000)`, through the command line."""

import pytest

from support.commands import summary_of, write_spec

SCHEMES = {
    0.925926: {"kind": "holdout", "test_size": 0.3, "stratify": False},
    0.955179: {"kind": "stratified-kfold", "n_splits": 3, "shuffle": False},
    0.316290: {"kind": "kfold", "n_splits": 3, "shuffle": False},
    0.950617: {"kind": "shuffle-split", "n_splits": 3, "test_size": 0.3},
    0.955056: {"kind": "leave-one-out"},
}


@pytest.mark.parametrize(("mean", "cv"), SCHEMES.items(), ids=[s["kind"] for s in SCHEMES.values()])
def test_wine(mean, cv, tmp_path):
    # The default solver gives the same score, but takes over half a minute for 178 fits.
    solver = "newton-cholesky" if cv["kind"] == "leave-one-out" else "lbfgs"
    model = {"estimator": "LogisticRegression", "params": {"max_iter": 10000, "solver": solver}}
    spec = write_spec(tmp_path, data={"path": "sklearn:wine"}, cv=cv, seed=8, models={"m": model})
    summary = summary_of(tmp_path, "run", spec)
    assert summary["best"]["mean"] == pytest.approx(mean, abs=5e-7)
    lack = any("folds lack classes" in warning for warning in summary["warnings"])
    assert lack == (cv["kind"] == "kfold")
