import re
import time

import pytest

from conftest import definition, one_task
from rig import Proxy, until
from tassel import NotCompleted
from test_calls import AWKWARD

LEASE_SECONDS = 5


@pytest.fixture
def release(control, tmp_path):
    """The task `hold` runs until this file exists."""
    control.deploy(one_task("hold"))
    return tmp_path / "release"


def workers(control):
    return [worker for queue in control.task_queues() if queue.task == "hold" for worker in queue.workers]


def test_results_and_failures(drive, node, control):
    worker = drive("work", "4", address=node.address)
    for task in ("echo", "next", "decline"):
        control.deploy(one_task(task))
    assert control.run("echo", AWKWARD) == AWKWARD
    assert control.run("next", 2**63 - 2) == 2**63 - 1
    with pytest.raises(NotCompleted) as declined:
        control.run("decline", AWKWARD)
    assert (declined.value.type, declined.value.message, declined.value.data) == ("declined", "no funds", AWKWARD)

    control.deploy(one_task("flaky", retry={"delay": "1ms"}))
    control.run("flaky", id="a")
    first, second = worker.next(), worker.next()
    assert first == {"name": "flaky", "instance_id": "a", "attempt": 1, "idempotency_key": first["idempotency_key"]}
    assert first["idempotency_key"] and second == first | {"attempt": 2}

    for task, input, cause in [("flaky", None, "out of order"), ("next", "x", "")]:
        control.deploy(one_task(task, retry={"attempts": 1}))
        fault = control.start(task, input).outcome().error
        assert fault.type == "tassel.task" and cause in fault.message

    each = {"for": "n", "in": "range(300)", "concurrency": "all", "collect": "got", "into": "all"}
    control.deploy(definition(each | {"do": {"task": "next", "input": "${n}", "into": "got"}}, output="${all}"))
    assert control.run("w") == list(range(1, 301))


def test_nested_errors_reach_the_history(drive, node, control):
    drive("work", "1", address=node.address)
    control.deploy(one_task("wrap", retry={"attempts": 1}))
    instance = control.start("wrap", {"depth": 2, "is_typed": False})
    assert instance.outcome().error.type == "tassel.task"
    assert any(re.search("layer 1.*layer 0.*root cause", str(entry)) for entry in instance.history())

    fault = control.start("wrap", {"depth": 100, "is_typed": True}).outcome().error
    assert (fault.type, fault.data_json) == ("declined", "7")
    assert re.search(r"layer 99.*\(8\d more\).*root cause$", fault.message)


def test_a_number_that_the_workflow_cannot_hold_fails_the_attempt(drive, node, control):
    drive("work", "1", address=node.address)
    control.deploy(one_task("number", retry={"attempts": 1}))
    for text, expected_message in [("NaN", "JSON cannot hold"), (str(2**63), "64"), (str(-(2**100)), "64")]:
        fault = control.start("number", text).outcome().error
        assert fault.type == "tassel.task" and expected_message in fault.message


def test_a_cancelled_task_is_told_and_frees_its_slot(drive, node, control, release):
    worker = drive("work", "1", address=node.address)
    first = control.start("hold", release)
    assert worker.next() == "began"
    second = control.start("hold", release)
    assert [(one.name, one.slots) for one in workers(control)] == [("driver", 1)]
    first.cancel()
    assert [worker.next(), worker.next()] == ["cancelled", "began"]
    release.touch()
    second.result()


def test_sigterm_finishes_the_running_tasks(drive, node, control, release):
    worker = drive("work", "2", address=node.address)
    instance = control.start("hold", release)
    assert worker.next() == "began"
    worker.terminate()
    time.sleep(0.2)
    release.touch()
    assert (worker.next(), worker.wait()) == ("ended", 0)
    assert not instance.get().waits, "the result was committed before the worker ended"


def test_a_running_task_and_then_its_result_survive_lost_connections(drive, keep, node, control, release):
    proxy = keep(Proxy(node))
    worker = drive("work", "1", address=proxy.address)
    instance = control.start("hold", release)
    assert worker.next() == "began"
    rival = drive("work", "1", address=node.address)
    until(lambda: len(workers(control)) == 2)
    proxy.cut()
    time.sleep(LEASE_SECONDS + 1)

    proxy.freeze()
    release.touch()
    assert worker.next() == "ended"
    proxy.cut()
    instance.result()
    for one in (worker, rival):
        one.terminate()
        assert (one.rest(), one.wait()) == ([], 0)


def test_a_worker_leaves_a_node_that_falls_silent(drive, keep, node, control, release):
    first, second = keep(Proxy(node)), keep(Proxy(node, is_open=False))
    worker = drive("work", "1", address=f"{first.address},{second.address}")
    instance = control.start("hold", release)
    assert worker.next() == "began"
    first.is_open, second.is_open = False, True
    first.freeze()
    release.touch()
    instance.result()
    assert second.pairs
