"""Scores whole folds: workers predict each partition, and the driver joins what they send."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from dask.delayed import delayed
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import get_tags

from crossfold.data.memory import available_memory
from crossfold.streaming.abilities import classifies, own_formula
from crossfold.streaming.training import Reader, reading_order
from crossfold_workers.job import Metric
from crossfold_workers.reports import Outcome
from crossfold_workers.scoring import Remembering, Scoring
from crossfold_workers.streaming import Answer, Array, Learner, answer

_SHARE_OF_MEMORY = 0.25


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """dask-ml's estimators do not say what they are, and scorers need to know."""


class _Recorded:
    """Stands in for a model. It gives the responses that it has, and notes those asked for."""

    def __init__(self, model: Any, classes: Any, responses: Mapping[str, Array]) -> None:
        self.asked: set[str] = set()
        self._model, self._responses = model, responses
        if classifies(model):
            self.classes_ = getattr(model, "classes_", classes)

    def __sklearn_tags__(self) -> Any:
        return get_tags(_Classifier() if classifies(self._model) else self._model)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._model, name)

        def respond(X: None) -> Array:
            self.asked.add(name)
            return self._responses[name]

        return respond if callable(attribute) else attribute

    def score_by(self, scoring: Scoring) -> Any:
        return scoring(Remembering(self, self), None, own_formula(self._model))


def score(
    reader: Reader, metrics: Sequence[Metric], pairs: Mapping[Learner, Outcome]
) -> Iterator[tuple[Learner, Outcome] | None]:
    """Adds the scores to each outcome. Yields None while it has none to give."""
    stream, learners = reader.stream, sorted(pairs, key=reading_order)
    width = 1 if stream.classes is None else len(stream.classes)
    pair_bytes = 8 * width * len(metrics) * stream.rows / stream.n_folds
    at_once = max(1, int(_SHARE_OF_MEMORY * available_memory() / pair_bytes))
    for start in range(0, len(learners), at_once):
        group = learners[start : start + at_once]
        questions = [(each, _methods(each, stream.classes, metrics)) for each in group]
        pickled = delayed(reader.pack(questions), traverse=False)
        parts, answers = [], defaultdict(list)
        for part, given in reader.site.results([delayed(answer)(pickled, p) for p in stream.parts]):
            parts.append(part)
            for learner, one in zip(group, given, strict=True):
                answers[learner].append(one)
            yield None
        fold = None
        for learner in group:
            if learner.fold != fold:
                fold = learner.fold
                columns = _joined(
                    [{k: v[p.folds == fold] for k, v in p.columns.items()} for p in parts]
                )
                scoring = Scoring(metrics, columns["y"], columns)
            found = _scores(learner, answers.pop(learner), stream.classes, scoring)
            yield learner, replace(pairs[learner], **found)


def _methods(learner: Learner, classes: Any, metrics: Sequence[Metric]) -> set[str]:
    """Scorers have no public way to tell which responses they use, so watch them ask."""
    model = _Recorded(learner.estimator, classes, {})
    y = np.arange(2.0) if classes is None else classes
    model.score_by(Scoring([replace(metric, arguments={}) for metric in metrics], y, {}))
    return model.asked


def _scores(
    learner: Learner, answers: Sequence[Answer], classes: Any, scoring: Scoring
) -> dict[str, Any]:
    if failure := next((each.failure for each in answers if each.failure), None):
        scores, failures = scoring(Remembering(None, None), failure, None)
    else:
        responses = _joined([each.responses for each in answers if each.responses])
        scores, failures = _Recorded(learner.estimator, classes, responses).score_by(scoring)
    seconds = sum(each.seconds for each in answers)
    return {"scores": scores, "failures": tuple(failures), "score_time": seconds}


def _joined(pieces: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([p[name] for p in pieces]) for name in next(iter(pieces), ())}
