"""What a search from Python leaves in its `out` folder."""

import enum
import fractions
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_breast_cancer
from sklearn.dummy import DummyClassifier
from sklearn.metrics import accuracy_score, recall_score
from sklearn.tree import DecisionTreeClassifier

import crossfold
from crossfold import GridSearchCV, RacingSearchCV, cross_validate
from crossfold.cli import cli
from crossfold.errors import InputError
from support.levels import Level, Unprintable

X, Y = load_breast_cancer(return_X_y=True)
X = X[:, :3]
TREE = DecisionTreeClassifier(random_state=0, max_depth=2)
WEIGHTS = {"class_weight": [None, {0: 1, 1: 500}, {0: 500, 1: 1}]}


def both(model, X, y):
    predicted = model.predict(X)
    return {"accuracy": accuracy_score(y, predicted), "recall": recall_score(y, predicted)}


def command(*words, **settings):
    return CliRunner().invoke(cli, [*map(str, words)], **settings)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [GridSearchCV, RacingSearchCV])
@pytest.mark.parametrize(
    ("estimator", "grid", "options", "metric"),
    [
        (TREE, WEIGHTS, {"scoring": ["accuracy", "recall"], "refit": "recall"}, "recall"),
        (TREE, WEIGHTS, {"scoring": both, "refit": "recall"}, "recall"),
        (Level(), {"level": [1, 2]}, {"refit": lambda results: 1}, "score"),
        (Level(), {"level": [1, 2], "other": [5, 4]}, {"refit": lambda results: 1}, "score"),
        (Level(), {"level": [2, 1], "other": [5, 4]}, {"refit": False}, "score"),
        (Level(), {"level": [-1, 2, 1]}, {"error_score": 9}, "score"),
        (Level(), {"level": [2, 0]}, {"error_score": 9}, "score"),
    ],
    ids=["named", "dict", "callable", "callable tie", "tie", "failed fit", "failed scorer"],
)
def test_the_folder_names_the_winner_that_the_search_chose(
    kind, estimator, grid, options, metric, tmp_path
):
    search = kind(estimator, grid, cv=2, n_jobs=1, out=tmp_path, **options).fit(X, Y)
    run = crossfold.load(tmp_path)
    assert str(run.best["params"]).replace("'", "") == str(search.best_params_).replace("'", "")
    assert run.best["mean"] == search.cv_results_[f"mean_test_{metric}"][search.best_index_]
    assert (run.status, run.summary["metric"] or "score") == ("complete", metric)
    assert f"{run.best['mean']:.4f}" in command("show", tmp_path).stdout.partition("Best")[2]
    assert command("report", tmp_path).exit_code == 0


def test_a_folder_is_not_complete_until_its_search_has_chosen(tmp_path):
    search = GridSearchCV(Level(), {"level": [1, 2]}, refit=lambda _: 7, n_jobs=1, out=tmp_path)
    with pytest.raises(IndexError):
        search.fit(X, Y)
    assert "Run incomplete" in command("show", tmp_path).stdout


def test_any_value_of_a_parameter_is_stored_and_shown(tmp_path):
    loop = Level()
    loop.itself = loop
    cases = [
        (dict(zip(np.unique(Y), np.array([1.0, 2.5]), strict=True)), {"0": 1.0, "1": 2.5}),
        ({(0, 1): np.bool_(True), None: np.str_("a")}, {"[0, 1]": True, "None": "a"}),
        ({"pass": 1, "secret": 3}, {"pass": 1, "secret": 3}),
        (np.arange(2), [0, 1]),
        (np.int64(3), 3),
        (np.inf, "inf"),
        (2**70, 2**70),
        ("\udcff", "\\udcff"),
        (b"\xff", "b'\\xff'"),
        (1j, "1j"),
        ({1}, "{1}"),
        (fractions.Fraction(1, 3), "Fraction(1, 3)"),
        (enum.IntEnum("Size", "SMALL").SMALL, "<Size.SMALL: 1>"),
        (np.datetime64("2020-01-01"), "np.datetime64('2020-01-01')"),
        (Unprintable(), "<Unprintable>"),
        (loop, "Level()"),
    ]
    grid = {"other": [value for value, _ in cases]}
    search = GridSearchCV(Level(1), grid, cv=2, n_jobs=1, out=tmp_path).fit(X, Y)
    assert search.cv_results_["params"][0]["other"] is cases[0][0]
    run = crossfold.load(tmp_path)
    assert [c["params"]["other"] for c in run.summary["candidates"]] == [s for _, s in cases]
    assert len(run.results) == len(cases)
    assert [command(name, tmp_path).exit_code for name in ("show", "report", "runs")] == [0] * 3


@pytest.mark.parametrize("url", ["s3://me:pw@bucket/runs", "simplecache::gs://b/r", "file:///runs"])
def test_a_url_is_refused_wherever_a_path_is_written(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for given in (url, Path(url)):
        for call in (
            lambda out: GridSearchCV(DummyClassifier(), {}, out=out).fit(X, Y),
            lambda out: cross_validate(DummyClassifier(), X, Y, out=out),
            lambda out: crossfold.run({"data": {"path": "sklearn:iris"}}, out=out),
            crossfold.load,
        ):
            with pytest.raises(InputError, match="is a URL"):
                call(given)
    for result in (
        command("run", "sklearn:iris", "--out", url),
        command("run", "sklearn:iris", env={"CROSSFOLD_OUT": url}),
        command("show", env={"CROSSFOLD_OUT": url}),
        *(command(name, url) for name in ("show", "runs", "report")),
        command("predict", url, "new.csv"),
        command("predict", ".", "new.csv", "-o", f"{url}.csv"),
    ):
        assert (result.exit_code, "is a URL" in result.stderr) == (2, True)
        assert "pw" not in result.output
    assert not list(tmp_path.iterdir())


def test_load_keeps_to_the_published_run_and_names_a_later_search(tmp_path, caplog):
    spec = {"data": {"path": "sklearn:iris"}, "cv": {"n_splits": 2}, "models": ["GaussianNB"]}
    published = crossfold.run(spec, out=tmp_path, n_jobs=1)
    search = GridSearchCV(TREE, {"max_depth": [1, 2]}, cv=2, n_jobs=1, out=tmp_path).fit(X, Y)
    assert crossfold.load(tmp_path).path == published.path
    assert crossfold.load(caplog.records[-1].args[-1]).best["params"] == search.best_params_
