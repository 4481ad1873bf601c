"""The tasks that a worker holds, from their arrival until their results are settled. They outlive a stream."""

import asyncio
import contextvars
import inspect
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from ..v1.worker_pb2 import Task, WorkResponse
from .forking import exit_child
from .outbox import Outbox
from .task import Context, Handler, Outcome, failed, succeeded, untyped


class Held:
    """Used only on its event loop."""

    def __init__(self, handlers: dict[str, Handler], slots: int) -> None:
        self._handlers = handlers
        self._process_id = os.getpid()
        self._loop = asyncio.get_running_loop()
        self._threads = ThreadPoolExecutor(slots, thread_name_prefix="tassel-task")
        self._running: dict[str, tuple[Context, asyncio.Task[None]]] = {}
        # A thread cannot be interrupted, so these keep their slots until their functions return.
        self._in_thread: set[str] = set()
        self._ended: dict[str, Outcome] = {}
        self._send: Callable[[tuple[str, Outcome]], None] = lambda _: None

    def is_empty(self) -> bool:
        return not self._running and not self._ended

    def running(self) -> list[str]:
        return list(self._running)

    def send_to(self, outbox: Outbox) -> None:
        """Gives a new stream every unsettled result, and those to come."""
        self._send = outbox.put
        for result in self._ended.items():
            outbox.put(result)

    def take(self, response: WorkResponse) -> None:
        for task in response.tasks:
            self._begin(task)
        for token in response.cancelled:
            self._cancel(token)
        for token in response.settled:
            self._ended.pop(token, None)

    def abandon(self) -> None:
        for token in self._running:
            self._cancel(token)
        self._threads.shutdown(wait=False)

    def _begin(self, task: Task) -> None:
        token = task.token
        if token in self._running:
            return
        if token in self._ended:
            self._send((token, self._ended[token]))
        elif handler := self._handlers.get(task.name):
            context = Context(task)
            self._running[token] = context, self._loop.create_task(self._run(token, handler, context))
        else:
            self._end(token, untyped(f"this worker does not serve `{task.name}`"))

    async def _run(self, token: str, handler: Handler, context: Context) -> None:
        try:
            if handler.is_async:
                outcome = succeeded(await handler.call(context))
            else:
                outcome = await self._run_in_thread(token, handler, context)
        except BaseException as error:
            outcome = self._handle_error(error, context)
        del self._running[token]
        self._end(token, outcome)

    async def _run_in_thread(self, token: str, handler: Handler, context: Context) -> Outcome:
        self._in_thread.add(token)
        try:
            output, failure = await self._loop.run_in_executor(
                self._threads, contextvars.copy_context().run, self._call_plain, handler, context
            )
        finally:
            self._in_thread.remove(token)
        # A plain decorator can hide an async function.
        return failure if failure is not None else succeeded(await output if inspect.iscoroutine(output) else output)

    def _call_plain(self, handler: Handler, context: Context) -> tuple[object, Outcome | None]:
        """Runs in a thread. It returns a failure, since futures mishandle exceptions such as `StopIteration`."""
        try:
            return handler.call(context), None
        except BaseException as error:
            return None, self._handle_error(error, context)

    def _handle_error(self, error: BaseException, context: Context) -> Outcome:
        if os.getpid() != self._process_id:
            exit_child(error)
        return failed(error, context)

    def _end(self, token: str, outcome: Outcome) -> None:
        self._ended[token] = outcome
        self._send((token, outcome))

    def _cancel(self, token: str) -> None:
        if (running := self._running.get(token)) and not running[0].cancelled:
            running[0]._cancel()
            # Later, because a task that is cancelled before its first step never reports a result.
            self._loop.call_soon(lambda: token in self._in_thread or running[1].cancel())
