"""What holds under every kind of search."""

import time
from typing import get_args

import numpy as np
import pytest

import crossfold
from crossfold.cluster.backend import Backend
from crossfold.errors import CrossfoldError, IncompleteError
from crossfold.runs.attempts import RunOptions
from crossfold.runs.preparation import prepare
from crossfold.runs.running import run_prepared
from crossfold.search.engine.engine import Engine
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold.search.strategies.base import Follower
from crossfold.search.strategies.registry import STRATEGIES
from crossfold.spec.reading import read_spec
from crossfold.spec.schema import SearchOptions
from support.strategies import TREES, having, outcome, search, write_table

KINDS = {
    "race": "race",
    "rows": "halving",
    "parameter": {"kind": "halving", "resource": "max_leaf_nodes"},
    "tpe": {"kind": "tpe", "n_iter": 12, "batch": 5},
}
MODELS = {"tree": {**TREES["tree"], "params": {"max_leaf_nodes": 60}}}

every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


@pytest.fixture(scope="module")
def grids(tmp_path_factory):
    """An output folder in which each exhaustive search is run just once."""
    return tmp_path_factory.mktemp("grids")


def watched(folder, kind, show, models=MODELS, **entries):
    spec = {"data": write_table(folder), "search": kind, "models": models, **entries}
    options = RunOptions(folder / "runs", Backend(this_process=True))
    return run_prepared(prepare(read_spec(spec)), options, show).summary.to_dict()


def stop_after(pairs):
    def show(progress, leader):
        if progress.done >= pairs:
            raise IncompleteError("Stopped.")

    return show


@every_kind
@pytest.mark.parametrize(
    ("role", "cv"),
    [({}, None), ({"groups": "site"}, None), ({"time": "site"}, None), ({}, "shuffle-split")],
    ids=["rows", "groups", "time", "overlapping"],
)
def test_scores_are_the_grids_and_only_complete_candidates_rank(tmp_path, grids, kind, role, cv):
    entries = {"data": write_table(tmp_path) | role, "models": MODELS, "cv": cv}
    grid = search(tmp_path, "grid", {"out": grids}, **entries)
    found = search(tmp_path, kind, **entries)
    full = {str(each["params"]): each["scores"]["accuracy"] for each in grid["candidates"]}
    for each in found["candidates"]:
        scores, expected = each["scores"]["accuracy"], full[str(each["params"])]
        assert all(score in (None, true) for score, true in zip(scores, expected, strict=True))
        assert (each["status"] == "dropped") == (None in scores) == (each["rank"] is None)
    assert len(having(found, "dropped")) >= 4
    assert found["candidates"][0]["params"] == found["best"]["params"]
    assert found["best"]["mean"] >= grid["best"]["mean"] - grid["best"]["std"] / 2


@every_kind
def test_workers_do_not_change_the_outcome(tmp_path, kind):
    entries = {"models": MODELS, "cv": {"n_splits": 3}, "nested": {"n_splits": 2}}
    alone = search(tmp_path, kind, **entries)
    parallel = search(tmp_path, kind, {"n_jobs": 3, "out": tmp_path / "parallel"}, **entries)
    assert outcome(alone) == outcome(parallel)
    assert alone["estimate"]["method"].startswith("nested")


def test_results_of_an_earlier_grid_do_not_change_a_race(tmp_path):
    search(tmp_path, "grid")
    after_grid = search(tmp_path, "race")
    assert after_grid["pairs"]["computed"] == 0
    assert outcome(after_grid) == outcome(search(tmp_path, "race", {"out": tmp_path / "fresh"}))


@every_kind
def test_a_stopped_search_has_a_best_and_resumes_to_the_same_end(tmp_path, kind):
    for pairs in (3, 15):
        stopped = watched(tmp_path, kind, stop_after(pairs))
        assert stopped["status"] == "incomplete"
        assert stopped["best"]["mean"] >= 0.5
    resumed = search(tmp_path, kind, models=MODELS)
    assert resumed["pairs"]["reused"] >= 15
    fresh = search(tmp_path, kind, {"out": tmp_path / "fresh"}, models=MODELS)
    assert outcome(resumed) == outcome(fresh)


