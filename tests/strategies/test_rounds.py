"""How the engine runs rounds, and how their partial results rank."""

from contextlib import nullcontext
from pathlib import Path

from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold

from crossfold.engine.candidates import Candidate, Model
from crossfold.engine.runner import ThisProcess
from crossfold.engine.search import Engine, Round
from crossfold.identity.fingerprint import Fingerprint
from crossfold.summary.ranking import Row, summarise
from crossfold_workers.job import Fold, Job, Metric
from crossfold_workers.reports import Outcome
from support.probes import Probe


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


def test_finishing_first_does_not_make_the_best_so_far():
    def best(**scores):
        rows = [
            Row(name, {}, [s and Outcome(name, 0, "ok", {"score": s}) for s in own])
            for name, own in scores.items()
        ]
        outline = {"metrics": ["score"], "n_folds": 3, "n_candidates": len(rows)}
        found = summarise(Path(), outline, rows)["best"]
        return found["model"], found["folds"]

    assert best(slow=[0.5, 0.5, 0.5], good=[0.9, None, None]) == ("good", 1)
    assert best(slow=[0.5, 0.5, 0.5], good=[0.9, 0.9, None]) == ("good", 2)
    assert best(steady=[0.8, 0.8, 0.8], lucky=[0.9, 0.1, None]) == ("steady", 3)
