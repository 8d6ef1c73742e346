"""Which worker a task goes to. None of this starts a cluster."""

from types import SimpleNamespace

from crossfold.cluster.worker_load import Needs, WorkerLoad

ONE, GPU = Needs(), Needs(resources=(("GPU", 0.5),))


def load_of(resources=None, **threads):
    return WorkerLoad(SimpleNamespace(threads=threads, resources=resources or {}))


def place(load, workers, *tasks):
    chosen = []
    for needs in tasks:
        chosen.append(worker := load.idlest(workers, needs))
        if worker:
            load.add(worker, needs)
    return chosen


def test_workers_get_tasks_in_proportion_to_their_threads():
    load = load_of(a=1, b=3)
    assert sorted(place(load, "ab", *[ONE] * 8)) == list("aabbbbbb")
    assert (load.busy_workers, load.has_idle_thread("a")) == (2, False)
    load.remove("a", ONE)
    load.remove("a", ONE)
    assert (load.busy_workers, load.has_idle_thread("a")) == (1, True)


def test_a_silent_worker_gets_a_task_only_when_the_others_are_full():
    load = load_of(a=2, b=2)
    load.silent_at["a"] = 1.0
    assert place(load, "ab", *[ONE] * 4) == list("bbaa")


def test_a_task_waits_until_its_resources_are_free():
    load = load_of({"b": {"GPU": 1}}, a=4, b=4)
    assert place(load, "ab", GPU, GPU, GPU) == ["b", "b", None]
    assert load.offered(GPU)
    load.remove("b", GPU)
    assert place(load, "ab", GPU) == ["b"]


def test_a_task_of_several_threads_waits_for_its_like_but_not_for_ordinary_ones():
    load = load_of(a=4)
    assert place(load, "a", *[ONE] * 4, Needs(3), Needs(3)) == [*"aaaaa", None]


def test_what_no_worker_has_is_not_offered():
    load = load_of(a=2, b=2)
    assert [load.offered(needs) for needs in (Needs(2), Needs(3), GPU)] == [True, False, False]