@every_kind
def test_progress_and_show_follow_a_live_search(tmp_path, kind):
    counts, live = [], []

    def show(progress, leader):
        counts.append((progress.done, progress.total))
        if not progress.busy:
            live.append(crossfold.load(tmp_path / "runs").summary)

    final = watched(tmp_path, kind, show)
    assert all(done < total for done, total in counts if done < counts[-1][0])
    assert counts[-1][0] == counts[-1][1] == final["pairs"]["total"] < counts[0][1]
    assert max(len(each["candidates"]) for each in live) <= 12
    assert not having(live[-1], "pending")
    assert having(live[-1], "dropped")
    assert live[-1]["best"]["mean"] == final["best"]["mean"]


@every_kind
def test_failed_candidates_are_marked_and_cannot_win(tmp_path, kind):
    def models(depths):
        return {"tree": {**MODELS["tree"], "grid": {"max_depth": depths}}}

    found = search(tmp_path, kind, models=models([-1, 1, 5]))
    assert [each["params"] for each in having(found, "error")] == [{"max_depth": -1}]
    assert found["best"]["params"] == {"max_depth": 5}
    with pytest.raises(CrossfoldError, match="Every candidate failed"):
        search(tmp_path, kind, models=models([-1, -2]))


@pytest.mark.parametrize("kind", ["race", KINDS["tpe"]])
def test_pooled_leave_one_out(tmp_path, kind):
    model = {"estimator": "KNeighborsClassifier", "grid": {"n_neighbors": [7, 58]}}
    entries = {
        "data": write_table(tmp_path, 60) | {"drop": ["site"]},
        "cv": "leave-one-out",
        "scoring": "roc_auc",
        "models": {"near": model},
    }
    found = search(tmp_path, kind, **entries)
    assert found["best"] == search(tmp_path, "grid", **entries)["best"]
    assert {"n_neighbors": 58} in [each["params"] for each in having(found, "dropped")]
    assert found["estimate"] is None
    assert any("`nested`" in warning for warning in found["warnings"])


def test_a_grid_short_of_time_finishes_the_most_promising_first(tmp_path):
    spec = {"data": write_table(tmp_path), "models": TREES}
    problem = prepare(read_spec(spec)).problem
    state = problem.start(deadline=time.monotonic())
    order = []
    with Engine(
        problem.job,
        Fingerprint(),
        Backend(this_process=True).connect,
        share=False,
        watch=lambda progress: order.extend(candidate for candidate, _ in progress.news),
    ) as engine:
        results = engine.run(Follower(problem.strategy, state).rounds())
    first_fold = results.scores(state.candidates, [0], "accuracy")
    assert order[12:16] == [state.candidates[np.argmax(first_fold)]] * 4
    assert len(order) == 60


def test_the_registry_has_every_kind_that_a_spec_may_name():
    assert set(STRATEGIES) == set(get_args(SearchOptions.model_fields["kind"].annotation))


@pytest.mark.parametrize("kind", STRATEGIES)
def test_a_strategy_accounts_for_every_candidate_and_leaves_its_first_state_alone(tmp_path, kind):
    spec = {"data": write_table(tmp_path), "models": TREES, "search": kind, "cv": 3}
    problem = prepare(read_spec(spec)).problem
    first = problem.start()
    candidates, follower = list(first.candidates), Follower(problem.strategy, first)
    with Engine(problem.job, Fingerprint(), Backend(this_process=True).connect) as engine:
        results = engine.run(follower.rounds())
    assert list(first.candidates) == candidates
    assert not (first.dropped or first.rungs or first.favourites)
    last = follower.state
    unfinished = {c for c in last.candidates if not all(results.outcomes(c, last.folds))}
    assert len(last.candidates) == len(candidates)
    assert unfinished == last.dropped
