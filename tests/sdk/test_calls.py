import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from conftest import definition
from rig import Proxy, until
from tassel.v1.instance_pb2 import STATUS_PAUSED, STATUS_TERMINATED

AWKWARD = {"max": 2**63 - 1, "min": -(2**63), "odd": 2**53 + 1, "double": 1e300, "__proto__": ['\0"\\é😀', None, 0.1]}
ECHO = definition({"log": "hello"}, name="echo", output="${input}")
WAITER = definition({"bookmark": "go", "into": "data"}, name="waiter", output="${data}")


@pytest.fixture
def call(drive, node):
    return drive(address=node.address)


def test_instances_start_once_and_payloads_are_exact(call):
    assert call("deploy", data=ECHO) == 1
    assert call("run", name="echo", data=AWKWARD) == AWKWARD
    assert call("run", name="echo") is None
    # More than gRPC takes by default.
    call("deploy", data=definition({"log": "hello"}, output="${input}" * 65))
    assert len(call("run", name="w", data="x" * (64 << 10))) == 65 * (64 << 10)

    assert call("deploy", data=definition({"log": "hello"}, name="echo", output="second")) == 2
    assert [call("start", name="echo", id="a", data=1, version=1) for _ in range(2)] == ["a", "a"]
    assert call("result", id="a") == 1
    assert call("start", name="echo") != call("start", name="echo")

    assert call.refusal("start", name="echo", id="a", data=2) == "alreadyexists"
    assert call.refusal("result", id="nobody") == "notfound"
    assert "frobnicate" in call.error("deploy", data="{name: w, do: [{frobnicate: 1}]}")["message"]


def test_odd_ids_work_up_to_their_limit(call):
    call("deploy", data=WAITER)
    for id in ["a/b#c?d%2F&e=+ f", " 🧵 ", "🧵" * 256]:
        assert call("start", name="waiter", id=id) == id
        call("resume", id=id, name="go", data=id)
        assert call("result", id=id) == id
    assert call.refusal("start", name="waiter", id="🧵" * 256 + "a") == "invalidargument"


def test_messages_replies_and_bookmarks(call):
    steps = [{"receive": "in", "into": "first"}, {"receive": "in", "into": "second"}, {"reply": "${[first, second]}"}]
    steps += [{"bookmark": "go", "into": "third"}, {"receive": "paid", "key": "k", "into": "fourth"}]
    call("deploy", data=definition(*steps, output="${[third, fourth]}"))
    for _ in range(2):
        call("send", id="a", name="in", data=AWKWARD, start="w", request_id="once")
    assert call("ask", id="a", name="in", data=2) == [AWKWARD, 2]
    call("publish", name="paid", key="k", data=4)
    assert call.refusal("resume", id="a", name="elsewhere") == "notfound"
    call("resume", id="a", name="go", data=3)
    assert call("result", id="a") == [3, 4]


def test_an_instance_without_output_says_why(call):
    call("deploy", data=definition({"throw": "declined", "message": "no funds", "data": "${input}"}))
    failed = {"error": "NotCompleted", "message": "instance a failed: declined: no funds", "type": "declined"}
    assert call.error("run", name="w", id="a", data=AWKWARD) == failed | {"data": AWKWARD}

    call("deploy", data=WAITER)
    for op, ending in [("cancel", "cancelled"), ("terminate", "terminated")]:
        call("start", name="waiter", id=op)
        call(op, id=op)
        assert call.error("result", id=op)["message"] == f"instance {op} was {ending}"
        call("delete", id=op)
        assert call.refusal("get", id=op) == "notfound"


def test_incidents_are_repaired(call, control):
    steps = [{"log": "${box.size}"}, {"task": "t", "input": "${box.missing}", "into": "got"}]
    call("deploy", data=definition(*steps, vars={"box": {}}, output="${got}"))
    call("start", name="w", id="a")
    assert call("outcome", id="a") == "tassel.expression"
    call("set", id="a", name="box", data={"size": 1})
    assert call("get", id="a")["box"] == '{"size":1}'
    call("retry", id="a")
    call("pause", id="a")
    assert control.instance("a").get().instance.status == STATUS_PAUSED
    call("unpause", id="a")
    call("skip", id="a", data="by hand")
    assert call("result", id="a") == "by hand"


