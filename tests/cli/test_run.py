import csv
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from support.commands import crossfold, start, summary_of, write_spec

X, Y = load_iris(return_X_y=True, as_frame=True)
METRICS = ["f1_macro", "accuracy"]
MODELS = {
    "forest": {"estimator": "RandomForestClassifier", "grid": {"n_estimators": [3, 9]}},
    "svm": {
        "steps": {
            "scale": {"estimator": "sklearn.preprocessing.StandardScaler"},
            "model": {"estimator": "sklearn.svm.SVC", "grid": {"C": [0.01, 1, 100]}},
        }
    },
}


def probes(**grid):
    return {"probe": {"estimator": "support.probes:Probe", "grid": grid}}


def plain_estimator(candidate):
    if candidate["model"] == "forest":
        return RandomForestClassifier(**candidate["params"], random_state=7)
    return make_pipeline(StandardScaler(), SVC(C=candidate["params"]["model__C"]))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    X.assign(kind=Y).to_parquet(folder / "iris.parquet")
    data = {"path": "iris.parquet", "target": "kind"}
    spec = write_spec(folder, data=data, scoring=METRICS, seed=7, models=MODELS)
    return folder, spec, summary_of(folder, "run", spec)


def test_scores_are_scikit_learns(finished):
    *_, summary = finished
    assert (summary["format"], summary["status"], summary["metric"]) == (1, "complete", "f1_macro")
    assert summary["pairs"] == {"total": 25, "computed": 25, "reused": 0, "failed": 0}
    folds = StratifiedKFold(5, shuffle=True, random_state=7)
    for candidate in summary["candidates"]:
        expected = cross_validate(plain_estimator(candidate), X, Y, cv=folds, scoring=METRICS)
        for metric in METRICS:
            np.testing.assert_allclose(candidate["scores"][metric], expected[f"test_{metric}"])
    means = [np.mean(candidate["scores"]["f1_macro"]) for candidate in summary["candidates"]]
    assert means == sorted(means, reverse=True)
    assert summary["best"]["mean"] == pytest.approx(means[0])


def test_the_folder_holds_the_summary_the_ranking_and_the_refitted_winner(finished):
    folder, _, summary = finished
    run = folder / summary["run_dir"]
    assert json.loads((run / "summary.json").read_text()) == summary
    assert list(pd.read_csv(run / "results.csv")["rank"]) == [
        c["rank"] for c in summary["candidates"]
    ]
    expected = plain_estimator(summary["best"]).fit(X, Y)
    np.testing.assert_array_equal(joblib.load(run / "model.joblib").predict(X), expected.predict(X))


def test_show_repeats_the_summary(finished):
    folder, _, summary = finished
    assert summary_of(folder, "show") == summary
    text = crossfold(folder, "show", summary["run_dir"]).stdout
    assert f"{summary['best']['mean']:.4f}" in text
    assert "forest size" in text


def test_without_sharing_each_pair_is_a_task_with_the_same_scores(finished):
    folder, spec, shared = finished
    apart = summary_of(
        folder, "run", spec, env={"CROSSFOLD_NO_SHARE": "1", "CROSSFOLD_OUT": "apart"}
    )
    assert apart["run_dir"].startswith("apart")
    assert apart["tasks"] == 25 + 1 > shared["tasks"]  # And one for the refit.
    assert [c["scores"] for c in apart["candidates"]] == [c["scores"] for c in shared["candidates"]]


def test_plan_counts_and_fits_nothing(tmp_path):
    log = tmp_path / "log"
    models = {**MODELS, **probes(log=[log])}
    plan = summary_of(tmp_path, "plan", spec := write_spec(tmp_path, models=models))
    assert (plan["candidates"], plan["pairs"], plan["tasks"]) == (6, 30, 15)
    assert plan["savings"]["forest size"] == {"pairs": 10, "fits": 5}
    assert "Dask tasks  30" in crossfold(tmp_path, "plan", spec, "--no-share").stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["search.yaml"]


