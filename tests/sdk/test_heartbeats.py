"""Frozen and busy processes behind HAProxy, which answers HTTP/2 pings itself."""

import signal
import socket
import time

import pytest

from conftest import one_task
from rig import TASSEL, Node, Program, free_address, until
from tassel import Client

REDELIVERY_SECONDS = 11


@pytest.fixture
def start_haproxy(keep, tmp_path):
    """Starts a proxy that balances calls over the nodes, and returns its address."""

    def start(*nodes):
        address = free_address()
        lines = ["global", "maxconn 100", "defaults", "mode http", "timeout connect 5s", "timeout client 1h"]
        lines += ["timeout server 1h", "listen tassel", "balance roundrobin", f"bind {address} proto h2"]
        lines += [f"server node{index} {node.address} proto h2" for index, node in enumerate(nodes)]
        (path := tmp_path / f"{address}.cfg").write_text("\n".join(lines) + "\n")
        keep(Program(["haproxy", "-db", "-f", path]))
        until(lambda: is_listening(address))
        return address

    return start


def is_listening(address):
    host, port = address.split(":")
    with socket.socket() as connection:
        return connection.connect_ex((host, int(port))) == 0


def list_workers(control, task):
    return [worker for queue in control.task_queues() if queue.task == task for worker in queue.workers]


def test_a_frozen_worker_loses_its_task_and_recovers(drive, keep, node, control, start_haproxy, tmp_path):
    control.deploy(one_task("hold"))
    worker = drive("work", "5", address=start_haproxy(node))
    instance = control.start("hold", tmp_path / "never")
    assert worker.next() == "began"
    keep(Program([TASSEL, "worker", "hold", "--", "echo", "7"], address=node.address))
    until(lambda: len(list_workers(control, "hold")) == 2)
    worker.send_signal(signal.SIGSTOP)
    assert instance.result(timeout=REDELIVERY_SECONDS) == 7
    worker.send_signal(signal.SIGCONT)
    assert worker.next() == "cancelled"


def test_a_blocking_task_keeps_its_lease(drive, keep, cluster_flags, start_haproxy):
    """Half of the heartbeats reach the node that does not have the stream."""
    nodes = [keep(Node(*cluster_flags)) for _ in range(2)]
    control = keep(Client(nodes[0].address))
    until(lambda: sum(node.partitions > 0 for node in control.cluster().nodes) == 2)
    control.deploy(one_task("block"))
    worker = drive("work", "1", address=start_haproxy(*nodes))
    instance = control.start("block", REDELIVERY_SECONDS + 2)
    assert worker.next() == "began"
    keep(Program([TASSEL, "worker", "block", "--", "echo", '"redelivered"'], address=nodes[0].address))
    assert instance.result() is None


def test_a_worker_leaves_a_frozen_node(drive, keep, node, start_haproxy, tmp_path):
    """The nodes are independent, so the worker's presence shows which one it uses."""
    nodes = [node, keep(Node("--data", tmp_path / "other"))]
    controls = [keep(Client(one.address)) for one in nodes]
    drive("work", "1", address=",".join(start_haproxy(one) for one in nodes))
    [used_index] = until(lambda: [index for index in (0, 1) if list_workers(controls[index], "hold")])
    time.sleep(0.5)
    nodes[used_index].process.send_signal(signal.SIGSTOP)
    until(lambda: list_workers(controls[1 - used_index], "hold"))


def test_a_worker_outlasts_a_restart_of_its_node(drive, node, control, start_haproxy):
    control.deploy(one_task("next"))
    drive("work", "1", address=start_haproxy(node))
    assert control.run("next", 1) == 2
    node.kill()
    node.start()
    assert control.run("next", 2, timeout=30) == 3
