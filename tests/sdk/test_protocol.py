"""The worker API as a plain gRPC worker, without any client library, sees it."""

import queue
import time

import grpc
import pytest

from conftest import one_task
from rig import until
from tassel.v1 import worker_pb2 as api

MAX_TOKENS = 65_536


@pytest.fixture
def channel(keep, node):
    return keep(grpc.insecure_channel(node.address, [("grpc.max_receive_message_length", -1)]))


def call_method(channel, method, request):
    body = request if isinstance(request, bytes) else request.SerializeToString()
    return channel.unary_unary(f"/tassel.v1.WorkerService/{method}")(body, timeout=60)


@pytest.fixture
def open_stream(channel):
    """Returns a stream's request queue and its responses."""
    request_queues = []

    def open_one(**hello):
        request_queues.append(requests := queue.Queue())
        requests.put(api.WorkRequest(hello={"tasks": ["t"], "slots": 1} | hello))
        path = "/tassel.v1.WorkerService/Work"
        method = channel.stream_stream(path, api.WorkRequest.SerializeToString, api.WorkResponse.FromString)
        return requests, method(iter(requests.get, None), timeout=60)

    yield open_one
    for requests in request_queues:
        requests.put(None)


def get_error(function, *arguments):
    with pytest.raises(grpc.RpcError) as raised:
        function(*arguments)
    return raised.value.code().name, raised.value.details()


def create_tokens(count):
    return [f"1-1-1-missing{index}" for index in range(count)]


def test_only_a_stream_that_opts_in_needs_heartbeats(control, channel, open_stream):
    control.deploy(one_task("t"))
    instance = control.start("t")
    plain_requests, plain_responses = open_stream()
    [task] = next(plain_responses).tasks
    _, responses = open_stream(sends_heartbeats=True)
    heartbeat = api.HeartbeatSessionRequest(session_id=next(responses).session_id)
    for _ in range(6):
        time.sleep(1)
        call_method(channel, "HeartbeatSession", heartbeat)
    assert get_error(next, responses) == ("UNAVAILABLE", "the session received no heartbeat for 4 s")
    assert get_error(call_method, channel, "HeartbeatSession", heartbeat)[0] == "NOT_FOUND"
    plain_requests.put(api.WorkRequest(results=[{"token": task.token, "output_json": "1"}]))
    assert (next(plain_responses).settled, instance.result()) == ([task.token], 1)


def test_repeated_fields_have_limits(channel, open_stream):
    tokens = create_tokens(MAX_TOKENS + 1)
    results = [{"token": token} for token in tokens]
    requests, responses = open_stream()
    requests.put(api.WorkRequest(results=results))
    errors = {
        get_error(call_method, channel, "Heartbeat", api.HeartbeatRequest(tokens=tokens)),
        get_error(call_method, channel, "ReportResults", api.ReportResultsRequest(results=results)),
        get_error(next, open_stream(running=tokens)[1]),
        get_error(next, responses),
    }
    fields = ("tokens", "results", "hello.running")
    assert errors == {("INVALID_ARGUMENT", f"`{field}` has 65537 elements; the limit is 65536") for field in fields}


@pytest.mark.parametrize("method", ["Heartbeat", "ReportResults", "PollTasks"])
def test_millions_of_empty_elements_are_refused_before_decoding(channel, method):
    code, message = get_error(call_method, channel, method, b"\n\0" * 2_000_000)
    assert code == "INVALID_ARGUMENT" and message.startswith("the request has more than 196608 fields")


def test_tokens_pass_admission(channel, open_stream):
    """Tokens that name no task keep their share until the worker reports them or disconnects."""
    streams = [open_stream(running=create_tokens(count))[1] for count in (MAX_TOKENS, 100)]
    assert [len(next(responses).cancelled) for responses in streams] == [MAX_TOKENS, 100]
    # Admission comes before parsing, so malformed tokens show its decision at little cost.
    malformed_tokens = ["x"] * MAX_TOKENS
    message = "the node has too many lease renewals in progress: try again later"
    assert get_error(next, open_stream(running=malformed_tokens)[1]) == ("UNAVAILABLE", message)
    large_request = api.HeartbeatRequest(tokens=malformed_tokens)
    assert get_error(call_method, channel, "Heartbeat", large_request) == ("RESOURCE_EXHAUSTED", message)
    small_response = call_method(channel, "Heartbeat", api.HeartbeatRequest(tokens=create_tokens(100)))
    assert api.HeartbeatResponse.FromString(small_response).cancelled == create_tokens(100)

    streams[0].cancel()
    until(lambda: get_error(call_method, channel, "Heartbeat", large_request)[0] == "INVALID_ARGUMENT")
