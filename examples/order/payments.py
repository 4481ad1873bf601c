"""Serves the order's payment tasks. A pause stands in for each call to the provider."""

import time
from dataclasses import dataclass

from tassel import Context, Failure, Worker

worker = Worker(name="payments")


@dataclass
class Charge:
    order: str
    amount: float


@worker.task("create-payment")
def create_payment(charge: Charge, context: Context) -> dict[str, str]:
    if charge.amount > 10_000:
        raise Failure("declined", "The amount is over the card's limit")
    # A real provider takes this key, and charges once however often the task runs.
    print(f"charging {charge.amount} for {charge.order}, with the key {context.idempotency_key}", flush=True)
    time.sleep(1)
    return {"id": f"pay-{charge.order}"}


@worker.task("cancel-payment")
def cancel_payment(payment: str) -> None:
    print(f"cancelling {payment}", flush=True)
    time.sleep(1)


worker.run()
