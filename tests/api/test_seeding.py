"""The caller's global generators decide the fits' draws, wherever the fits run."""

import random
import sys
from types import SimpleNamespace

import dask.array as da
import numpy as np
import pytest
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import ShuffleSplit

from crossfold import GridSearchCV, RandomizedSearchCV, cross_val_score
from support.probes import Probe
from support.searches_on_probes import IRIS, searched


def generator_named(name):
    if name == "torch":
        import torch

        return torch
    return np.random if name == "numpy" else random


class Draws(Probe):
    """Its score is what its fit drew from the generator that `value` names."""

    def fit(self, X, y):
        self.drawn_ = generator_named(self.value).random()
        return self

    def score(self, X, y):
        return self.drawn_


@pytest.fixture
def torch(monkeypatch):
    """The part of PyTorch that seeding uses."""
    own = random.Random()
    names = {"manual_seed": own.seed, "get_rng_state": own.getstate, "set_rng_state": own.setstate}
    fake = SimpleNamespace(seed=own.seed, random=own.random, **names)
    fake.randint = lambda limit, shape: own.randrange(limit)
    fake.initial_seed = lambda: 2**60
    fake.cuda = SimpleNamespace(is_initialized=bool)
    monkeypatch.setitem(sys.modules, "torch", fake)
    return fake


def draws(name, seed, **options):
    """Only that generator is seeded. Gives the fits' draws, then the caller's next."""
    generator = generator_named(name)
    generator.seed(seed)
    [scores] = searched(Draws(), {"value": [name]}, **{"n_jobs": 1, **options})
    return scores, generator.random()


@pytest.mark.parametrize("name", ["numpy", "random", "torch"])
def test_seeding_one_generator_repeats_its_draws(name, torch, tmp_path):
    scores, after = draws(name, 0)
    assert len(set(scores)) == 3
    assert draws(name, 0) == (scores, after)
    assert draws(name, 1)[0] != scores
    # The second run fits nothing, and still leaves the caller's generator the same.
    first, second = (draws(name, 0, out=tmp_path) for _ in range(2))
    assert first == second
    assert first[0] == scores


def test_other_processes_draw_the_same():
    assert draws("numpy", 0, n_jobs=2) == draws("numpy", 0)
    assert "torch" not in sys.modules


def test_an_unseeded_script_draws_anew_except_in_its_folder(tmp_path):
    assert draws("random", None)[0] != draws("random", None)[0]
    first, second = (draws("random", None, out=tmp_path) for _ in range(2))
    assert first[0] == second[0]
    assert first[1] != second[1]


def test_a_folder_follows_pytorchs_seed(torch, tmp_path):
    torch.initial_seed = lambda: 0
    for seed in (0, 1):
        assert draws("torch", seed, out=tmp_path)[0] == draws("torch", seed)[0]


def test_a_seeded_script_draws_the_same_with_a_folder_and_resumes(tmp_path):
    def found(seed, out=None):
        np.random.seed(seed)
        random.seed(seed)
        grid = {"value": ["numpy", "random"], "log": [None] * 2}
        search = RandomizedSearchCV(Draws(), grid, n_iter=3, cv=ShuffleSplit(2), n_jobs=1, out=out)
        return search.fit(*IRIS).cv_results_["mean_test_score"].tolist()

    assert [found(seed, tmp_path) for seed in (0, 1, 0)] == [found(seed) for seed in (0, 1, 0)]
    assert len(list(tmp_path.glob("*/store.sqlite"))) == 2


@pytest.mark.parametrize("validate", [False, True])
def test_a_cell_resumes_although_the_seed_was_set_in_an_earlier_one(tmp_path, validate):
    def cell():
        options = {"cv": ShuffleSplit(2), "n_jobs": 1, "out": tmp_path}
        if validate:
            return cross_val_score(Draws("numpy"), *IRIS, **options).tolist()
        return RandomizedSearchCV(SGDClassifier(), {}, n_iter=1, **options).fit(*IRIS).best_score_

    np.random.seed(0)
    assert cell() == cell()
    assert len(list(tmp_path.glob("*/store.sqlite"))) == 1


def test_seeding_the_fits_is_not_taken_for_the_callers_seed(tmp_path):
    first, second = (searched(Draws(), {"value": ["numpy"]}, n_jobs=1, out=tmp_path) for _ in "12")
    assert first == second


def test_a_streamed_search_repeats():
    def scores(seed):
        np.random.seed(seed)
        search = GridSearchCV(SGDClassifier(), {"alpha": [0.1, 0.01, 0.001]}, cv=2, n_jobs=2)
        search.fit(*(da.from_array(each, chunks=150) for each in IRIS))
        return search.cv_results_["mean_test_score"].tolist(), search.best_estimator_.coef_.tolist()

    assert scores(0) == scores(0) != scores(1)
