"""The connections to the nodes, and the repeating of calls."""

import logging
import os
import random
import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from . import _settings
from ._errors import Refused, Unavailable
from ._waiting import Waiting
from .v1 import cluster_pb2, instance_pb2, worker_pb2, workflow_pb2

M = TypeVar("M", bound=Message)
log = logging.getLogger("tassel")

# How long a refused first connection is tried again, for nodes that are just starting.
_STARTUP_GRACE = 2
# A process that is starting on a busy machine can miss the deadline of its first tries.
_SPARE_TRIES = 2
_TRANSIENT = {grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED}

HEALTH_CHECK_PATH = "/grpc.health.v1.Health/Check"
# Each method's path, by the name of its request.
PATHS = {
    method.input_type.name: f"/{service.full_name}/{method.name}"
    for module in (cluster_pb2, instance_pb2, worker_pb2, workflow_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}


def transient_cause(error: grpc.RpcError) -> str:
    """Describes a failure that may pass later, or on another node. Any other is raised as `Refused`."""
    code, details = error.code(), error.details() or ""
    # gRPC reports a broken stream as INTERNAL or UNKNOWN.
    if code in _TRANSIENT or details.startswith(("Received RST_STREAM", "Stream removed")):
        return details or code.name
    raise Refused(code, details) from None


def pauses() -> Iterator[float]:
    """Seconds that double from 10 ms up to half a second."""
    pause = 0.01
    while True:
        yield pause
        pause = min(2 * pause, 0.5)


class Nodes:
    """Calls go to one node, chosen at random, until it fails; then to the next."""

    def __init__(self, address: str | Sequence[str] | None, options: _settings.Options) -> None:
        if unknown := options.keys() - _settings.Options.__optional_keys__:
            raise TypeError(f"unknown option: {', '.join(sorted(unknown))}")
        self._addresses = _settings.addresses(address)
        self._authorization = _settings.authorization(options)
        self._further_metadata = options.get("metadata", dict)
        self._create_channel = _settings.create_channel_factory(options)
        self._channels = [self._create_channel(address, []) for address in self._addresses]
        self._process_id = os.getpid()
        self._was_reached = False
        self.timeout = options.get("timeout", 30)
        self.channel = random.choice(self._channels)

    def metadata(self) -> tuple[tuple[str, str], ...]:
        return tuple({**self._further_metadata(), **self._authorization}.items())

    def duplicate_channel(self, channel: grpc.Channel, options: _settings.ChannelOptions) -> grpc.Channel:
        """Returns a new channel to the same address. The caller closes it."""
        return self._create_channel(self._addresses[self._channels.index(channel)], options)

    def leave(self, failed: grpc.Channel) -> None:
        if self.channel is failed:
            self.channel = self._channels[(self._channels.index(failed) + 1) % len(self._channels)]

    def unavailable(self, cause: str) -> Unavailable:
        return Unavailable(f"cannot reach Tassel at {', '.join(self._addresses)}: {cause}")

    def close(self) -> None:
        # After a fork, the connections are the parent's.
        if os.getpid() == self._process_id:
            for channel in self._channels:
                channel.close()

    async def reach(self, waiting: Waiting) -> None:
        """Fails within seconds if no node has ever answered, since that is more likely a wrong setting."""
        if os.getpid() != self._process_id:
            raise RuntimeError(
                f"this client was created in process {self._process_id} and cannot be used after a fork, in process "
                f"{os.getpid()}: create the client in the process that uses it"
            )
        deadline, backoff, tries = time.monotonic() + _STARTUP_GRACE, pauses(), 0
        while not self._was_reached:
            try:
                answer = await self._attempt(waiting, HEALTH_CHECK_PATH, b"", _settings.SILENCE)
            except Refused:
                answer = b""  # A refusal is an answer too.
            tries += 1
            if isinstance(answer, bytes):
                self._was_reached = True
            elif tries >= len(self._channels) + _SPARE_TRIES and time.monotonic() > deadline:
                raise answer
            else:
                await waiting.sleep(next(backoff))

    async def call(self, waiting: Waiting, request: Message, response: type[M], seconds: float | None) -> M:
        """Sends the same bytes until a node answers, or for so many seconds."""
        await self.reach(waiting)
        path, body, backoff = PATHS[request.DESCRIPTOR.name], request.SerializeToString(), pauses()
        started, left, attempt = time.monotonic(), seconds, self._attempt
        while isinstance(answer := await attempt(waiting, path, body, left), Unavailable):
            attempt = self._repeat
            log.debug("repeating a call: %s", answer)
            pause = next(backoff)
            if seconds is not None and (left := seconds - (time.monotonic() - started) - pause) <= 0:
                raise answer
            await waiting.sleep(pause)
        return response.FromString(answer)

    async def _repeat(self, waiting: Waiting, path: str, body: bytes, seconds: float | None) -> bytes | Unavailable:
        """An earlier try may have taken effect, and a full node refuses before it looks."""
        try:
            return await self._attempt(waiting, path, body, seconds)
        except Refused as refusal:
            if refusal.code != grpc.StatusCode.RESOURCE_EXHAUSTED:
                raise
            return self.unavailable(refusal.message)

    async def _attempt(self, waiting: Waiting, path: str, body: bytes, seconds: float | None) -> bytes | Unavailable:
        channel = self.channel
        method: Any = channel.unary_unary(path)
        future = method.future(body, timeout=seconds, metadata=self.metadata())
        try:
            return await waiting.result(future)
        except grpc.RpcError as error:
            cause = transient_cause(error)
            self.leave(channel)
            return self.unavailable(cause)
        finally:
            future.cancel()
