"""A search of your own beside scikit-learn: `python benchmarks/any_file.py --help`."""

import json
import sys
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from markdown import Table
from processes import measure


def with_scikit_learn(arguments: list[str]) -> None:
    """Prints the fold scores of the same data, folds and candidates, and refits the winner."""
    from sklearn.base import clone
    from sklearn.model_selection import GridSearchCV

    from crossfold.cli.commands import plan
    from crossfold.cli.options import read_source
    from crossfold.runs.preparation import prepare

    options = plan.make_context("plan", arguments).params
    prepared = prepare(read_source(**{k: options[k] for k in options.keys() - _NOT_OF_THE_SPEC}))
    X, y = prepared.data.X, prepared.data.y
    folds = [(fold.train, fold.test) for fold in prepared.splits.folds]
    scores = []
    for model, own in groupby(prepared.problem.candidates, lambda candidate: candidate.model):
        grids = [{name: [value] for name, value in each.params.items()} for each in own]
        search = GridSearchCV(
            model.estimator, grids, scoring=prepared.problem.metric.scorer, cv=folds
        )
        results = search.set_params(n_jobs=-1, refit=False).fit(X, y).cv_results_
        scores += np.transpose(
            [results[f"split{n}_test_score"] for n in range(len(folds))]
        ).tolist()
    best = prepared.problem.candidates[np.nanargmax(np.mean(scores, axis=1))]
    clone(best.model.estimator).set_params(**best.params).fit(X, y)
    print(json.dumps(scores))


_NOT_OF_THE_SPEC = {"no_share", "as_json"}


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--as-peer", is_flag=True, hidden=True)
@click.argument("arguments", nargs=-1, required=True)
def main(as_peer: bool, arguments: tuple[str, ...]) -> None:
    """Time `crossfold run ARGUMENTS`, and the same search by GridSearchCV(n_jobs=-1).

    Both are whole processes that read and encode the data alike. Weights are not supported.
    """
    if as_peer:
        with_scikit_learn(list(arguments))
        return
    with TemporaryDirectory() as out:
        command = [sys.executable, "-m", "crossfold", "run", *arguments, "--json", "--out", out]
        ours = measure(command, Path())
    theirs = measure([sys.executable, __file__, "--as-peer", *arguments], Path())
    if failed := next((run for run in (ours, theirs) if run.exit_code), None):
        raise click.ClickException(failed.stderr)
    summary = json.loads(ours.stdout)
    scores = [candidate["scores"][summary["metric"]] for candidate in summary["candidates"]]
    # One is in the order of rank, and the other in that of the grid.
    gaps = np.sort(np.array(scores, float), axis=0) - np.sort(json.loads(theirs.stdout), axis=0)
    headings = ["search", "pairs", "best", "scikit-learn", "cli", "ratio", "memory", "difference"]
    Table(headings, 16).print_row(
        [
            Path(arguments[0]).stem,
            str(summary["pairs"]["total"]),
            f"{summary['best']['mean']:.4f}",
            f"{theirs.seconds:.1f} s",
            f"{ours.seconds:.1f} s",
            f"{theirs.seconds / ours.seconds:.2f}x",
            f"{ours.peak_bytes / theirs.peak_bytes:.2f}x",
            f"{np.nanmax(np.abs(gaps)):.1g}",
        ]
    )


if __name__ == "__main__":
    main()
