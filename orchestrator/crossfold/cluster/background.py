"""Calls to a cluster that never block the driver, which has results to store meanwhile."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

from distributed import Client


def in_background(client: Client, call: Callable[[], Awaitable[Any]]) -> Future[Any]:
    """On the client's own event loop, where its methods are asynchronous."""

    async def awaited() -> Any:
        return await call()

    if client.status == "closed":
        return Future()  # Like any call to a cluster that is gone, it is never answered.
    return asyncio.run_coroutine_threadsafe(awaited(), client.loop.asyncio_loop)  # type: ignore[union-attr]
