import html
import json
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from sklearn import config_context
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

import crossfold
from crossfold.errors import CrossfoldError
from crossfold.runs.records import RunSummary
from crossfold.runs.report.notebook import run_table
from crossfold.runs.report.page import write_report
from crossfold.runs.report.scores import ScoreCharts
from crossfold.runs.summary import wording
from crossfold.runs.summary.effects import describe_effects
from support.commands import environment, summary_of


def text_of(folder):
    page = (folder / "report.html").read_text("utf-8").partition("<main>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.partition("</main>")[0])).split())


def changed(run, **changes):
    return RunSummary.from_dict(run.summary | changes)


def probes(**grid):
    model = {"estimator": "support.probes:Probe", "grid": grid}
    return {"data": {"path": "sklearn:iris"}, "models": {"probe": model}}


def candidate(rank, mean, **params):
    scores = {"roc_auc_ovr": [mean] * 3, "accuracy": [mean] * 3}
    facts = {"status": "ok", "std": 0.0, "tied": False, "fit_time": 1 / rank, "scores": scores}
    return {"rank": rank, "mean": mean, "model": "m", "params": params, **facts}


@pytest.fixture
def copy(flowers, tmp_path):
    return shutil.copytree(flowers.path, tmp_path / "copy")


def test_the_answer_comes_first_and_every_part_follows(flowers):
    summary, (answer, rest) = flowers.summary, text_of(flowers.path).split(" Ranking ")
    figures = [summary["estimate"][key] for key in ("value", "low", "high")]
    figures += [summary[key]["roc_auc_ovr"] for key in ("test", "baseline")]
    for expected in ("wins among 9 candidates", "9 failures", *(f"{f:.4f}" for f in figures)):
        assert expected in answer
    for expected in (
        "Score against fit time",
        "The best mean score with each two values",
        "Confusion matrix",
        "ROC curve true positive rate",
        "training: 80 rows",
        "validation: 40 rows",
        "final test set: 30 rows",
        "InvalidParameterError",
        "Timeline",
        "Seed 0",
        "Data fingerprint",
        f"sklearn {summary['versions']['sklearn']}",
    ):
        assert expected in rest


def test_one_candidate_for_a_quantity_gets_residuals(tmp_path):
    spec = {"data": {"path": "sklearn:diabetes"}, "models": ["LinearRegression"]}
    run = crossfold.run(spec, out=tmp_path, n_jobs=1)
    errors = (run.predictions["actual"] - run.predictions["prediction"]).abs()
    assert "is the only candidate" in text_of(run.path)
    assert f"Half of the predictions are within {errors.median():.4g}," in text_of(run.path)


def test_a_winner_no_better_than_the_baseline_is_called_so(copy, flowers):
    baseline = {"roc_auc_ovr": flowers.summary["estimate"]["low"]}
    write_report(copy, changed(flowers, baseline=baseline))
    assert "not clearly better" in text_of(copy)
    assert "not clearly better" not in text_of(flowers.path)


def test_classes_without_probabilities_are_told_how_to_get_roc_curves(flowers, tmp_path):
    spec = {"data": {"path": "sklearn:iris"}, "models": ["DecisionTreeClassifier"]}
    advice = "run the search with --scoring roc_auc_ovr"
    assert advice in text_of(crossfold.run(spec, out=tmp_path, n_jobs=1).path)
    assert advice not in text_of(flowers.path)


def test_runs_that_stop_or_fail_have_a_report(tmp_path):
    stopped = crossfold.run(
        probes(value=[1, 2, 3], seconds=[0.1]), out=tmp_path / "stopped", n_jobs=1, time_limit=0.3
    )
    assert "This run is not finished" in text_of(stopped.path)
    with pytest.raises(CrossfoldError):
        crossfold.run(probes(fault=["raise"]), out=tmp_path / "failed", n_jobs=1)
    text = text_of(crossfold.load(tmp_path / "failed").path)
    assert "No candidate could be scored" in text
    assert "asked to fail" in text


def test_a_live_run_is_reported_from_its_store_without_its_code(copy):
    for name in ("summary.json", "report.html"):
        (copy / name).unlink()
    (copy / "model.joblib").write_bytes(b"not a pickle")
    command = [sys.executable, "-X", "importtime", "-m", "crossfold", "report", copy.parent]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    assert done.stdout.strip() == str(copy / "report.html")
    assert not re.search(r"\| +(sklearn|dask)$", done.stderr, re.MULTILINE)
    assert "leads so far" in text_of(copy)
    assert "Confusion matrix" not in text_of(copy)


def test_a_search_from_python_has_a_report_and_shows_its_ranking(tmp_path):
    grid = {"max_depth": [1, 3]}
    search = crossfold.GridSearchCV(DecisionTreeClassifier(), grid, n_jobs=1, out=tmp_path)
    assert "<th style" not in search._repr_html_()
    search.fit(*load_iris(return_X_y=True))
    run = crossfold.load(tmp_path)
    write_report(run.path, changed(run))
    assert f"Its mean score is {search.best_score_:.4f}" in text_of(run.path)
    for shown in (search._repr_html_(), search._repr_mimebundle_()["text/html"], run._repr_html_()):
        assert shown.index(f"{search.best_score_:.4f}") < shown.index("max_depth=3")
        assert shown.index("max_depth=3") < shown.index("max_depth=1")
    with config_context(display="text"):
        assert not hasattr(search, "_repr_html_")
        assert "text/html" not in search._repr_mimebundle_()


def test_a_notebook_gets_markup_as_text(flowers, markup):
    assert html.escape(markup) in flowers._repr_html_()
    assert "<img" not in flowers._repr_html_()


def test_credentials_stay_out(copy, flowers):
    address = "https://ada:secret@example.org/a.csv?token=secret"
    changes = {"candidates": [candidate(1, 0.5, source=address)], "warnings": [address]}
    page = write_report(copy, changed(flowers, **changes)).read_text("utf-8")
    assert page.count("https://example.org/a.csv") == 2
    assert "secret" not in page


def test_a_hundred_thousand_candidates_stay_under_five_megabytes(copy, flowers):
    draws = np.random.default_rng(0).random((100_000, 2)).tolist()
    candidates = [
        candidate(at + 1, 1 - at / 1e5, a=a, b=10 ** (6 * b), c=at % 7, d=f"{'<' * 60}{at % 99}")
        for at, (a, b) in enumerate(draws)
    ]
    assert write_report(copy, changed(flowers, candidates=candidates)).stat().st_size < 5e6
    assert "The first 500 of 100,000 candidates" in text_of(copy)


def test_a_heat_map_holds_the_best_mean_of_each_two_values(flowers):
    [rung] = [
        chart
        for chart in ScoreCharts(changed(flowers)).against_parameters()
        if hasattr(chart, "cells")
    ]
    table = flowers.results.dropna(subset="rank").astype({"param_max_depth": str})
    best = table.groupby([f"param_{rung.down}", f"param_{rung.across}"])["mean_roc_auc_ovr"].max()
    expected = [[f"{best[row, column]:.4f}" for column in rung.columns] for row in rung.rows]
    assert [[text for text, _ in row] for row in rung.cells] == expected
    assert rung.rows == ["1", "2", "None"]


def test_a_diverged_candidate_does_not_flatten_the_others(flowers):
    means = [0.9, 0.8, 0.7, -1e30]
    candidates = [candidate(at + 1, mean, a=at) for at, mean in enumerate(means)]
    [chart] = ScoreCharts(changed(flowers, candidates=candidates)).against_parameters()
    assert 0.6 < chart.plane.y.low < 0.7
    assert "1 far lower" in chart.caption


@pytest.mark.parametrize(("depth", "winner"), [(1, "svm"), (None, "a tree")])
def test_roc_curves_are_advised_only_in_a_way_that_works(tmp_path, depth, winner):
    models = {
        "svm": {"estimator": "SVC", "params": {"gamma": 0.1 if depth else 1e6}},
        "a tree": {"estimator": "DecisionTreeClassifier", "params": {"max_depth": depth}},
    }
    spec = tmp_path / "spec.yaml"
    spec.write_text(json.dumps({"data": {"path": "sklearn:iris"}, "cv": 2, "models": models}))
    run = crossfold.run(spec, out=tmp_path, n_jobs=1)
    assert run.best["model"] == winner
    advice = re.search("run the search with (.*) in place", text_of(run.path))
    assert bool(advice) == (winner == "a tree")
    if advice:
        again = summary_of(tmp_path, "run", "spec.yaml", "--workers", "1", *shlex.split(advice[1]))
        assert "ROC curve true positive" in text_of(tmp_path / again["run_dir"])


def test_cautions_stand_before_any_score_in_a_notebook(flowers, cautions):
    shown = run_table(changed(flowers, **cautions))
    first_score = re.search(r"\d\.\d{4}", shown).start()
    for text in (html.escape(cautions["doubts"][0]), "Folds are by bed. To undo: --cv x"):
        assert shown.index(text) < first_score


@pytest.mark.parametrize(
    ("baseline", "has_estimate", "verdict"),
    [
        (0.5, True, "clearly beats the baseline"),
        (0.65, True, "not clearly better"),
        (0.7, True, "no better than ignoring"),
        (0.5, False, "luck is not ruled out"),
        (1.0, False, "no better than ignoring"),
    ],
)
def test_the_baseline_is_compared_in_words(flowers, baseline, has_estimate, verdict):
    estimate = {"value": 0.7, "low": 0.6, "high": 0.8, "method": ""} if has_estimate else None
    run = changed(flowers, baseline={"roc_auc_ovr": baseline}, estimate=estimate)
    assert verdict in wording.against_baseline(run)[0]


def test_the_one_standard_error_rule_is_named_when_it_chose(copy, flowers):
    candidates = [candidate(1, 0.8, a=1), candidate(2, 0.81, a=2)]
    write_report(copy, changed(flowers, select="one-standard-error", candidates=candidates))
    assert re.search("one-standard-error rule chose it.* highest mean, 0.8100", text_of(copy))
    assert "one-standard-error" not in text_of(flowers.path)


@pytest.mark.parametrize(
    ("metric", "scores", "texts"),
    [
        ("neg_mean_squared_error", [-68885.2, -115400.0], ["-68,885", "-115,400"]),
        ("neg_mean_squared_error", [-2.5e-5, -0.01], ["-0.000025000", "-0.010000000"]),
        ("neg_mean_squared_error", [-2.5e-9, -0.01], ["-2.500e-09", "-1.000e-02"]),
        ("r2", [0.002, -7.8341e-05, -1e-9, -1e30], ["0.0020", "-0.0001", "0.0000", "-1.000e+30"]),
    ],
)
def test_scores_of_one_metric_share_a_form(metric, scores, texts):
    assert list(map(wording.NumberFormat.of_metric(metric, scores[0]), scores)) == texts


def test_the_ends_of_an_interval_differ_or_are_left_out(flowers):
    def interval(low, high):
        return wording.interval_text(changed(flowers, estimate={"low": low, "high": high}))

    assert interval(0.99781, 0.99784) == "0.99781 to 0.99784"
    assert interval(1.0, 1.0) == ""


def test_parameters_are_named_by_falling_effect(flowers):
    grid = [(a, b, c) for a in (0, 1) for b in (0, 1) for c in (0, 1)]
    candidates = [
        candidate(at + 1, 0.9 - 0.3 * a - 0.01 * b, small=b, none=c, large=a)
        for at, (a, b, c) in enumerate(grid)
    ]
    assert describe_effects(changed(flowers, candidates=candidates)) == (
        "large mattered most: its worst value costs 0.3000. Then small (0.0100)."
    )


def test_a_dropped_candidate_is_drawn_behind_the_winner_even_if_its_fold_was_easy(copy, flowers):
    def with_scores(each, *scores):
        return each | {"scores": {name: list(scores) for name in each["scores"]}}

    winner = with_scores(candidate(1, 0.7, a=1), 0.9, 0.6, 0.6)
    dropped = candidate(2, None, a=2) | {"rank": None, "status": "dropped"}
    run = changed(flowers, candidates=[winner, with_scores(dropped, 0.8, None, None)])
    charts = ScoreCharts(run)
    np.testing.assert_allclose(charts.compared.means, [0.7, 0.6])
    [layer] = [each for each in charts.against_parameters()[0].layers if "partial" in each.style]
    assert layer.names == ["m (a=2): 0.8000 (dropped, 1 of 3 folds)"]
    write_report(copy, run)
    assert "a=2 0.8000 dropped, 1 of 3 folds" in text_of(copy)


def test_a_bar_shows_the_spread_over_folds(flowers):
    candidates = [candidate(1, 0.8, a=1) | {"std": 0.1}, candidate(2, 0.5, a=2) | {"std": 0.2}]
    [chart] = ScoreCharts(changed(flowers, candidates=candidates)).against_parameters()
    [bars] = [layer for layer in chart.layers if layer.style == "deviation"]
    heights = 1 - np.array(re.findall(r" (\d+)", bars.path), float) / 1000
    ends = chart.plane.y.low + heights * (chart.plane.y.high - chart.plane.y.low)
    np.testing.assert_allclose(ends, [0.7, 0.9, 0.3, 0.7], atol=0.001)
