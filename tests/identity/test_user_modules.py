"""Fits see the user's modules as the driver has them."""

import importlib
import sys

import pytest

from support.probes import Probe
from support.searches_on_probes import searched

TEXT = "BONUS = 1\ndef score(model, X, y): return BONUS + 10\n"


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "my_scores.py").write_text(TEXT)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield importlib.import_module("my_scores")
    del sys.modules["my_scores"]


def score_by(scoring, **options):
    return searched(Probe(), {"value": [1]}, scoring=scoring, **options)[0][0]


def test_a_variable_set_after_import_is_seen_and_sets_results_apart(module, tmp_path):
    assert score_by(module.score, out=tmp_path) == 11
    module.BONUS = 2
    assert score_by(module.score, out=tmp_path) == 12


def test_results_of_outdated_code_are_not_kept_for_the_new_text(module, tmp_path):
    (tmp_path / "my_scores.py").write_text(TEXT.replace("10", "20"))
    assert score_by(module.score, out=tmp_path, n_jobs=1) == 11
    assert score_by(importlib.reload(module).score, out=tmp_path, n_jobs=1) == 21
