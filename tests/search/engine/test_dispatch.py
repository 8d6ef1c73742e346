"""The dispatcher under a simulated runner and clock, and whom it blames for a crash."""

from contextlib import nullcontext
from dataclasses import replace

import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from crossfold.errors import IncompleteError
from crossfold.search.engine.backlog import Backlog
from crossfold.search.engine.dispatch import MOST_LOSSES, Dispatcher, blame
from crossfold.search.engine.plan import QueuedFamily, queues_of
from crossfold_workers.fitting.batch import Family
from crossfold_workers.messages import Began, Died, Lost
from support.probes import Probe, ProbeStep
from support.simulation import recipes_of, runner_of, value_of

CRASH, TIMEOUT = Died("crashed", "a signal"), Died("timeout", "too long")


def simulate(values, folds, slots, fault=lambda recipe: None):
    """Each pair takes as many seconds as its candidate's value."""
    recipes = recipes_of(Probe(), {"value": values})
    runner = runner_of(slots, value_of, fault)
    backlog, outcomes = Backlog(fuse=True), []
    for queue in queues_of(dict.fromkeys(range(folds), recipes), slots):
        backlog.add(map(QueuedFamily, queue))
    dispatcher = Dispatcher(
        backlog, lambda: nullcontext(runner), outcomes.append, clock=lambda: runner.now
    )
    while len(outcomes) < len(values) * folds:
        dispatcher.advance()
    assert len({(outcome.candidate, outcome.fold) for outcome in outcomes}) == len(outcomes)
    return runner, dispatcher, outcomes


@pytest.mark.parametrize(("slots", "seconds"), [(1, 400), (2, 200), (16, 40)])
def test_the_slots_are_kept_busy(slots, seconds):
    runner, dispatcher, _ = simulate([10, 20, 30, 40], 4, slots)
    assert runner.now == seconds
    lanes = dispatcher.timeline.close()["lanes"]
    assert sum(busy for lane in lanes for *_, busy in lane) == 400


def test_short_pairs_share_tasks():
    _, dispatcher, _ = simulate([0.001 + i / 1e6 for i in range(200)], 5, 2)
    assert dispatcher.timeline.tasks < 40


def test_a_crash_in_a_shared_task_fails_only_its_own_pairs():
    values = [0.001 + i / 1e6 for i in range(30)]
    *_, outcomes = simulate(values, 2, 2, lambda r: CRASH if value_of(r) == values[7] else None)
    failed = [outcome for outcome in outcomes if outcome.status != "ok"]
    assert [outcome.status for outcome in failed] == ["crashed"] * 2
    assert failed[0].candidate == failed[1].candidate


def test_a_task_that_is_always_lost_ends_the_search():
    with pytest.raises(IncompleteError, match=f"lost {MOST_LOSSES} times") as raised:
        simulate([1], 1, 1, lambda recipe: Lost())
    assert "resume" in raised.value.fix


@pytest.fixture(scope="module")
def family():
    """Four pairs on fold 0, of which the first two and the last two share a step."""
    grid = {"probestep__value": [0, 1], "probe__value": [1, 2]}
    recipes = recipes_of(make_pipeline(ProbeStep(), Probe()), grid)
    return QueuedFamily(Family(0, tuple(sorted(recipes, key=lambda r: r.steps[0].key))))


def verdict(part, began, death):
    """The positions of the pairs that failed, and of those that run again with whether alone."""
    keys = [recipe.key for recipe in part.family.recipes]
    failed, again = blame([part], began, death)
    assert all(each.status == death.status for each in failed)
    return [keys.index(each.candidate) for each in failed], [
        ([keys.index(recipe.key) for recipe in each.family.recipes], each.alone) for each in again
    ]


def test_only_the_pairs_that_needed_the_fit_are_suspected(family):
    began = Began(0, family.family.recipes[0].steps[0].key)
    assert verdict(family, began, CRASH) == ([], [([0], True), ([1], True), ([2, 3], False)])
    assert verdict(family, began._replace(fold=1), CRASH) == ([], [([0, 1, 2, 3], False)])


def test_all_are_suspected_if_no_fit_had_begun(family):
    assert verdict(family, None, CRASH) == ([], [([i], True) for i in range(4)])


def test_a_crash_is_proved_by_crashing_alone(family):
    alone = replace(family, family=Family(0, family.family.recipes[:1]), alone=True)
    assert verdict(alone, None, CRASH) == ([0], [])


def test_a_plain_fit_that_times_out_fails_its_pairs_at_once(family):
    began = Began(0, family.family.recipes[0].steps[0].key)
    assert verdict(family, began, TIMEOUT) == ([0, 1], [([2, 3], False)])


def test_a_shortcut_that_times_out_leaves_each_pair_a_try_of_its_own():
    recipes = tuple(recipes_of(SVC(), {"C": [1, 2]}))
    began = Began(0, recipes[0].path[0])
    part = QueuedFamily(Family(0, recipes))
    assert verdict(part, began, TIMEOUT) == ([], [([0], True), ([1], True)])


@pytest.mark.parametrize(("pairs", "is_kept"), [(1, True), (2, False)])
def test_an_early_fit_gives_up_its_slot_to_a_fold_that_needs_it(pairs, is_kept):
    [short, long] = recipes_of(Probe(), {"value": [10, 100]})
    runner, outcomes = runner_of(2, value_of), []
    dispatcher = Dispatcher(Backlog(fuse=True), lambda: nullcontext(runner), outcomes.append)
    dispatcher.start_early(QueuedFamily(Family(9, (long,)), keep_model=True))
    dispatcher.backlog.add(QueuedFamily(Family(fold, (short,))) for fold in range(pairs))
    while len(outcomes) < pairs:
        dispatcher.advance()
    assert runner.now == 10
    assert bool(dispatcher.early) == is_kept
