"""A real node repeats a task, or withholds `settled`, only in a race. This one does when it is told to."""

import json
import queue
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from rig import TIMEOUT_SECONDS, free_address
from tassel.v1.worker_pb2 import Task, WorkRequest, WorkResponse


class Stream:
    def __init__(self, requests):
        self.requests, self.responses = requests, queue.Queue()

    def read(self):
        return next(self.requests)

    def results(self, count, request=None):
        results = list(request.results) if request else []
        while len(results) < count:
            results += self.read().results
        return [result.token for result in results]

    def send(self, **fields):
        self.responses.put(WorkResponse(**fields))

    def end(self):
        self.responses.put(None)


@pytest.fixture
def scripted():
    """The node's address, and a function that waits for its next stream."""
    streams = queue.Queue()

    def work(requests, context):
        stream = Stream(requests)
        context.add_callback(stream.end)
        streams.put(stream)
        yield from iter(stream.responses.get, None)

    method = grpc.stream_stream_rpc_method_handler(work, WorkRequest.FromString, WorkResponse.SerializeToString)
    service = grpc.method_handlers_generic_handler("tassel.v1.WorkerService", {"Work": method})
    server = grpc.server(ThreadPoolExecutor(4), [service], options=[("grpc.http2.max_ping_strikes", 0)])
    server.add_insecure_port(address := free_address())
    server.start()
    yield address, lambda: streams.get(timeout=TIMEOUT_SECONDS)
    server.stop(None)


def task(token, name, input):
    return Task(token=token, name=name, input_json=json.dumps(input), attempt=1)


def test_a_task_runs_once_and_its_result_is_kept_until_settled(drive, scripted, tmp_path):
    address, accept = scripted
    worker = drive("work", "3", address=address)
    held = task("held", "hold", str(tmp_path / "release"))
    stream = accept()
    hello = stream.read().hello
    assert (hello.slots, hello.running, "hold" in hello.tasks) == (3, [], True)
    stream.send(tasks=[held, held, task("quick", "echo", 1), task("alien", "unknown", 1)])
    assert sorted(stream.results(2)) == ["alien", "quick"]
    stream.send(settled=["alien"])
    stream.end()

    stream = accept()
    first = stream.read()
    assert (first.hello.running, stream.results(1, first)) == (["held"], ["quick"])
    stream.send(tasks=[held, task("marker", "echo", 1)], settled=["quick"])
    assert stream.results(1) == ["marker"]
    stream.send(settled=["marker"])
    (tmp_path / "release").touch()
    assert stream.results(1) == ["held"]
    stream.send(tasks=[held])
    assert stream.results(1) == ["held"]

    worker.terminate()
    while not stream.read().drain:
        pass
    stream.send(drained=True)
    stream.end()
    stream = accept()
    first = stream.read()
    assert (first.drain, first.hello.running, stream.results(1, first)) == (True, [], ["held"])
    stream.send(drained=True, settled=["held"])
    assert (worker.rest(), worker.wait()) == (['"began"\n', '"ended"\n'], 0)


def test_batches_and_results_are_bounded_in_bytes(drive, scripted):
    address, accept = scripted
    drive("work", "6", address=address)
    stream = accept()
    stream.read()
    stream.send(tasks=[task(str(number), "text", 600_000) for number in range(6)])
    sizes = []
    while sum(sizes) < 6:
        sizes.append(len(stream.read().results))
    assert max(sizes) <= 2
    stream.send(tasks=[task("huge", "text", 16 << 20)])
    assert stream.read().results[0].failure.message.endswith("the limit is 16 MiB")


def test_a_task_sees_its_trace_context(drive, scripted):
    address, accept = scripted
    drive("work", "1", address=address)
    stream = accept()
    stream.read()
    traceparent = f"00-{'1' * 32}-{'2' * 16}-01"
    stream.send(tasks=[Task(token="a", name="trace", traceparent=traceparent)])
    assert json.loads(stream.read().results[0].output_json) == traceparent
