"""Scores whole folds: workers predict each partition, and the driver joins what they send."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from dask.delayed import delayed

from crossfold.cluster.streaming.abilities import classifies, own_formula
from crossfold.cluster.streaming.stream import Stream
from crossfold.cluster.streaming.training import Reader, reading_order
from crossfold.data.memory import available_memory
from crossfold_workers.job import Metric
from crossfold_workers.scoring.predictions import Array, response_methods
from crossfold_workers.scoring.predictor import recorded
from crossfold_workers.scoring.scorers import Scoring
from crossfold_workers.streaming.learners import Learner, PartitionPredictions, answer

_SHARE_OF_MEMORY = 0.25


def score(
    reader: Reader, stream: Stream, metrics: Sequence[Metric], fitted: Iterable[Learner]
) -> Iterator[tuple[Learner, dict[str, Any]]]:
    """Each learner with the fields of an `Outcome` that come of scoring it on the stream."""
    classes, learners = reader.stream.classes, sorted(fitted, key=reading_order)
    width = 1 if classes is None else len(classes)
    pair_bytes = 8 * width * len(metrics) * stream.rows / stream.n_folds
    at_once = max(1, int(_SHARE_OF_MEMORY * available_memory() / pair_bytes))
    for start in range(0, len(learners), at_once):
        group = learners[start : start + at_once]
        questions = [(each, _methods(each.estimator, metrics)) for each in group]
        pickled = delayed(reader.pack(questions), traverse=False)
        parts, answers = [], defaultdict(list)
        for part, given in reader.scheduler.results(
            [delayed(answer)(pickled, p) for p in stream.parts]
        ):
            parts.append(part)
            for learner, one in zip(group, given, strict=True):
                answers[learner].append(one)
        stream.check_files()
        fold = None
        for learner in group:
            if learner.fold != fold:
                fold = learner.fold
                columns = _joined(
                    [{k: v[p.folds == fold] for k, v in p.columns.items()} for p in parts]
                )
                scoring = Scoring(metrics, columns["y"], columns)
            yield learner, _scores(learner, answers.pop(learner), classes, scoring)


def _methods(model: Any, metrics: Sequence[Metric]) -> set[str]:
    def preferred(metric: Metric) -> str:
        return next((name for name in response_methods(metric) if hasattr(model, name)), "predict")

    # A made scorer may prefer labels to the responses that it can also use.
    made = hasattr(model, "predict") and not all(metric.formula for metric in metrics)
    return {*map(preferred, metrics), *["predict"] * made}


def _scores(
    learner: Learner, answers: Sequence[PartitionPredictions], classes: Any, scoring: Scoring
) -> dict[str, Any]:
    if failure := next((each.failure for each in answers if each.failure), None):
        scores, failures = scoring(recorded({}), failure, None)
    else:
        responses = _joined([each.responses for each in answers if each.responses])
        model = learner.estimator
        # dask-ml's estimators say neither what they are nor what their classes are.
        classes = getattr(model, "classes_", classes) if classifies(model) else None
        scores, failures = scoring(recorded(responses, classes), None, own_formula(model))
    seconds = sum(each.seconds for each in answers)
    return {"scores": scores, "failures": tuple(failures), "score_time": seconds}


def _joined(pieces: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([p[name] for p in pieces]) for name in next(iter(pieces), ())}
