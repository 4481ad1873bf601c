"""The two ways to wait.

Calls are written once, as coroutines over gRPC's thread-safe futures. Under `Blocking` they never suspend, so
`finish` runs them without an event loop. (grpc.aio ties a channel to one loop, which a blocking client lacks.)
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine
from typing import Any, Protocol, TypeVar, cast

import grpc

T = TypeVar("T")


class Waiting(Protocol):
    async def result(self, future: "grpc.Future[bytes]") -> bytes: ...

    async def sleep(self, seconds: float) -> None: ...


class Blocking:
    async def result(self, future: "grpc.Future[bytes]") -> bytes:
        return future.result()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class Suspending:
    async def result(self, future: "grpc.Future[bytes]") -> bytes:
        loop, done = asyncio.get_running_loop(), asyncio.Event()
        future.add_done_callback(lambda _: post(loop, done.set))
        await done.wait()
        return future.result()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that waits only by `Blocking`."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    raise AssertionError("a blocking call was suspended")


def post(loop: asyncio.AbstractEventLoop, function: Callable[..., object], *arguments: object) -> None:
    """Calls a function on a loop from any thread, unless the loop has closed."""
    with contextlib.suppress(RuntimeError):
        loop.call_soon_threadsafe(function, *arguments)
