"""How the engine runs rounds, and how their partial results rank."""

import math
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline

from crossfold.models.candidates import Candidate, Model
from crossfold.runs.records import RunInfo
from crossfold.runs.summary.ranking import CandidateOutcomes, summarise
from crossfold.search.engine.engine import Engine, Round
from crossfold.search.engine.runner import ThisProcess
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold_workers.job import Fold, Job, Metric
from crossfold_workers.messages import Outcome
from support.probes import Probe, ProbeStep, fits_in


def test_idle_cores_go_ahead_unseen():
    X, y = load_iris(return_X_y=True)
    folds = [Fold.of(*split, len(y)) for split in StratifiedKFold(3).split(X, y)]
    job, candidate = (
        Job(X, y, folds, [Metric("score", None)]),
        Candidate(Model("", Probe()), {}, {}),
    )
    submitted = []

    class TwoSlots(ThisProcess):
        slots = 2

        def submit(self, batch, inherits):
            submitted.extend(family.fold for family in batch.families)
            return super().submit(batch, inherits)

    def strategy():
        yield Round([candidate], [0], next_folds=[1, 2])
        assert submitted == [0, 1]
        results = yield Round([candidate], [2])
        assert results.known(results.keys[candidate], 1)
        assert results.outcome(candidate, 1) is None
        yield Round([candidate], [0, 1])

    with Engine(job, Fingerprint(), lambda job, code: nullcontext(TwoSlots(job))) as engine:
        engine.run(strategy())
    assert submitted == [0, 1, 2]
    assert engine.progress.total == engine.progress.done == 3


def test_what_is_left_of_early_work_is_dropped_with_its_candidates(tmp_path):
    X, y = load_iris(return_X_y=True)
    folds = [Fold.of(*split, len(y)) for split in StratifiedKFold(2).split(X, y)]
    job = Job(X, y, folds, [Metric("score", None)])
    model = Model("", make_pipeline(ProbeStep(), Probe(log=tmp_path / "log")))
    kept, dropped = (Candidate(model, {"probe__value": value}, {}) for value in (1, 2))

    class Pausing(ThisProcess):
        """Begins the early work, and pauses after its first step, just as the round ends."""

        slots = 4

        def submit(self, batch, inherits):
            seconds = 0 if batch.families[0].fold else math.inf
            return super().submit(replace(batch, seconds=seconds), inherits)

    def strategy():
        yield Round([kept, dropped], [0], next_folds=[1])
        yield Round([kept], [1])
        yield Round([Candidate(model, {"probe__value": 3}, {})], [0])

    with Engine(job, Fingerprint(), lambda job, code: nullcontext(Pausing(job))) as engine:
        engine.run(strategy())
    assert sorted(value for _, value, *_ in fits_in(tmp_path / "log")) == ["1", "1", "2", "3"]


def test_finishing_first_does_not_make_the_best_so_far():
    def best(**scores):
        rows = [
            CandidateOutcomes(name, {}, [s and Outcome(name, 0, "ok", {"score": s}) for s in own])
            for name, own in scores.items()
        ]
        info = RunInfo(kind="python", metrics=["score"], n_folds=3, n_candidates=len(rows))
        found = summarise(Path(), info, rows).best
        return found["model"], found["folds"]

    assert best(slow=[0.5, 0.5, 0.5], good=[0.9, None, None]) == ("good", 1)
    assert best(slow=[0.5, 0.5, 0.5], good=[0.9, 0.9, None]) == ("good", 2)
    assert best(steady=[0.8, 0.8, 0.8], lucky=[0.9, 0.1, None]) == ("steady", 3)
