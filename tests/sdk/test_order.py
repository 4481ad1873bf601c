"""The order example, with its tasks split between three languages, on a cluster that loses a node."""

import itertools
import sys

import pytest

from conftest import EXAMPLES, INSTALLED, node_security, token
from rig import ROOT, Node, Program, free_address, until
from tassel import Client, NotCompleted

WORKERS = [
    ["node", INSTALLED / "stock.mjs"],
    [sys.executable, ROOT / "examples/order/payments.py"],
    [EXAMPLES / "shipping"],
]


def test_orders_survive_the_loss_of_the_workers_node(keep, secrets, cluster_flags):
    cluster_flags += ["--tls-client-ca", secrets / "ca.pem", *node_security(secrets)]
    tls = {"tls_ca": secrets / "ca.pem", "tls_cert": secrets / "client.pem", "tls_key": secrets / "client.key"}
    # The other nodes start later, so that the client and every worker connect to this one.
    doomed, others = keep(Node(*cluster_flags)), [free_address(), free_address()]
    address = ",".join(f"https://{one}" for one in [doomed.address, *others])
    client = keep(Client(address, token=token("admin"), **tls))
    client.deploy(ROOT / "examples/order.yaml")
    workers = [keep(Program(command, address=address, token=token("worker"), **tls)) for command in WORKERS]

    def connections():
        return {(worker.name, worker.node) for queue in client.task_queues() for worker in queue.workers}

    until(lambda: len(connections()) == 3)
    for other in others:
        keep(Node(*cluster_flags, address=other))
    until(lambda: sum(node.partitions > 80 for node in client.cluster().nodes) == 3)
    assert connections() == {(name, doomed.address) for name in ("stock", "payments", "shipping")}

    is_paid, numbers = {}, itertools.count()

    def place_an_order():
        number = next(numbers)
        id = client.start("order", {"sku": "A1", "amount": 20}, id=f"order-{number}").id
        is_paid[id] = number % 4 != 3
        client.publish("payments", f"pay-{id}", {"status": "paid" if is_paid[id] else "refused"})

    def all_workers_are_busy():
        place_an_order()
        return {queue.task for queue in client.task_queues() if queue.running} >= {
            "reserve-stock",
            "create-payment",
            "ship",
        }

    until(all_workers_are_busy)
    doomed.kill()
    for _ in range(20):
        place_an_order()

    for id, paid in is_paid.items():
        order = client.instance(id)
        if paid:
            assert order.result() == {"payment": f"pay-{id}", "tracking": f"parcel-{id}"}
        else:
            with pytest.raises(NotCompleted, match="declined"):
                order.result()
        done = [entry.name for entry in order.history() if entry.kind == "task_completed"]
        assert done == ["reserve-stock", "create-payment", *(["ship"] if paid else ["cancel-payment", "release-stock"])]
    until(lambda: {node for _, node in connections()} <= set(others))
    assert [worker.poll() for worker in workers] == [None] * 3
