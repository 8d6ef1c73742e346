"""Forests on the cores that other fits leave idle."""

import threading
from contextlib import ExitStack
from itertools import count

import numpy as np
import pytest
from sklearn import config_context, get_config, model_selection
from sklearn.datasets import make_regression
from sklearn.ensemble import RandomForestRegressor

import crossfold
from crossfold.cluster.settings import cores
from crossfold_workers import spare_cores
from crossfold_workers.processes.threads import ThreadSlots
from support.probes import CoreProbe


@pytest.fixture
def three_cores(monkeypatch):
    monkeypatch.setattr(spare_cores, "available", lambda: 3)
    monkeypatch.setattr(spare_cores, "useful_threads", lambda seconds: 3)


def test_parts_run_at_once_with_the_callers_settings_and_come_in_order(three_cores):
    together, taken = threading.Barrier(3, timeout=60), count()

    def work(part):
        if part:
            together.wait()
        return part, get_config()["assume_finite"]

    with config_context(assume_finite=True):
        results = spare_cores.in_order(work, (next(taken) for _ in range(31)))
        assert list(results) == [(part, True) for part in range(31)]


def test_few_results_wait_and_cores_are_given_back(three_cores, monkeypatch):
    taken = []
    parts = (taken.append(part) for part in range(40))
    results = spare_cores.in_order(lambda part: threading.current_thread(), parts)
    early = [next(results) for _ in range(10)]
    assert threading.current_thread() not in early[1:]
    assert len(taken) <= 10 + 3
    monkeypatch.setattr(spare_cores, "available", lambda: 1)
    assert set(list(results)[3:]) == {threading.current_thread()}


def test_idle_threads_are_divided_among_a_workers_tasks():
    slots = ThreadSlots(8)
    with ExitStack() as stack:
        shares = [stack.enter_context(slots.taken(wanted, bool)) for wanted in (1, 1, 1)]
        assert [share(3) for share in shares] == [2, 2, 1]
        assert [share(7) for share in shares] == [1, 0, 0]
        with slots.taken(5, bool):
            assert [share(4) for share in shares] == [0, 0, 0]


@pytest.mark.skipif(cores() < 2, reason="It takes a second core.")
def test_a_lone_fit_in_a_process_is_offered_the_idle_core():
    X, y = make_regression(20, 2, random_state=0)
    hold_out = [(np.arange(10), np.arange(10, 20))]
    assert list(crossfold.cross_val_score(CoreProbe(), X, y, cv=hold_out, n_jobs=2)) == [2]
    assert list(crossfold.cross_val_score(CoreProbe(), X, y, cv=hold_out, n_jobs=1)) == [1]


def test_a_forest_on_a_hold_out_scores_the_same_to_the_last_bit():
    X, y = make_regression(1200, 8, noise=1, random_state=0)
    forest, cv = RandomForestRegressor(20, random_state=0), [(range(1000), range(1000, 1200))]
    options = {"cv": [tuple(map(np.array, cv[0]))], "scoring": "neg_max_error"}
    expected = model_selection.cross_val_score(forest, X, y, **options)
    assert crossfold.cross_val_score(forest, X, y, n_jobs=2, **options) == expected
