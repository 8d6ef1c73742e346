"""The plan is data: none of this starts a cluster or fits anything."""

from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from crossfold.search.engine.backlog import Backlog
from crossfold.search.engine.plan import (
    QueuedFamily,
    batch_of,
    families,
    plan_of,
    queues_of,
    spread,
)
from support.probes import Probe, ProbeStep
from support.simulation import recipes_of, value_of


def sizes(found):
    return sorted(len(family.recipes) for family in found)


def test_a_family_is_what_shares_its_next_fit():
    pipeline = make_pipeline(StandardScaler(), ProbeStep(), Probe())
    recipes = recipes_of(pipeline, {"probestep__value": [0, 1], "probe__value": [1, 2, 3]})
    scaler, step, _ = recipes[0].steps
    assert sizes(families(0, recipes)) == [6]
    assert sizes(families(0, recipes, {scaler.key})) == [3, 3]
    assert sizes(families(0, recipes, {scaler.key, step.key})) == [1, 1, 1, 3]


def test_the_plan_counts_what_sharing_saves():
    pipeline = make_pipeline(StandardScaler(), RandomForestClassifier())
    grid = {"randomforestclassifier__n_estimators": [10, 20, 20, 40]}
    plan = plan_of(recipes_of(pipeline, grid), 5)
    assert (plan.pairs, plan.distinct_candidates, plan.tasks) == (20, 3, 5)
    assert (plan.unshared_fits, plan.fits) == (40, 10)
    assert plan.sharing == {"pipeline steps": (15, 5), "forest size": (15, 5)}


def test_a_shared_kernel_saves_no_whole_fits():
    plan = plan_of(recipes_of(SVC(), {"C": [1, 2, 3]}), 2)
    assert (plan.fits, plan.sharing) == (6, {"kernel": (6, 2)})


def test_without_sharing_each_pair_is_a_task():
    pipeline = make_pipeline(StandardScaler(), SVC())
    plan = plan_of(recipes_of(pipeline, {"svc__C": [1, 1, 2]}, share=False), 5)
    assert (plan.pairs, plan.tasks, plan.sharing) == (15, 15, {})


def test_a_scorer_that_may_inspect_the_model_gets_no_shortcuts():
    recipes = recipes_of(SVC(), {"C": [1, 2]}, scorer=lambda model, X, y: 0)
    assert sizes(families(0, recipes)) == [1, 1]


def test_shared_fits_are_split_for_a_large_cluster_only():
    found = families(0, recipes_of(SVC(), {"C": [1, 2, 3, 4], "gamma": [1, 2]}))
    assert [sizes(spread(found, slots)) for slots in (2, 4, 99)] == [[4, 4], [2] * 4, [1] * 8]


def contents(queues):
    return [[(f.fold, *map(value_of, f.recipes)) for f in queue] for queue in queues]


def test_one_fold_is_queued_ahead_of_the_others():
    recipes = recipes_of(Probe(), {"value": [7, 8]})
    queues = queues_of({3: recipes, 1: recipes, 2: recipes[1:]})
    assert contents(queues) == [[(1, 7), (1, 8)], [(3, 7), (3, 8), (2, 8)]]


def test_ranked_recipes_are_queued_from_the_top_in_groups_that_double():
    recipes = recipes_of(Probe(), {"value": list(range(8))})
    queues = queues_of({0: recipes}, ranked=recipes[::-1])
    assert [[value for _, value in queue] for queue in contents(queues)] == [
        [7],
        [5, 6],
        [1, 2, 3, 4],
        [0],
    ]


def test_idle_slots_divide_a_shared_fit():
    by_fold = {0: recipes_of(SVC(), {"C": [1, 2, 3, 4]})}
    assert [sizes(*queues_of(by_fold, slots)) for slots in (0, 2)] == [[4], [2, 2]]


def test_a_suspect_shares_neither_a_task_nor_a_fit():
    first, second = families(0, recipes_of(Probe(), {"value": [1, 2]}))
    ordinary, suspect = (
        [QueuedFamily(first), QueuedFamily(second)],
        QueuedFamily(second, alone=True),
    )
    assert [ordinary[0].can_join(other) for other in (ordinary[1], suspect)] == [True, False]
    assert [batch_of(parts).shortcuts for parts in (ordinary, [suspect])] == [True, False]


def test_a_fixed_number_of_jobs_becomes_the_workers_share():
    [recipe] = recipes_of(RandomForestClassifier(n_jobs=16), {})
    assert recipe.steps[0].estimator.n_jobs == -1


def backlog_of(seconds, fuse=True):
    recipes = recipes_of(Probe(), {"value": list(range(len(seconds)))})
    backlog = Backlog(fuse)
    for recipe, measured in zip(recipes, seconds, strict=True):
        backlog.timings.observe(recipe, measured)
    backlog.add(map(QueuedFamily, families(1, recipes)))
    return backlog


def tasks_of(backlog):
    tasks = []
    while backlog:
        tasks.append([work.family.recipes[0].steps[0].estimator.value for work in backlog.take(2)])
    return tasks


def test_long_work_goes_first_and_alone():
    assert tasks_of(backlog_of([2, 9, 0.001, 5, 0.001]))[:3] == [[1], [3], [0]]


def test_short_work_is_fused_into_tasks_that_shrink():
    lengths = [len(task) for task in tasks_of(backlog_of([0.002] * 2000))]
    assert sum(lengths) == 2000
    assert len(lengths) < 40
    assert lengths == sorted(lengths, reverse=True)
    assert len(tasks_of(backlog_of([0.002] * 50, fuse=False))) == 50
