"""`crossfold.run` and `crossfold.load`: the command line's run as a Python object."""

import json
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from crossfold.credentials import hiding_credentials
from crossfold.data.locations import local_path
from crossfold.errors import CrossfoldError, IncompleteError, InputError
from crossfold.runs.records import RunSummary, to_json
from crossfold.runs.saved_model import load_model
from crossfold.runs.store.folders import PREDICTIONS, STORE, find_run, published_run
from crossfold.runs.summary.reading import read_summary
from crossfold.runs.writing import FORMULA_GUARD

log = logging.getLogger("crossfold")

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    """One run's summary as it stood when read. Only a complete run gives its other files.

    `crossfold.run` and `crossfold.load` return one.

    Attributes
    ----------
    path : pathlib.Path
        The run's own folder.
    status : {"complete", "incomplete", "failed"}
        An incomplete run can be resumed.
    best : dict or None
        The winner's `model`, `params`, `mean` and `std`, or those of the leader so far.
    summary : dict
        All that `--json` prints.
    results : pandas.DataFrame
        A row for each candidate, best first.
    predictions : pandas.DataFrame
        The winner's out-of-fold predictions.
    model : estimator
        The refitted winner.

    Examples
    --------
    >>> import crossfold
    >>> model = {"estimator": "KNeighborsClassifier", "grid": {"n_neighbors": [7, 99]}}
    >>> spec = {"data": {"path": "sklearn:iris"}, "models": {"near": model}}
    >>> run = crossfold.run(spec, n_jobs=1)
    >>> run.results["param_n_neighbors"].tolist()
    [7, 99]
    """

    path: Path
    status: str
    best: dict[str, Any] | None
    summary: dict[str, Any] = field(repr=False)
    _unpublished_in: Path | None = field(default=None, repr=False)
    """The output folder that was asked for, if this run stands in for lack of a published one."""

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each candidate, best first."""
        return pd.DataFrame(self._record.ranking_columns())

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The winner's out-of-fold predictions, with row and fold."""
        self._require_complete("predictions")
        data = self._record.info.data
        assert data is not None
        text = ["actual", "prediction"] * data["text_labels"] + ["id"] * data["text_ids"]
        path, types = self.path / PREDICTIONS, dict.fromkeys(text, "str")
        frame = pd.read_csv(path, dtype=types, keep_default_na=False, na_values="")
        return frame.replace(FORMULA_GUARD, "", regex=True)

    @cached_property
    def model(self) -> Any:
        """The refitted winner. Loading it runs code, so only do so for runs that you trust."""
        self._require_complete("model")
        if self._unpublished_in:
            raise InputError(
                self._nothing_published().strip(),
                fix="To use the last run although it is not published, give its own folder: "
                f"{self.path}",
            )
        return load_model(self.path, self._record.info)

    def predict(self, data: pd.DataFrame | PathLike, probabilities: bool = False) -> pd.DataFrame:
        """What `crossfold predict` writes. For a DataFrame, the result has the same index."""
        from crossfold.runs.predicting import predict_file, predict_frame

        if isinstance(data, pd.DataFrame):
            return predict_frame(self.model, self._record, data, probabilities)
        return pd.concat(predict_file(self.model, self._record, os.fspath(data), probabilities))

    def _repr_html_(self) -> str:
        from crossfold.runs.report.notebook import run_table

        return run_table(self._record)

    @cached_property
    def _record(self) -> RunSummary:
        return RunSummary.from_dict(self.summary)

    def _require_complete(self, wanted: str) -> None:
        """An unfinished run's files may be of another winner than its summary, now or later."""
        fix = ""
        if self._record.info.kind == "python":
            why = "It holds the scores of a search from Python, which has its own `predict`."
        elif self.status == "failed":
            why = f"It failed: {self._record.error}"
        elif self.status != "complete":
            why, fix = "It is not finished.", "The same `crossfold run` command finishes it."
        else:
            return
        raise InputError(
            f"{self._nothing_published()}The run in {self.path} has no {wanted}. {why}", fix=fix
        )

    def _nothing_published(self) -> str:
        return f"No run is published in {self._unpublished_in}. " if self._unpublished_in else ""


