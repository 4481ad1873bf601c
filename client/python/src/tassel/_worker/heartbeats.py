"""Shows the node that the worker is alive, and notices a node that is frozen behind a proxy."""

import json
import threading
import time
from collections.abc import Callable
from typing import Any

import grpc

from .._nodes import HEALTH_CHECK_PATH, PATHS, Nodes
from ..v1.worker_pb2 import HeartbeatSessionRequest
from .forking import fork_lock

_INTERVAL_SECONDS = 1
_MIN_PAUSE_SECONDS = 0.05
_TIMEOUT_SECONDS = 1.5
# This many consecutive failures take about as long as a task's lease.
_MAX_FAILURES = 3


class Heartbeats:
    """Sends one session's heartbeats until it is closed, in two ways.

    No Python thread runs while a task holds the global interpreter lock. So a second channel has gRPC's client-side
    health checking, which runs in native code, watch a service that the node counts as a heartbeat. That reports
    no failures and carries no metadata, so a thread also calls `HeartbeatSession`.
    """

    def __init__(
        self,
        nodes: Nodes,
        client_channel: grpc.Channel,
        stream_channel: grpc.Channel,
        metadata: tuple[tuple[str, str], ...],
        session_id: str,
        on_failure: Callable[[str], None],
    ) -> None:
        service_config = {
            # The default policy does no health checking.
            "loadBalancingConfig": [{"round_robin": {}}],
            "healthCheckConfig": {"serviceName": f"tassel.session/{session_id}"},
        }
        options = [("grpc.service_config", json.dumps(service_config)), ("grpc.client_idle_timeout_ms", 2**31 - 1)]
        self._health_channel = nodes.duplicate_channel(client_channel, options)
        # A channel connects at its first call.
        _call_method(self._health_channel, HEALTH_CHECK_PATH, b"", ())

        self._on_failure = on_failure
        self._closed = threading.Event()
        arguments = (stream_channel, metadata, HeartbeatSessionRequest(session_id=session_id).SerializeToString())
        threading.Thread(target=self._send_heartbeats, args=arguments, name="tassel-heartbeat", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._health_channel.close()

    def _send_heartbeats(self, channel: grpc.Channel, metadata: tuple[tuple[str, str], ...], body: bytes) -> None:
        failure_count, start_time = 0, time.monotonic()
        while not self._closed.wait(max(start_time + _INTERVAL_SECONDS - time.monotonic(), _MIN_PAUSE_SECONDS)):
            start_time = time.monotonic()
            cause = _call_method(channel, PATHS["HeartbeatSessionRequest"], body, metadata)
            failure_count = 0 if cause is None else failure_count + 1
            if failure_count == _MAX_FAILURES:
                self._on_failure(f"{failure_count} heartbeats failed: {cause}")


def _call_method(channel: grpc.Channel, path: str, body: bytes, metadata: tuple[tuple[str, str], ...]) -> str | None:
    """Returns why the call failed, or None."""
    try:
        method: Any = channel.unary_unary(path)
        with fork_lock:
            method(body, timeout=_TIMEOUT_SECONDS, metadata=metadata)
    except grpc.RpcError as error:
        return error.details() or error.code().name
    except ValueError:
        return "the channel was closed"
    return None
