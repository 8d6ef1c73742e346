"""The doubts about a search class's score, which are looked for only if it is shown or stored."""

from typing import Any

from sklearn.utils import get_tags

from crossfold.runs.problem import Problem


class LazyDoubts:
    """Refers to a problem's data until it is asked. Copies and pickles leave the data behind."""

    def __init__(self, problem: Problem) -> None:
        job, estimator = problem.job, problem.candidates[0].model.estimator
        task = "classification" if problem.source.targets.classify else "regression"
        folds = [job.folds[at] for at in problem.folds]
        is_kernel = get_tags(estimator).input_tags.pairwise
        self._question: Any = None if is_kernel else (job.X, job.y, folds, task)
        self._found: list[str] = []

    def __call__(self) -> list[str]:
        if self._question is not None:
            from crossfold.data.folds.doubts import find_doubts

            self._found, self._question = find_doubts(*self._question), None
        return self._found

    def __getstate__(self) -> dict[str, Any]:
        return {"_question": None, "_found": self._found}