def test_failures_and_warnings_are_told_once_and_never_win(tmp_path):
    spec = write_spec(tmp_path, models=probes(fault=["raise", "warn"], value=[1, 2]))
    done = crossfold(tmp_path, "run", spec, "--min-score", "0.99", exit_code=4)
    assert done.stdout.count("asked to fail") == done.stdout.count("asked to warn") == 1
    assert "20/20 pairs done, 10 failed" in done.stderr
    assert "\x1b" not in done.stderr + done.stdout
    summary = summary_of(tmp_path, "show")
    assert [c["status"] for c in summary["candidates"]] == ["ok", "ok", "error", "error"]
    assert summary["best"]["params"] == {"fault": "warn", "value": 2}
    assert summary["candidates"][-1]["scores"]["accuracy"] == [None] * 5


@pytest.mark.parametrize(
    ("entries", "hint"),
    [
        ({"models": probes(valeu=[1])}, "'value'"),
        ({"scoring": "acuracy"}, "'accuracy'"),
        ({"models": {"m": {"estimator": "sklearn.svm.SVCC"}}}, "SVC'"),
        ({"data": {"path": "sklearn:iris", "drop": "petal widht (cm)"}}, "'petal width (cm)'"),
    ],
)
def test_a_misspelt_name_is_refused_before_anything_starts(tmp_path, entries, hint):
    done = crossfold(tmp_path, "run", write_spec(tmp_path, **entries), exit_code=2)
    assert "search.yaml:" in done.stderr
    assert hint in done.stderr.partition("Did you mean")[2]
    assert not (tmp_path / "crossfold-runs").exists()


def test_a_raw_table_runs_and_its_text_stays_text(tmp_path):
    labels = np.array(["=1+1", "[red]\x1b[2J", "-x"])[Y]
    table = X.mask(X > 7).assign(colour=np.array(["red", "blue", None])[Y], kind=labels)
    table.to_csv(tmp_path / "raw.csv", index=False)
    (tmp_path / "loud.py").write_text(
        "from sklearn.linear_model import LogisticRegression\n"
        "class Loud(LogisticRegression):\n"
        "    def fit(self, X, y):\n"
        "        print('noise')\n"
        "        return super().fit(X, y)\n"
    )
    models = {"[bold]\x1b[2J": {"estimator": "loud:Loud", "params": {"max_iter": 999}}}
    data = {"path": "raw.csv", "target": "kind", "keep": "colour"}
    spec = write_spec(tmp_path, data=data, models=models)
    summary = summary_of(tmp_path, "run", spec)
    assert summary["best"]["mean"] > 0.99
    assert any("colour" in note for note in summary["notes"])
    with (tmp_path / summary["run_dir"] / "predictions.csv").open(newline="") as file:
        assert {row["actual"] for row in csv.DictReader(file)} == {"'=1+1", "[red]\x1b[2J", "'-x"}
    shown = crossfold(tmp_path, "show").stdout + crossfold(tmp_path, "folds", spec).stdout
    assert r"[bold]\x1b[2J" in shown
    assert r"[red]\x1b[2J" in shown
    assert "\x1b" not in shown


def test_a_terminal_gets_the_live_display(tmp_path):
    spec = write_spec(tmp_path, models=probes(value=[1, 2], seconds=[0.2]))
    ours, theirs = pty.openpty()
    with start(tmp_path, "run", spec, stderr=theirs, env={"TERM": "xterm"}) as process:
        os.close(theirs)
        screen = b""
        with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):  # noqa: PTH123
            while chunk := terminal.read(4096):
                screen += chunk
            raise OSError  # Linux raises at the end, where others give an empty read.
    assert process.returncode == 0
    for expected in (
        b"/10 pairs done, 0 failed",
        b"running",
        b"s left",
        b"Best so far",
        b"\x1b[2K",
    ):
        assert expected in screen


@pytest.mark.parametrize("command", [[], ["run"]])
def test_help_imports_neither_dask_nor_scikit_learn(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "crossfold", *command, "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()
    }
    assert "click" in imported
    assert imported.isdisjoint({"dask", "distributed", "sklearn", "numpy", "pandas"})
    assert "Example:" in done.stdout


def test_the_wheel_holds_both_packages_and_runs_the_example(tmp_path):
    root = Path(__file__).parents[2]
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=root, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, tmp_path / "site"], check=True)
    assert (tmp_path / "site/crossfold_workers/processes/template.py").exists()
    variables = {"PYTHONPATH": str(tmp_path / "site")}
    summary = summary_of(tmp_path, "run", root / "examples/wine.yaml", env=variables)
    assert summary["test"]["accuracy"] > 0.9
