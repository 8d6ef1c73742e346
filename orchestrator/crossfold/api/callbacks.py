"""Tells scikit-learn's callbacks of a search's tasks, in the tree that its own searches make."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from sklearn.callback import AutoPropagatedCallback, ProgressBar
from sklearn.utils import _safe_indexing, get_tags

from crossfold.engine.candidates import Candidate
from crossfold_workers.job import Job


def callbacks_of(estimator: Any) -> list[Any]:
    return getattr(estimator, "_skl_callbacks", [])


def watches_fits(search: Any) -> bool:
    """Whether a callback has to be inside each fit, which it may stop early."""
    # A progress bar changes no fit, and is not worth the loss of sharing.
    return hasattr(search.estimator, "set_callbacks") and any(
        isinstance(callback, AutoPropagatedCallback)
        and callback.max_propagation_depth != 0
        and type(callback) is not ProgressBar
        for callback in callbacks_of(search)
    )


class SearchTasks:
    """The tasks of one call of a search's `fit`, which begins when this is made."""

    def __init__(self, search: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self._search, self._X, self._weights = search, X, sample_weight
        metadata = None if sample_weight is None else {"sample_weight": sample_weight}
        self._data = {"estimator": search, "X": X, "y": y, "metadata": metadata}
        self._root = search._init_callback_context(max_subtasks=1 + (search.refit is not False))
        self._root.call_on_fit_task_begin(**self._data)
        self._positions: dict[Candidate, int] = {}

    @contextmanager
    def searching(self, job: Job, candidates: Sequence[Candidate]) -> Iterator[None]:
        self._job = job
        if callbacks_of(self._search):
            self._positions = {candidate: at for at, candidate in enumerate(candidates)}
        self._pairs = self._root.subcontext(
            "search", max_subtasks=len(candidates) * len(job.folds), sequential_subtasks=False
        )
        self._pairs.call_on_fit_task_begin(estimator=self._search)
        yield
        self._pairs.call_on_fit_task_end(estimator=self._search)

    def evaluated(self, candidate: Candidate, fold: int) -> None:
        """A pair's task begins and ends when its outcome is known, as it may have no own fit."""
        if not self._positions:
            return
        number = self._positions[candidate] * len(self._job.folds) + fold
        task = self._pairs.subcontext("candidate-split-evaluation", number)
        # scikit-learn calls these only for a callback that asks for them.
        data = {name: partial(self._training, name, fold) for name in ("X", "y", "metadata")}
        task.call_on_fit_task_begin(estimator=self._search, **data)
        task.call_on_fit_task_end(estimator=self._search, **data)

    @contextmanager
    def refitting(self, best: Any = None) -> Iterator[None]:
        """`best` is the estimator, if it is fitted in this process."""
        task = self._root.subcontext("refit-with-best-params")
        with nullcontext() if best is None else task.propagate_callback_context(best):
            task.call_on_fit_task_begin(**self._data)
            yield
        task.call_on_fit_task_end(**self._data)

    def end(self) -> None:
        self._root.call_on_fit_task_end(**self._data)

    def _training(self, name: str, fold: int) -> Any:
        if self._data[name] is None or self._job.X is not self._X:  # A stream's rows are not here.
            return None
        rows = self._job.folds[fold].train
        if name == "metadata":
            return {"sample_weight": _safe_indexing(self._weights, rows)}
        part = _safe_indexing(self._data[name], rows)
        is_kernel = name == "X" and get_tags(self._search.estimator).input_tags.pairwise
        return _safe_indexing(part, rows, axis=1) if is_kernel else part
