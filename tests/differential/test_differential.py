"""A quick share of the differential test, and proof that it can fail."""

import pytest

from crossfold.api.searches import Search
from crossfold_workers.shortcuts import REGISTRY
from differential.cases import draw_case
from differential.comparison import compare
from differential.description import describe

QUICK_SEEDS = range(100, 250)
"""The last of them fits in other processes."""


def test_random_searches_agree_with_scikit_learn_and_reach_every_shortcut(monkeypatch):
    monkeypatch.setenv("CROSSFOLD_STRICT_SHORTCUTS", "1")
    served, scored = set(), 0
    for case in map(draw_case, QUICK_SEEDS):
        verdict = compare(case)
        assert not verdict.differences, f"Seed {case.seed}\n{describe(case)}"
        served |= verdict.shortcuts
        scored += verdict.scored
    assert {shortcut.name for shortcut in REGISTRY} - served == set()
    assert scored > 0.8 * len(QUICK_SEEDS)


def test_a_seed_always_draws_the_same_case():
    for seed in range(20):
        assert describe(draw_case(seed)) == describe(draw_case(seed))


@pytest.fixture
def case():
    """A search with one metric, in which every pair has a score."""
    for case in map(draw_case, QUICK_SEEDS):
        single = not isinstance(case.options["scoring"], dict)
        if single and case.function == "GridSearchCV" and case.arrangement == "leave_one_out":
            return case
    raise AssertionError("No such seed")


@pytest.mark.parametrize("change", [1e-7, float("nan")])
def test_a_slightly_wrong_or_missing_score_is_a_difference(case, change, monkeypatch):
    tabulate = Search._tabulate

    def spoiled(*arguments):
        results = tabulate(*arguments)
        results["split1_test_score"][-1] += change
        return results

    monkeypatch.setattr(Search, "_tabulate", spoiled)
    assert "on fold 1" in compare(case).differences[0]


def test_another_winner_is_a_difference(case, monkeypatch):
    def choose_worst(search, results, outcomes):
        search.best_index_ = results["rank_test_score"].argmax()

    monkeypatch.setattr(Search, "_choose", choose_worst)
    case.options["refit"] = False
    assert "the winner" in compare(case).differences[0]
