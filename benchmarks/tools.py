"""The tools that are compared: the files they need, and the commands that run them."""

import json
import pickle
import shutil
import sys
import sysconfig
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.model_selection import ParameterSampler

from script import CALL, MODEL, ROWS
from searches.definition import Search

REFERENCE = "scikit-learn"
PEERS = (REFERENCE, "dask-ml-threads", "dask-ml-cluster")
OURS = ("library", "cli")
RACE = "race"
TOOLS = (*PEERS, *OURS, RACE)

HERE = Path(__file__).parent
SCRIPT, SPEC = "script.py", "spec.yaml"


def can_run(tool: str, search: Search) -> bool:
    """A spec has one target, and the command always refits. A race needs candidates."""
    if tool == "cli":
        return search.grid is not None and search.y.ndim == 1
    return tool != RACE or search.grid is not None


def prepare(search: Search, folder: Path) -> None:
    """Write a search's data, arguments, spec and script into `folder`."""
    classify = is_classifier(search.model)
    scoring = search.scoring or ("accuracy" if classify else "r2")
    metrics = [scoring] if isinstance(scoring, str) else scoring
    options = {"cv": search.cv, "scoring": search.scoring}
    if len(metrics) > 1:
        options["refit"] = metrics[0]
    draws, listed = {}, search.grid
    if search.n_iter:  # The race and the spec get scikit-learn's draws, a grid for each.
        draws = {"n_iter": search.n_iter, "random_state": 0}
        drawn = ParameterSampler(search.grid, **draws)
        listed = [{name: [value] for name, value in params.items()} for params in drawn]
    call = {
        "grid": search.grid,
        "listed": listed,
        "draws": draws,
        "metrics": metrics,
        "options": options,
    }
    for name, content in {MODEL: search.model, ROWS: (search.X, search.y), CALL: call}.items():
        with (folder / name).open("wb") as file:
            pickle.dump(content, file, protocol=5)
    # Run from here, the script would let other benchmarks shadow modules that the tools import.
    shutil.copy(HERE / SCRIPT, folder)
    if can_run("cli", search):
        task = "classification" if classify else "regression"
        kind = "stratified-kfold" if classify else "kfold"
        spec = {
            "data": _write_table(search, folder) | {"task": task},
            "cv": {"kind": kind, "n_splits": search.cv, "shuffle": False},
            "scoring": metrics,
            "models": {"model": {"estimator": "script:estimator", "grid": listed}},
        }
        (folder / SPEC).write_text(json.dumps(spec, indent=2))  # JSON is YAML.


def _write_table(search: Search, folder: Path) -> dict[str, Any]:
    """Returns the spec's keys for the file."""
    if isinstance(search.X, np.ndarray):
        np.savez(folder / "data.npz", X=search.X, y=search.y)
        return {"path": "data.npz"}
    table = pd.DataFrame({"text": search.X}) if isinstance(search.X, list) else search.X
    table.assign(target=search.y).to_parquet(folder / "data.parquet")
    return {"path": "data.parquet", "target": "target"}


def command(tool: str, folder: Path) -> list[str]:
    """What to run in a prepared `folder`."""
    if tool != "cli":
        return [sys.executable, SCRIPT, tool]
    program = str(Path(sysconfig.get_path("scripts"), "crossfold"))
    # A new output folder each time, or a repeat would resume the finished run.
    return [program, "run", SPEC, "--json", "--out", mkdtemp(dir=folder)]
