"""Tells scikit-learn's callbacks of a search's tasks, in the tree that its own searches make."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

from sklearn.base import clone
from sklearn.callback import ProgressBar
from sklearn.utils import _safe_indexing, get_tags

from crossfold.models.candidates import Candidate
from crossfold_workers.job import TASK, Job


def callbacks_of(estimator: Any) -> list[Any]:
    return getattr(estimator, "_skl_callbacks", [])


def watched(search: Any, job: Job, candidates: list[Candidate]) -> tuple[Job, list[Candidate]]:
    """The job and candidates, marked if a callback has to be inside each fit.

    Such a callback may stop a fit early, so it is part of what identifies a result.
    """
    inner = [
        callback
        for callback in callbacks_of(search)
        if getattr(callback, "max_propagation_depth", 0) != 0
        # A progress bar changes no fit, and is not worth the loss of sharing.
        and type(callback) is not ProgressBar
    ]
    if not (inner and hasattr(search.estimator, "set_callbacks")):
        return job, candidates
    marked, metadata = [], dict(job.metadata)
    for at, candidate in enumerate(candidates):
        metadata[name := f"task {at}"] = SimpleNamespace(callbacks=inner)
        model = replace(candidate.model, arguments={**candidate.model.arguments, TASK: name})
        marked.append(replace(candidate, model=model))
    return replace(job, metadata=metadata), marked


class SearchTasks:
    """The tasks of one call of a search's `fit`, which begins when this is made."""

    def __init__(self, search: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self._search, self._X, self._weights = search, X, sample_weight
        metadata = None if sample_weight is None else {"sample_weight": sample_weight}
        self._data = {"estimator": search, "X": X, "y": y, "metadata": metadata}
        self._root = search._init_callback_context(max_subtasks=1 + (search.refit is not False))
        self._root.call_on_fit_task_begin(**self._data)
        self._pairs: dict[Candidate, list[Any]] = {}

    def begin_search(self, job: Job, candidates: Sequence[Candidate]) -> Job:
        """Gives the job with the tasks that its fits join, if the candidates are `watched`."""
        self._job, n_folds = job, len(job.folds)
        self._all_pairs = self._root.subcontext(
            "search", max_subtasks=len(candidates) * n_folds, sequential_subtasks=False
        )
        self._all_pairs.call_on_fit_task_begin(estimator=self._search)
        for at, candidate in enumerate(candidates if callbacks_of(self._search) else ()):
            self._pairs[candidate] = [
                self._all_pairs.subcontext("candidate-split-evaluation", at * n_folds + fold)
                for fold in range(n_folds)
            ]
        marks = ((c.model.arguments.get(TASK), tasks) for c, tasks in self._pairs.items())
        return replace(job, callback_tasks={name: tasks for name, tasks in marks if name})

    def evaluated(self, candidate: Candidate, fold: int) -> None:
        """A pair's task begins and ends when its outcome is known, as it may have no own fit."""
        if not self._pairs:
            return
        task = self._pairs[candidate][fold]
        # scikit-learn calls these only for a callback that asks for them.
        data = {name: partial(self._training, name, fold) for name in ("X", "y", "metadata")}
        with ExitStack() as stack:
            if TASK in candidate.model.arguments:  # Leaves out those that the fit itself has told.
                stack.enter_context(task.propagate_callback_context(clone(self._search.estimator)))
            task.call_on_fit_task_begin(estimator=self._search, **data)
            task.call_on_fit_task_end(estimator=self._search, **data)

    def end_search(self) -> None:
        self._all_pairs.call_on_fit_task_end(estimator=self._search)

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
