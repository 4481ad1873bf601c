import asyncio
import functools
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date

import pytest

from conftest import definition, one_task
from rig import Proxy
from tassel import AsyncClient, Client, Failure, NotCompleted, Unavailable, Worker


@dataclass
class Parcel:
    weight: int
    due: date


def outcome(control, function, input=None):
    """Serves one attempt with `function`."""
    control.deploy(one_task("t", retry={"attempts": 1}))
    worker = Worker(control)
    worker.task("t")(function)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(worker.run)
        try:
            return control.start("t", input).outcome()
        finally:
            worker.stop()
            running.result()


def test_payloads_follow_annotations(control):
    def heavier(parcel: "Parcel", by=1):
        return Parcel(parcel.weight + by, parcel.due.replace(day=2))

    assert outcome(control, heavier, Parcel(1, date(2030, 1, 1))).output_json == '{"due":"2030-01-02","weight":2}'
    done = control.instance(next(control.list()).id)
    assert done.result(as_type=Parcel) == Parcel(2, date(2030, 1, 2))
    assert "weight" in outcome(control, heavier, {"due": "2030-01-01"}).error.message


def test_any_callable_serves(control):
    async def add(first, second):
        return first + second

    assert outcome(control, lambda: 1).output_json == "1"
    assert outcome(control, functools.partial(add, 1), 2).output_json == "3"
    assert outcome(control, lambda number: add(number, 2), 2).output_json == "4"
    with pytest.raises(TypeError, match=r"\(input, context\)"):
        Worker(control).task(lambda one, two, three: None)


def test_whatever_goes_wrong_fails_only_the_attempt(control, caplog):
    caplog.set_level("ERROR", "tassel")  # pytest-xdist cannot pass on a log with a lone surrogate.

    def unencodable():
        raise OSError("\udcff")

    for function, cause in [
        (lambda: sys.exit(3), "SystemExit"),
        (lambda: next(iter([])), "StopIteration"),
        (lambda: object(), "cannot write the output"),
        (lambda: float("nan"), "JSON"),
        (unencodable, "\\udcff"),
    ]:
        fault = outcome(control, function).error
        assert fault.type == "tassel.task" and cause in fault.message


def link_errors(error, **links):
    for name, inner in links.items():
        setattr(error, f"__{name}__", inner)
    return error


def test_contexts_groups_and_cycles(control):
    def raise_error(error):
        raise error

    cyclic = OSError("a")
    link_errors(cyclic, cause=link_errors(OSError("b"), cause=cyclic))
    for error, expected_type, expected_parts in [
        (cyclic, "tassel.task", ["OSError: a", "OSError: b"]),
        (link_errors(OSError("a"), context=Failure("t", "b")), "tassel.task", ["OSError: a", "Failure: t: b"]),
        (link_errors(OSError("a"), context=OSError("b"), cause=None), "tassel.task", ["OSError: a"]),
        (link_errors(Failure("t", "a"), context=OSError("b")), "t", ["a"]),
        (link_errors(Failure("t", "a"), cause=OSError("b")), "t", ["a", "OSError: b"]),
        (
            ExceptionGroup("g", [OSError("a"), Failure("t")]),
            "t",
            ["ExceptionGroup: g (2 sub-exceptions)", "OSError: a", "Failure: t"],
        ),
    ]:
        fault = outcome(control, functools.partial(raise_error, error)).error
        assert (fault.type, fault.message.split("; caused by ")) == (expected_type, expected_parts)


def test_waits_and_calls_time_out(keep, node, control):
    proxy = keep(Proxy(node))
    control.deploy(definition({"bookmark": "go"}))
    client = keep(Client(proxy.address, timeout=0.3))
    with pytest.raises(TimeoutError):
        client.instance(control.start("w").id).result(timeout=0.3)
    proxy.is_open = False
    proxy.cut()
    with pytest.raises(Unavailable, match=proxy.address):
        client.cluster()


def test_an_async_client_serves_several_loops(keep, node):
    client = AsyncClient(node.address)
    asyncio.run(client.deploy(definition({"throw": "declined", "data": 1})))
    with pytest.raises(NotCompleted) as failed:
        asyncio.run(client.run("w"))
    assert pickle.loads(pickle.dumps(failed.value)).data == 1
    client.close()


def test_a_worker_that_cannot_start_interrupts_its_block(keep, node):
    worker = Worker(keep(Client(keep(Proxy(node, is_open=False)).address)))
    worker.task("t")(lambda: None)

    async def wait_for_ever():
        async with worker:
            await asyncio.Event().wait()

    with pytest.raises(Unavailable):
        asyncio.run(wait_for_ever())