def load(path: PathLike = "crossfold-runs") -> Run:
    """The run in a run's folder, or the published run of an output folder.

    If none is published, it is the run that was last started, which gives no model.

    Parameters
    ----------
    path : path, default="crossfold-runs"
        An output folder, or the folder of one run in it.

    Returns
    -------
    Run
        The run as it stands, finished or not.

    Examples
    --------
    >>> import crossfold
    >>> model = {"estimator": "KNeighborsClassifier", "grid": {"n_neighbors": [7, 99]}}
    >>> spec = {"data": {"path": "sklearn:iris"}, "models": {"near": model}}
    >>> _ = crossfold.run(spec, out="runs", n_jobs=1)
    >>> crossfold.load("runs").status
    'complete'
    """
    given = local_path(path)
    if published := published_run(given):
        _warn_of_later_search(given, published)
        return _as_run(read_summary(published))
    found = _as_run(read_summary(find_run(given)))
    return found if (given / STORE).is_file() else replace(found, _unpublished_in=given)


@hiding_credentials()
def run(
    spec: PathLike | Mapping[str, Any],
    *,
    out: PathLike = "crossfold-runs",
    n_jobs: int | None = None,
    client: Any = None,
    fit_timeout: float | str | None = None,
    time_limit: float | str | None = None,
    share: bool = True,
    retry_failed: bool = False,
) -> Run:
    """Run a spec, given as a file or as a mapping of the same keys. The same call resumes it.

    Parameters
    ----------
    spec : path or mapping
        What to search, as `crossfold run` takes it.
    out : path, default="crossfold-runs"
        The output folder, in which each run gets a folder of its own.
    n_jobs, client, fit_timeout, share
        As in `GridSearchCV`.
    time_limit : float or str, default=None
        Seconds, or text such as "2h", after which the run stops.
    retry_failed : bool, default=False
        Whether pairs that failed or timed out in an earlier attempt are tried again.

    Returns
    -------
    Run
        Its status is "incomplete" if it stopped and can be resumed. A run that failed raises.

    Examples
    --------
    >>> import crossfold
    >>> model = {"estimator": "KNeighborsClassifier", "grid": {"n_neighbors": [7, 99]}}
    >>> spec = {"data": {"path": "sklearn:iris"}, "models": {"near": model}}
    >>> crossfold.run(spec, n_jobs=1).best["params"]
    {'n_neighbors': 7}
    """
    from crossfold.runs.attempts import RunOptions
    from crossfold.runs.running import run_spec
    from crossfold.spec.reading import read_spec

    options = RunOptions.from_keywords(
        out=out,
        n_jobs=n_jobs,
        client=client,
        fit_timeout=fit_timeout,
        share=share,
        time_limit=time_limit,
    )
    options = replace(options, retry_failed=retry_failed, command=_as_call(spec, Path(out)))
    ending = run_spec(read_spec(spec if isinstance(spec, Mapping) else Path(spec)), options)
    if ending.stopped_by and not isinstance(ending.stopped_by, IncompleteError):
        raise ending.stopped_by
    return _as_run(ending.summary)


def _warn_of_later_search(out: Path, published: Path) -> None:
    """A search from Python is never published, though it may be what the caller has just run."""
    with suppress(CrossfoldError):
        last = find_run(out)
        if last != published and read_summary(last).info.kind == "python":
            log.warning(
                "Loading the published run, %s. For the later search from Python, load %s.",
                published,
                last,
            )


def _as_call(spec: PathLike | Mapping[str, Any], out: PathLike) -> str | None:
    """A mapping is not written out: it may be huge, or hold secrets among its parameters."""
    if isinstance(spec, Mapping):
        return None
    return f"crossfold.run({os.fspath(spec)!r}, out={os.fspath(out)!r})"


def _as_run(summary: RunSummary) -> Run:
    plain = json.loads(to_json(summary))
    return Run(Path(plain["run_dir"]), plain["status"], plain["best"], plain)