def test_lists_and_histories_run_past_a_page(call, control):
    spawn = {"for": "n", "in": "range(1001)", "do": [{"start": "echo", "instance": "child-${n}"}, {"log": "${n}"}]}
    parent = definition(spawn, {"task": "unserved"})
    call("deploy", data=ECHO)
    call("deploy", data=parent)
    call("start", name="w", id="a")
    until(lambda: sum(group.count for group in control.count(workflow="echo", statuses=["completed"])) == 1001)
    assert sorted(call("list", name="echo")) == sorted(f"child-{n}" for n in range(1001))
    assert (call("list", name="w"), call("count", name="w")) == ([], 1)
    assert (call("workflows"), call("workflow", name="w"), call("cluster")) == (["echo", "w"], parent, 256)
    until(lambda: call("task_queues") == ["unserved"])

    so_far = call("history", id="a")
    assert len(so_far) > 1000 and so_far == list(range(1, len(so_far) + 1))
    call.begin("follow", id="a")
    control.instance("a").cancel()
    followed = call.finish()
    assert len(followed) > len(so_far) and followed == call("history", id="a")


def test_a_call_whose_answer_is_lost_takes_effect_once(drive, keep, node, control):
    proxy = keep(Proxy(node))
    call = drive(address=proxy.address)
    call("deploy", data=WAITER)

    def losing_its_answer(has_happened, op, **fields):
        proxy.lose_answers()
        call.begin(op, **fields)
        until(has_happened)
        proxy.cut()
        return call.finish()

    id = losing_its_answer(lambda: list(control.list()), "start", name="waiter")
    assert [instance.id for instance in control.list()] == [id]
    get = control.instance(id).get
    losing_its_answer(lambda: get().unread, "send", id=id, name="in")
    assert [queue.count for queue in get().unread] == [1]
    # With a new request id, the second of each of these would be refused.
    losing_its_answer(lambda: get().instance.status == STATUS_TERMINATED, "terminate", id=id)
    other = control.start("waiter")
    losing_its_answer(lambda: not other.get().waits, "resume", id=other.id, name="go")


def test_a_full_node_is_no_refusal_after_a_try_that_may_have_taken_effect(drive, keep):
    full = grpc.StatusCode.RESOURCE_EXHAUSTED
    codes = [grpc.StatusCode.UNAVAILABLE, full, grpc.StatusCode.OK, full]

    def send(_, context):
        context.set_code(codes.pop(0))
        return b""

    server = grpc.server(ThreadPoolExecutor(2))
    methods = {"tassel.v1.InstanceService": ("Send", send), "grpc.health.v1.Health": ("Check", lambda *_: b"\x08\x01")}
    for service, (name, method) in methods.items():
        handlers = {name: grpc.unary_unary_rpc_method_handler(method)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    keep(contextlib.ExitStack()).callback(server.stop, None)

    call = drive(address=f"127.0.0.1:{port}")
    call("send", id="i", name="in")
    assert call.refusal("send", id="i", name="in") == "resourceexhausted"
    assert not codes


def test_a_wait_moves_to_another_address_and_outlasts_a_restart(drive, keep, node, control):
    first, second = keep(Proxy(node)), keep(Proxy(node, is_open=False))
    call = drive(address=f"{first.address}, http://{second.address}")
    call("deploy", data=WAITER)
    call.begin("run", name="waiter", id="a")
    until(lambda: list(control.list()))
    first.is_open = False
    node.kill()
    node.start()
    second.is_open = True
    control.instance("a").resume("go", 7)
    assert call.finish() == 7


def test_a_node_that_never_answered_is_named_even_by_a_wait(drive, keep, node):
    address = keep(Proxy(node, is_open=False)).address
    error = drive(address=address).error("result", id="a")
    assert error["error"] == "Unavailable" and address in error["message"]


@pytest.mark.parametrize("address", ["127.0.0.1:77000", "ftp://127.0.0.1"])
def test_a_bad_address_is_named(drive, capfd, address):
    call = drive(address=address)
    call.begin("cluster")
    assert call.wait() != 0
    assert f"invalid address `{address}`" in capfd.readouterr().err
