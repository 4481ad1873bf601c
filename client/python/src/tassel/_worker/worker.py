import asyncio
import contextlib
import inspect
import os
import signal
import socket
import threading
import traceback
from collections.abc import Callable
from typing import Any, Self, TypeVar, overload

from .._blocking import Client
from .._client import AsyncClient
from ..v1.worker_pb2 import WorkRequest
from .forking import isolate_children
from .held import Held
from .session import Session
from .task import Handler

F = TypeVar("F", bound=Callable[..., Any])

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Worker:
    """Runs tasks for a cluster, at most `slots` at once, over one stream to any of its nodes.

    The stream renews the tasks' leases. When it breaks, the worker connects again and keeps its running tasks
    and unsent results. Without a `client`, the settings come from the environment. Operators see it as `name`.
    """

    def __init__(self, client: Client | AsyncClient | None = None, *, slots: int = 100, name: str = "") -> None:
        if slots < 1:
            raise ValueError("a worker needs at least one slot")
        self._nodes = (client or AsyncClient())._nodes
        self._slots = slots
        self._name = name or f"python-{socket.gethostname()}-{os.getpid()}"
        self._handlers: dict[str, Handler] = {}
        self._stopping = threading.Event()
        self._session: Session | None = None

    @overload
    def task(self, name: str, /) -> Callable[[F], F]: ...

    @overload
    def task(self, function: F, /) -> F: ...

    def task(self, given: str | F, /) -> Callable[[F], F] | F:
        """Decorates a function that serves the task of this name, or of the function's own.

        It takes `()`, `(input)` or `(input, context)`. The input is checked against its annotation. An async
        function runs on the worker's event loop, and a plain one in a thread.
        """

        def register(function: F) -> F:
            name = given if isinstance(given, str) else function.__name__
            if name in self._handlers:
                raise ValueError(f"the task `{name}` already has a function")
            if self._session:
                raise RuntimeError("add tasks before the worker runs")
            self._handlers[name] = Handler(function)
            return function

        return register if isinstance(given, str) else register(given)

    def run(self) -> None:
        """Serves as the whole program. SIGINT or SIGTERM makes it `stop`; a second signal ends the process."""

        def on_signal() -> None:
            for number in _STOP_SIGNALS:
                signal.signal(number, signal.SIG_DFL)
            self.stop()

        with asyncio.Runner() as runner:
            # Unlike `signal.signal`, this wakes the loop when one of gRPC's threads gets the signal. It works
            # only on Unix, in the main thread.
            with contextlib.suppress(NotImplementedError, RuntimeError):
                for number in _STOP_SIGNALS:
                    runner.get_loop().add_signal_handler(number, on_signal)
            _run_until_complete(runner.get_loop().create_task(self.serve()))

    async def serve(self) -> None:
        """Serves on this event loop until it has stopped. Cancelling this leaves its tasks to other workers."""
        if not self._handlers:
            raise ValueError("the worker has no tasks")
        if self._session:
            raise RuntimeError("a worker runs only once")
        hello = WorkRequest.Hello(tasks=self._handlers, slots=self._slots, name=self._name, sends_heartbeats=True)
        held = Held(self._handlers, self._slots)
        self._session = Session(self._nodes, hello, held, self._stopping)
        try:
            with isolate_children():
                await self._session.work()
        finally:
            held.abandon()

    def stop(self) -> None:
        """Takes no more tasks. `run` and `serve` return once the results of those it has are committed.

        Any thread may call it.
        """
        self._stopping.set()
        if self._session:
            self._session.wake()

    async def __aenter__(self) -> Self:
        """Serves while the block runs, then stops. If a node refuses the worker, the block is interrupted."""
        self._group = await asyncio.TaskGroup().__aenter__()
        self._group.create_task(self.serve())
        return self

    async def __aexit__(self, *exception: Any) -> None:
        self.stop()
        try:
            await self._group.__aexit__(*exception)
        except BaseExceptionGroup as group:
            raise group.exceptions[0] from None


def _run_until_complete(serving: asyncio.Task[None]) -> None:
    """asyncio lets two exceptions escape the loop from any task, also from one that a task's function created."""
    while not serving.done():
        try:
            serving.get_loop().run_until_complete(serving)
        except (SystemExit, KeyboardInterrupt) as error:
            frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
            # Outside a coroutine it came from a signal handler or a callback, and is meant for the program.
            if not any(frame.f_code.co_flags & inspect.CO_COROUTINE for frame in frames):
                raise
    serving.result()
