"""A worker's streams, one after another."""

import asyncio
import contextlib
import functools
import itertools
import threading
import time
from collections.abc import Callable
from typing import Any

import grpc

from .._nodes import PATHS, Nodes, log, pauses, transient_cause
from .._settings import SILENCE
from .._waiting import Suspending, post
from ..v1.worker_pb2 import WorkRequest, WorkResponse
from .forking import use_small_stacks
from .heartbeats import Heartbeats
from .held import Held
from .outbox import Outbox

# A node's response, why its stream broke, or None to look at `stopping` again.
_Event = WorkResponse | grpc.RpcError | str | None

# A proxy accepts a stream even if its node is frozen.
_OPEN_TIMEOUT_SECONDS = 10
# A stream that a proxy ends without trailers has one of these codes.
_BROKEN_STREAM_CODES = (grpc.StatusCode.UNKNOWN, grpc.StatusCode.INTERNAL)


class Session:
    def __init__(self, nodes: Nodes, hello: WorkRequest.Hello, held: Held, stopping: threading.Event) -> None:
        self._nodes = nodes
        self._hello = hello
        self._held = held
        self._stopping = stopping
        self._loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[_Event] = asyncio.Queue()
        # Since when no node has taken a stream.
        self._lost_at: float | None = None

    def wake(self) -> None:
        """Call it, from any thread, after setting `stopping`."""
        post(self._loop, lambda: self._events.put_nowait(None))

    async def work(self) -> None:
        await self._nodes.reach(Suspending())
        backoff = pauses()
        while True:
            channel, opened_at = self._nodes.channel, time.monotonic()
            # A channel of its own makes gRPC start a new thread for the stream.
            with self._nodes.duplicate_channel(channel, []) as stream_channel:
                cause = await self._stream(stream_channel, channel)
            if cause is None:
                return
            self._nodes.leave(channel)
            # A stream that outlasted any attempt to connect was open, even if it had nothing to carry.
            if self._lost_at is None or time.monotonic() - opened_at > 2 * SILENCE:
                log.warning("the worker lost its node and is connecting again: %s", cause)
                self._lost_at, backoff = time.monotonic(), pauses()
            if self._stopping.is_set():
                if self._held.is_empty():
                    return
                if time.monotonic() - self._lost_at > self._nodes.timeout:
                    raise self._nodes.unavailable(cause)
            await asyncio.sleep(next(backoff))

    async def _stream(self, channel: grpc.Channel, client_channel: grpc.Channel) -> str | None:
        """Returns why the stream broke, or None once the worker has drained."""
        outbox, self._events = Outbox(), asyncio.Queue()
        draining, drained = self._stopping.is_set(), False
        first = WorkRequest(hello=self._hello, drain=draining)
        first.hello.running.extend(self._held.running())
        self._held.send_to(outbox)

        work: Any = channel.stream_stream(PATHS["WorkRequest"], WorkRequest.SerializeToString, WorkResponse.FromString)
        metadata, opened, events = self._nodes.metadata(), threading.Event(), self._events
        # The hello goes alone, so that large results do not count towards the timeout.
        with use_small_stacks():
            call = work(itertools.chain([first], outbox), metadata=metadata)
            create_heartbeats = functools.partial(Heartbeats, self._nodes, client_channel, channel, metadata)
            arguments = (call, create_heartbeats, opened, events)
            threading.Thread(target=self._read, args=arguments, name="tassel-stream", daemon=True).start()

        def check_opened() -> None:
            if not opened.is_set():
                events.put_nowait(f"opening the stream timed out after {_OPEN_TIMEOUT_SECONDS} s")

        timer = self._loop.call_later(_OPEN_TIMEOUT_SECONDS, check_opened)
        try:
            while not (drained and self._held.is_empty()):
                event = await self._events.get()
                if isinstance(event, WorkResponse):
                    self._lost_at = None
                    drained |= event.drained
                    self._held.take(event)
                elif isinstance(event, str):
                    return event
                elif event is not None:
                    is_broken = event.code() in _BROKEN_STREAM_CODES
                    return event.details() or event.code().name if is_broken else transient_cause(event)
                elif not draining:
                    draining = True
                    outbox.put(WorkRequest(drain=True))
            return None
        finally:
            timer.cancel()
            call.cancel()
            outbox.close()

    def _read(
        self,
        call: Any,
        create_heartbeats: Callable[[str, Callable[[str], None]], Heartbeats],
        opened: threading.Event,
        events: asyncio.Queue[_Event],
    ) -> None:
        def post_event(event: _Event) -> None:
            post(self._loop, events.put_nowait, event)

        call.initial_metadata()
        opened.set()
        with contextlib.ExitStack() as stack:
            try:
                for response in call:
                    # Before any task starts, since a task can keep this thread from running.
                    if response.session_id:
                        stack.callback(create_heartbeats(response.session_id, post_event).close)
                    post_event(response)
                post_event("the node ended the stream")
            except grpc.RpcError as error:
                post_event(error)
