"""Messages travel as Dask events, of which a scheduler would keep the latest for ever."""

import asyncio
from typing import Any

import dask

KEPT_BYTES = 32 * 2**20

_PAUSE_SECONDS = 0.5


async def sweep(topic: str, dask_scheduler: Any) -> None:
    """Runs on the scheduler while that has the search's data, and so outlasts a killed driver."""
    tasks = dask_scheduler.tasks
    while key := next((key for key in tasks if str(key).startswith(topic)), None):
        while key in tasks:
            await asyncio.sleep(_PAUSE_SECONDS)
            _push_out(dask_scheduler, topic, spare=KEPT_BYTES)
    for _ in range(10):  # Fits that are being stopped still send their last messages.
        _push_out(dask_scheduler, topic, spare=0)
        await asyncio.sleep(_PAUSE_SECONDS)


def _push_out(scheduler: Any, topic: str, spare: int) -> None:
    """Dask has no public way to delete events, but empty ones take their places."""
    events = [content for _, content in scheduler.get_events(topic) if content]
    if events and sum(len(message) for *_, sent in events for message in sent) >= spare:
        for _ in range(dask.config.get("distributed.admin.low-level-log-length") or 0):
            scheduler.log_event(topic, None)
