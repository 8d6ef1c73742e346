from types import SimpleNamespace

import pytest

from crossfold.search.engine import timeline


@pytest.fixture
def clock():
    return SimpleNamespace(now=0)


def test_a_queued_task_starts_when_a_slot_comes_free(clock):
    record = timeline.Timeline(lambda: clock.now)
    for task in "abc":
        record.submitted(task, slots=2)
    for now, task in ((1, "b"), (3, "c")):
        clock.now = now
        record.ended(task)
    clock.now = 4
    assert record.close() == {"slots": 2, "lanes": [[[0, 4, 4]], [[0, 1, 1], [1, 3, 2]]]}


def test_many_tasks_take_bounded_room_and_keep_their_busy_time(clock):
    record = timeline.Timeline(lambda: clock.now)
    for task in range(20_000):
        record.submitted(task, slots=1)
        clock.now += 1
        record.ended(task)
        clock.now += 2
    [lane] = record.close()["lanes"]
    assert 50 < len(lane) <= timeline.MOST_SPANS
    assert sum(busy for *_, busy in lane) == 20_000
