"""What a job that runs every night relies on: `latest`, the history and the log."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import click
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_iris

import crossfold as package
from crossfold.cli import cli
from crossfold.errors import CrossfoldError
from crossfold.runs.store.folders import STORE, find_run, publish
from support.commands import crossfold, write_spec


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Two classes that a stump tells apart, then three, then those with their labels shuffled."""
    folder, iris = tmp_path_factory.mktemp("nights"), load_iris(as_frame=True).frame
    models = {"tree": {"estimator": "support.probes:Probe", "grid": {"value": [1, 3]}}}
    data = {"path": "rows.csv", "target": "target", "keep": list(iris.columns[:4])}
    spec = write_spec(folder, data=data, models=models, scoring="accuracy")
    shuffled = iris.assign(target=iris.target.sample(frac=1, random_state=0).to_numpy())
    options = ("--min-score", 0.8, "--log-format", "json", "--json")
    summaries, logs, links = [], [], []
    for rows, exit_code in ((iris[:100], 0), (iris, 0), (shuffled, 4)):
        rows.to_csv(folder / "rows.csv", index=False)
        done = crossfold(folder, "run", spec, *options, exit_code=exit_code)
        summaries.append(json.loads(done.stdout))
        logs.append([json.loads(line) for line in done.stderr.splitlines()])
        links.append(f"crossfold-runs/{(folder / 'crossfold-runs' / 'latest').readlink()}")
    return folder / "crossfold-runs", summaries, logs, links


def listed(*arguments):
    result = CliRunner().invoke(cli, ["runs", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_latest_follows_the_runs_that_pass(nights):
    out, summaries, _, links = nights
    assert links == [summaries[night]["run_dir"] for night in (0, 1, 1)]
    assert package.load(out / "latest").path == package.load(out).path == out.parent / links[-1]


def test_the_history_has_each_winner_and_its_change(nights):
    out, summaries, _, _ = nights
    runs = json.loads(listed(out, "--json"))["runs"]
    means = [summary["best"]["mean"] for summary in summaries]
    assert [run["best"] for run in runs] == [summary["best"] for summary in summaries]
    assert [run["latest"] for run in runs] == [False, True, False]
    assert runs[0]["change"] is None
    change = {"since": runs[0]["run_dir"], "mean": means[1] - means[0], "new_winner": True}
    assert runs[1]["change"] == change
    assert runs[2]["change"]["mean"] == means[2] - means[1]
    line = listed(out / "latest").splitlines()[-3]  # Above the third night and the legend.
    assert line.startswith("*")
    assert line.endswith(f"({change['mean']:.4f}), new: tree (value=3)")


def test_the_history_fits_a_terminal(nights):
    runner = CliRunner(env={"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "80"})
    shown = click.unstyle(runner.invoke(cli, ["runs", str(nights[0])]).stdout)
    assert max(map(len, shown.splitlines())) <= 80
    assert "new: tree (value=3)\n" in shown


def test_json_log_lines_carry_their_figures(nights):
    _, summaries, logs, _ = nights
    assert all(line.keys() >= {"time", "level", "message"} for log in logs for line in log)
    assert [line["done"] for line in logs[0] if line.get("event") == "progress"][-1] == 10
    ending, complaint = logs[2][-2:]
    assert (ending["event"], ending["best_mean"]) == ("end", summaries[2]["best"]["mean"])
    assert (complaint["level"], "--min-score" in complaint["message"]) == ("error", True)


def test_a_bad_spec_is_a_json_line_too(tmp_path):
    variables = {"CROSSFOLD_LOG_FORMAT": "json"}
    done = crossfold(tmp_path, "run", write_spec(tmp_path, sed=1), env=variables, exit_code=2)
    assert "Did you mean 'seed'?" in json.loads(done.stderr)["message"]


def test_an_unchanged_run_answers_from_its_summary_unless_a_file_is_gone(tmp_path):
    models = {"tree": {"estimator": "support.probes:Probe", "grid": {"value": [1, 3]}}}
    spec = {"data": {"path": "sklearn:iris"}, "models": models}
    first = package.run(spec, out=tmp_path, n_jobs=1)
    again = package.run(spec, out=tmp_path, n_jobs=1).summary
    assert again["pairs"] == {"total": 10, "computed": 0, "reused": 10, "failed": 0}
    same = ("attempt", "best", "estimate", "candidates")
    assert [again[key] for key in same] == [first.summary[key] for key in same]
    assert package.load(tmp_path).summary == first.summary
    (first.path / "model.joblib").unlink()
    mended = package.run(spec, out=tmp_path, n_jobs=1)
    assert (mended.path.name, mended.summary["pairs"]["computed"]) == (f"{first.path.name}.2", 0)
    assert package.load(tmp_path).model.value == first.best["params"]["value"]


def run_folder(out, name, started=0):
    (folder := out / name).mkdir()
    (folder / STORE).write_text("not a database")
    os.utime(folder / STORE, (started, started))
    return folder


def test_a_damaged_run_is_listed_as_such(tmp_path):
    run_folder(tmp_path, "damaged")
    assert "unreadable" in listed(tmp_path)


def test_a_slow_run_on_older_data_does_not_take_latest_back(tmp_path):
    publish(newer := run_folder(tmp_path, "newer", started=2))
    publish(run_folder(tmp_path, "older", started=1))
    assert find_run(tmp_path / "latest") == newer


def test_latest_is_never_missing(tmp_path):
    runs = [run_folder(tmp_path, name) for name in "ab"]
    publish(runs[0])
    seen = set()
    with ThreadPoolExecutor(1) as thread:
        # A reader that gets no turn during one burst has seen nothing of it.
        for _ in range(20):
            switching = thread.submit(lambda: [publish(run) for run in runs * 200])
            while not switching.done():
                seen.add((tmp_path / "latest").readlink().name)
            switching.result()
            if len(seen) > 1:
                break
    assert seen == {"a", "b"}


def test_a_file_called_latest_is_not_lost(tmp_path):
    (tmp_path / "latest").write_text("notes")
    with pytest.raises(CrossfoldError, match="Move it"):
        publish(run_folder(tmp_path, "a"))
    assert (tmp_path / "latest").read_text() == "notes"
