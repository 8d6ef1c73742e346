"""Times nested and leave-one-out validation beside scikit-learn: `--help` has the options."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from markdown import Table
from processes import measure

TOLERANCE = 1e-9

# Name -> rows, estimator, fixed parameters, and the grid to nest or None for leave-one-out.
CASES: dict[str, tuple[int, str, dict[str, Any], dict[str, Any] | None]] = {
    "nested-forest": (
        400,
        "sklearn.ensemble.RandomForestClassifier",
        {"random_state": 0},
        {"n_estimators": [25, 50, 100], "max_depth": [4, 8, None]},
    ),
    "nested-neighbours": (
        5000,
        "sklearn.neighbors.KNeighborsClassifier",
        {},
        {"n_neighbors": list(range(1, 30, 2)), "weights": ["uniform", "distance"]},
    ),
    "nested-unshared": (
        2000,
        "sklearn.tree.DecisionTreeClassifier",
        {"random_state": 0},
        {"criterion": ["gini", "entropy"], "max_features": [10, 20]},
    ),
    "leave-one-out-ridge": (4000, "sklearn.linear_model.Ridge", {}, None),
    "leave-one-out-unshared": (600, "sklearn.svm.SVC", {}, None),
}
TOOLS = ("scikit-learn", "library", "command")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(CASES)), metavar="[CASE]...")
@click.option("--scale", default=1.0, help="Multiplies the rows.")
@click.option("--script", hidden=True, help="Be the process that is timed for this tool.")
def main(names: tuple[str, ...], scale: float, script: str | None) -> None:
    """Time each case (default: all) as whole processes on all cores, and print a table.

    Nested cases have 5 outer and 3 inner folds. The command also searches all the rows and refits,
    which the others do not. Exits with 1 if a score differs from scikit-learn's by over 1e-9.
    """
    if script:
        print(json.dumps(validate(script, *names)))
        return
    ratios = [f"{tool} vs scikit-learn" for tool in TOOLS[1:]]
    table = Table(["case", *TOOLS, *ratios, "score difference"], max(map(len, CASES)))
    worst = 0.0
    for name in names or CASES:
        with TemporaryDirectory() as folder:
            write_inputs(name, scale, Path(folder))
            seconds, scores = zip(*(time(tool, name, Path(folder)) for tool in TOOLS), strict=True)
        pairs = (pair for ours in scores[1:] for pair in zip(ours, scores[0], strict=True))
        difference = max(abs(a - b) for a, b in pairs)
        speeds = [f"{seconds[0] / ours:.2f}x" for ours in seconds[1:]]
        table.print_row([name, *(f"{s:.1f} s" for s in seconds), *speeds, f"{difference:.1g}"])
        worst = max(worst, difference)
    sys.exit(int(worst > TOLERANCE))


def metric_of(estimator: str) -> str:
    return "neg_mean_absolute_error" if estimator.endswith("Ridge") else "accuracy"


def write_inputs(name: str, scale: float, folder: Path) -> None:
    import numpy as np
    from sklearn.datasets import make_classification

    rows, estimator, params, grid = CASES[name]
    X, y = make_classification(
        round(rows * scale), 30, n_informative=10, n_redundant=0, random_state=0
    )
    np.savez(folder / "rows.npz", X=X, y=y)
    task = "classification" if metric_of(estimator) == "accuracy" else "regression"
    inner, outer = ({"n_splits": n, "shuffle": False} for n in (3, 5))
    spec = {
        "data": {"path": "rows.npz", "task": task},
        "scoring": metric_of(estimator),
        "models": {"model": {"estimator": estimator, "params": params, "grid": grid or {}}},
        **({"cv": inner, "nested": outer} if grid else {"cv": "leave-one-out"}),
    }
    (folder / "search.yaml").write_text(json.dumps(spec))


def time(tool: str, name: str, folder: Path) -> tuple[float, list[float]]:
    arguments = [str(Path(__file__).resolve()), "--script", tool, name]
    if tool == "command":
        arguments = ["-m", "crossfold", "run", "search.yaml", "--json"]
    run = measure([sys.executable, *arguments], folder)
    if run.exit_code:
        raise click.ClickException(f"{tool} failed on {name}:\n{run.stderr}")
    printed = json.loads(run.stdout)
    if tool == "command":
        [printed] = (printed.get("nested") or printed["candidates"][0])["scores"].values()
    return run.seconds, printed


def validate(tool: str, name: str) -> list[float]:
    """The two scripts differ only in where `cross_val_score` comes from."""
    from pkgutil import resolve_name

    import numpy as np
    from sklearn.model_selection import GridSearchCV, LeaveOneOut

    _, estimator, params, grid = CASES[name]
    model, metric = resolve_name(estimator)(**params), metric_of(estimator)
    if grid:
        model = GridSearchCV(model, grid, cv=3, scoring=metric)
    module = "crossfold" if tool == "library" else "sklearn.model_selection"
    function, rows = resolve_name(f"{module}:cross_val_score"), np.load("rows.npz")
    cv = 5 if grid else LeaveOneOut()
    return list(function(model, rows["X"], rows["y"], cv=cv, scoring=metric, n_jobs=-1))


if __name__ == "__main__":
    main()
